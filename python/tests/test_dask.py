"""Chunked contractions, in one process and on a cluster on the loopback address."""

import os
import signal
import time

import numpy as np
import pytest

import wootz
from problems import DTYPES, assert_same, random_einsum, whole_numbers

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

WORKER_BYTES = 400 << 20


def test_random_einsums_with_random_chunks_match_numpy():
    for seed in range(300):
        (subscripts, shapes), random = random_einsum(seed), np.random.default_rng(seed)
        arrays = [whole_numbers(shape, DTYPES[seed % len(DTYPES)], seed) for shape in shapes]
        chunked = [da.from_array(x, tuple(random.integers(1, 4, x.ndim).tolist())) for x in arrays]
        options = {"split_every": 2 + seed % 2, "task_bytes": [16, 200, 10**6][seed % 3]}
        result = wootz.dask.einsum(subscripts, *chunked, **options)
        expected = np.einsum(subscripts, *arrays)
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
        assert_same(result.compute(scheduler="sync"), expected)


def test_partial_sums_of_a_half_type_are_not_rounded():
    ones = da.ones(6000, dtype="float16", chunks=2049)
    result = wootz.dask.einsum("i,i", ones, np.ones(6000, "float16"), task_bytes=4)
    assert_same(result.compute(), np.float16(6000))


def test_no_chunk_of_a_result_passes_the_bound():
    x = da.ones(1000, chunks=500)
    outer = wootz.dask.einsum("i,j", x, x, task_bytes=80_000)
    assert 8 * np.prod(outer.chunksize) <= 80_000
    assert outer.sum().compute() == 10**6


def test_the_order_keeps_intermediate_results_small():
    matrix, vector = da.ones((200, 200), chunks=10), da.ones(200, chunks=10)
    result = wootz.dask.einsum("ij,jk,k->i", matrix, matrix, vector, task_bytes=1000)
    # Multiplying the matrices first would take 8,000 products.
    assert len(result.dask) < 2000
    assert_same(result.compute(), np.full(200, 40_000.0))


def test_refusals_name_the_cause():
    x = da.ones((4, 6), chunks=2)
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        wootz.dask.einsum("i", x[x > 0])
    with pytest.raises(ValueError, match=r"4.*6|6.*4"):
        wootz.dask.einsum("ij,jk", x, x)
    with pytest.raises(ValueError, match="split_every"):
        wootz.dask.einsum("ij", x, split_every=1)


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "memory_limit": WORKER_BYTES, "dashboard_address": None}
    with (
        distributed.LocalCluster(n_workers=2, host="127.0.0.1", **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def test_operands_larger_than_a_workers_memory(client):
    rows = 1 << 20
    # Made where they are used, and whole numbers so that the sums are exact.
    x, y = (
        da.random.default_rng(seed).integers(-2, 3, (rows, 64), chunks=(1 << 14, 64))
        for seed in (0, 1)
    )
    x, y = x.astype("float64"), y.astype("float64")
    assert min(x.nbytes, y.nbytes) > WORKER_BYTES
    workers = client.run(os.getpid)
    ours = wootz.dask.einsum("ki,kj->ij", x, y, task_bytes=32 << 20).compute()
    assert client.run(os.getpid) == workers
    assert_same(ours, (x.T @ y).compute())


def test_the_same_bits_although_a_worker_is_killed_midway(client, tmp_path):
    marks = str(tmp_path)

    def slowly(block, block_id):
        open(os.path.join(marks, str(block_id)), "w").close()
        time.sleep(0.05)
        return block

    x = da.random.default_rng(0).standard_normal((96, 480), chunks=(48, 10))
    slow = x.map_blocks(slowly, meta=x._meta)
    expected = wootz.dask.einsum("ik,jk->ij", x, x, task_bytes=20_000).compute(scheduler="sync")

    victim = next(iter(client.run(os.getpid).values()))
    future = client.compute(wootz.dask.einsum("ik,jk->ij", slow, slow, task_bytes=20_000))
    deadline = time.monotonic() + 60
    while len(os.listdir(marks)) < x.npartitions // 3 and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not future.done()
    os.kill(victim, getattr(signal, "SIGKILL", signal.SIGTERM))
    assert_same(future.result(timeout=120), expected)
    np.testing.assert_allclose(expected, (x @ x.T).compute(scheduler="sync"), atol=1e-10)
