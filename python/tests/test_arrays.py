"""Scans, sorts, selections and their kin, against NumPy's."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pytest

import wootz
from problems import DTYPES, assert_same, scattered, whole_numbers

REALS = [dtype for dtype in DTYPES if "complex" not in dtype]


def cases(dtypes: list[str]) -> Iterator[tuple[np.random.Generator, np.ndarray, int | None]]:
    """Arrays of every type, in any layout, each with an axis."""
    for seed, dtype in enumerate(dtypes * 12):
        random = np.random.default_rng(seed)
        shape = random.integers(1, 8, random.integers(1, 4)).tolist()
        axis = int(random.integers(-len(shape), len(shape) + 1))
        yield random, scattered(random, shape, dtype), None if axis == len(shape) else axis


def ranks(x: np.ndarray, axis: int | None, descending: bool) -> np.ndarray:
    return np.argsort(-x.astype(float) if descending else x, axis=axis, kind="stable")


def test_scans_and_folds() -> None:
    for _, x, axis in cases(DTYPES):
        sums = np.cumsum(x, axis)
        assert_same(wootz.scan(x, axis=axis), sums)
        own = x.reshape(sums.shape).astype(sums.dtype)
        assert_same(wootz.scan(x, axis=axis, exclusive=True, initial=3), sums - own + 3)
        assert_same(wootz.reduce(x, axis=axis, initial=3), np.sum(x, axis, initial=3))
    for _, x, axis in cases(REALS):
        rows = x.ravel() if axis is None else x
        assert_same(wootz.scan(x, "max", axis=axis), np.maximum.accumulate(rows, axis or 0))
        assert_same(wootz.reduce(x, "argmin", axis=axis), np.argmin(x, axis))
        assert_same(wootz.reduce(x, "argmax", axis=axis), np.argmax(x, axis))
    assert_same(
        wootz.scan(np.array([200, 100], "uint8"), dtype="uint8"), np.array([200, 44], "uint8")
    )
    assert_same(wootz.scan([2, 3, 4], "prod"), [2, 6, 24])


def test_initial_values_that_are_equal_are_told_apart() -> None:
    signs = [np.signbit(wootz.reduce([-1.0], "max", initial=zero)) for zero in (0.0, -0.0)]
    assert signs == [False, True]


@pytest.mark.parametrize("descending", [False, True])
def test_sorts_and_top_k(descending: bool) -> None:
    for random, x, axis in cases(REALS):
        order = ranks(x, axis, descending)
        rows, along = (x.ravel(), 0) if axis is None else (x, axis)
        expected = np.take_along_axis(rows, order, along)
        assert_same(wootz.sort(x, axis=axis, descending=descending), expected)
        assert_same(wootz.argsort(x, axis=axis, descending=descending), order)
        values = scattered(random, (*x.shape, 3), "complex64")
        keys, carried = wootz.sort_by_key(x, values, axis=axis, descending=descending)
        assert_same(keys, expected)
        items = values.reshape((*rows.shape, 3))
        assert_same(carried, np.take_along_axis(items, order[..., None], along % rows.ndim))
        k = random.integers(rows.shape[along] + 1)
        top, indices = wootz.topk(x, k, axis=axis, largest=descending)
        assert_same(top, expected.take(range(k), along))
        assert_same(indices, order.take(range(k), along))


def test_special_keys_and_bit_ranges() -> None:
    for dtype in ("float16", "float32", "float64", pytest.importorskip("ml_dtypes").bfloat16):
        x = np.array([-np.nan, 0.0, np.inf, -0.0, -1, np.nan], dtype)
        assert wootz.argsort(x).tolist() == [4, 1, 3, 2, 0, 5]
        assert wootz.sort(x).tobytes() == x[[4, 1, 3, 2, 0, 5]].tobytes()
    keys = np.random.default_rng(0).integers(1 << 32, size=999, dtype="uint32")
    assert_same(wootz.argsort(keys, bits=(4, 9)), ranks(keys >> 4 & 31, 0, False))


@pytest.mark.parametrize("form", [list, np.int32, np.uint64, lambda cuts: (cuts[:-1], cuts[1:])])
def test_segments(form: Any) -> None:
    x, cuts = np.random.default_rng(0).permutation(300).astype("int32"), [2, 2, 3, 40, 290]
    order, sums, spans = np.arange(300), x.astype("int64"), list(itertools.pairwise(cuts))
    for begin, end in spans:
        order[begin:end], sums[begin:end] = begin + np.argsort(x[begin:end]), x[begin:end].cumsum()
    offsets = form(cuts)
    assert_same(wootz.argsort(x, offsets=offsets), order)
    assert_same(wootz.sort(x, offsets=offsets), x[order])
    assert_same(wootz.sort_by_key(x, -x, offsets=offsets)[1], -x[order])
    assert_same(wootz.scan(x, offsets=offsets), sums)
    assert_same(wootz.reduce(x, offsets=offsets), [x[begin:end].sum() for begin, end in spans])
    assert_same(wootz.reduce(x, "argmin", offsets=offsets), [-1, 2, order[3], order[40]])
    top, indices = wootz.topk(x, 2, offsets=offsets, largest=False)
    assert_same(indices, [[-1, -1], [2, -1], order[3:5], order[40:42]])
    assert_same(top, np.where(indices < 0, 0, x[indices]))


def test_selections() -> None:
    for random, x, _ in cases(DTYPES):
        mask = scattered(random, x.shape[: random.integers(1, x.ndim + 1)], "bool")
        assert_same(wootz.select(x, mask), x[mask])
        items, chosen = wootz.partition(x, mask)
        assert_same(items, np.concatenate([x[mask], x[~mask][::-1]]))
        assert chosen == mask.sum()
    assert wootz.select(np.empty((0, 2)), np.empty(0, bool)).shape == (0, 2)
    assert wootz.select(np.arange(1 << 16), np.arange(1 << 16) < 9).base is None
    count = np.zeros(1, "int64")
    assert wootz.select([5, 6, 7], [0, 2, 1], count=count)[:2].tolist() == [6, 7]
    assert count == 2


def test_unique_and_runs() -> None:
    for random, x, _ in cases(REALS):
        assert_same(wootz.unique(x), np.unique(x))
        assert_same(wootz.unique(x, return_counts=True)[1], np.unique_counts(x).counts)
        flat, values = x.ravel(), whole_numbers(x.shape, "int8", random)
        begins = np.flatnonzero(np.append(True, flat[1:] != flat[:-1]))
        lengths = np.diff(begins, append=x.size)
        assert_same(wootz.unique_consecutive(x), flat[begins])
        assert_same(wootz.unique_by_key(x, values)[1], values.ravel()[begins])
        assert_same(wootz.run_length_encode(x)[1], lengths)
        assert_same(wootz.run_length_decode(flat[begins], lengths), flat)
        assert_same(wootz.repeated_runs(x), [begins[lengths > 1], lengths[lengths > 1]])
        runs = np.split(values.ravel(), begins[1:])
        assert_same(wootz.reduce_by_key(x, values)[1], [run.sum() for run in runs])
        assert_same(wootz.scan_by_key(x, values), np.concatenate([run.cumsum() for run in runs]))
    assert_same(wootz.unique([np.nan, 1, np.nan]), [1, np.nan])
    assert_same(
        wootz.run_length_decode([[1, 2], [3, 4]], [2, 5], capacity=3), [[1, 2], [1, 2], [3, 4]]
    )


def test_searches_and_merges() -> None:
    for random, v, _ in cases(REALS):
        a = np.sort(whole_numbers([int(random.integers(9))], random.choice(REALS), random))
        assert_same(wootz.searchsorted(a, v), np.searchsorted(a, v))
        assert_same(wootz.searchsorted(a, v, "right"), np.searchsorted(a, v, "right"))
        b = np.sort(v, None)
        both = np.concatenate([a, b])
        assert_same(wootz.merge(a, b), np.sort(both))
        _, sources = wootz.merge_by_key(a, np.arange(a.size), b, np.arange(a.size, both.size))
        assert_same(sources, ranks(both, 0, False))
    assert_same(wootz.searchsorted(np.array([0.1], "float32"), 0.1, "right"), np.int64(0))
    assert_same(wootz.searchsorted([[3, 1], [9, 7]], [[2], [0]], descending=True), [[1], [2]])


def test_differences_and_copies() -> None:
    for _, x, axis in cases(DTYPES[1:]):
        rows, along = (x.ravel(), 0) if axis is None else (x, axis)
        zero = x.dtype.type(0)
        assert_same(wootz.adjacent_difference(x, axis=axis), np.diff(rows, 1, along, prepend=zero))
        right = wootz.adjacent_difference(x, axis=axis, side="right")
        assert_same(right, -np.diff(rows, 1, along, append=zero))
    x, out = np.arange(8).reshape(4, 2), np.full((3, 2), -1)
    assert wootz.copy_ranges(x, [3, 0, 3], [0, 2, 1], [1, 1, 2], out=out) is out
    assert_same(out, [[6, 7], [-1, -1], [0, 1]])


def test_out_may_be_the_input_or_overlap_it() -> None:
    x = np.random.default_rng(0).permutation(999)
    for function in (wootz.sort, wootz.scan, wootz.argsort, wootz.adjacent_difference):
        for view in (slice(None), slice(None, None, -1)):
            memory = x.copy()
            out = memory[view]
            assert function(memory, out=out) is out
            assert_same(out, function(x))
    swapped, keys = np.zeros(999, ">i8"), x.copy()
    wootz.sort_by_key(keys, x, out=(keys, swapped))
    assert keys.tolist() == swapped.tolist() == list(range(999))


def test_scratch_is_sized_and_supplied() -> None:
    x = np.random.default_rng(0).random(1 << 17)
    size = wootz.workspace_size(wootz.argsort, x, descending=True)
    assert 0 < size <= 2 * x.nbytes * 1.05 + (65 << 10)
    memory = np.zeros(size + 2, "uint8")
    assert_same(wootz.argsort(x, descending=True, workspace=memory[1:-1]), ranks(x, 0, True))
    assert memory[[0, -1]].tolist() == [0, 0]
    assert memory.any()
    with pytest.raises(ValueError, match="the workspace has"):
        wootz.argsort(x, descending=True, workspace=memory[:-100])


def test_torch_tensors() -> None:
    torch = pytest.importorskip("torch")
    x = torch.randn(7, 50, generator=torch.Generator().manual_seed(0)).bfloat16()
    assert torch.equal(wootz.argsort(x, axis=0), x.argsort(dim=0, stable=True))
    assert torch.equal(wootz.topk(x, 3)[0], x.topk(3).values)
    assert torch.equal(wootz.select(x, x > 1), x[x > 1])
    assert torch.equal(wootz.sort(x[0], offsets=[0, 50]), x[0].sort().values)
    for bounds in (None, (x.min(), x.max())):
        assert_same(wootz.histogram(x, 9, range=bounds), np.histogram(x.float().numpy(), 9)[0])
    lazy = torch.tensor([1 + 2j, 3 + 1j]).conj()
    assert wootz.scan(lazy).tolist() == [1 - 2j, 4 - 3j]
    assert wootz.sort(lazy.imag, out=lazy.imag).tolist() == [-2, -1]
    version = x._version
    wootz.sort(x, out=x)
    assert x._version > version
    with pytest.raises(ValueError, match="requires grad"):
        wootz.scan(torch.ones(2, requires_grad=True))


def test_jax_arrays_get_the_integers_that_jax_allows() -> None:
    jax = pytest.importorskip("jax")
    x = jax.device_put(np.array([3, 1, 2, 1], "int32"), jax.devices("cpu")[0])
    assert isinstance(wootz.sort(x), jax.Array)
    assert_same(wootz.argsort(x), np.array([1, 3, 2, 0], "int32"))
    assert_same(wootz.scan(x, offsets=[0, 2, 4]), np.array([3, 4, 2, 3], "int32"))
    assert_same(wootz.unique(x, return_counts=True), np.array([[1, 2, 3], [2, 1, 1]], "int32"))
    with jax.enable_x64():
        assert_same(wootz.histogram(x, 2), [2, 2])
