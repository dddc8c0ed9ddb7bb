"""Scans, sorts and their kin on a GPU. Few kinds of kernel, since each must be compiled."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytest

import wootz
from problems import assert_same
from wootz import Cpp

pytestmark = pytest.mark.skipif(wootz.devices() == ["cpu"], reason="wootz finds no GPU")

X = np.random.default_rng(0).integers(-999, 999, 100_003).astype("int32")
ORDER = np.argsort(X, kind="stable")
CUTS = [5, 5, 40, 3000, 100_000]
# About 50 ms of a GPU's clock: work on another stream would be done long before.
DELAY_CYCLES = 100_000_000


@pytest.fixture(params=["torch", "cupy"])
def gpu(request: pytest.FixtureRequest) -> Callable[[Any], Any]:
    if request.param == "cupy":
        return request.getfixturevalue("cupy").asarray  # type: ignore[no-any-return]
    torch = request.getfixturevalue("torch")
    return lambda array: torch.from_numpy(np.array(array)).cuda()


def host(array: Any) -> np.ndarray:
    return array.get() if hasattr(array, "get") else array.cpu().numpy()  # type: ignore[no-any-return]


def test_whole_arrays(gpu: Any) -> None:
    x = gpu(X)
    assert type(wootz.sort(x)) is type(x)
    assert_same(host(wootz.sort(x)), X[ORDER])
    assert_same(host(wootz.argsort(x)), ORDER)
    assert_same(host(wootz.scan(x)), X.cumsum())
    assert_same(host(wootz.reduce(x)), X.sum())
    assert_same(host(wootz.reduce(x, "argmax")), X.argmax())
    assert_same(host(wootz.topk(x, 100, largest=False)[1]), ORDER[:100])
    assert_same(host(wootz.searchsorted(wootz.sort(x), x)), np.searchsorted(X[ORDER], X))
    assert_same(host(wootz.adjacent_difference(x)), np.diff(X, prepend=np.int32(0)))
    assert wootz.sort(x[:0]).shape == (0,)


def test_strided_arrays_and_outputs(gpu: Any) -> None:
    matrix = X[:100_000].reshape(250, 400)
    assert_same(host(wootz.sort(gpu(matrix).T, axis=None)), np.sort(matrix, None))
    assert_same(host(wootz.scan(gpu(matrix), axis=0)), matrix.cumsum(0))
    x = gpu(X)
    assert wootz.sort(x, out=x) is x
    assert_same(host(x), X[ORDER])
    x = gpu(X)
    wootz.sort(x[1:], out=x[:-1])
    assert_same(host(x[:-1]), np.sort(X[1:]))


def test_counts(gpu: Any) -> None:
    x, count = gpu(X), gpu([0])
    assert_same(host(wootz.select(x, x > 0)), X[X > 0])
    assert wootz.select(x, x > 1000).shape == (0,)
    chosen = wootz.select(x, x > 900, count=count)
    assert_same(host(chosen)[: host(count)[0]], X[X > 900])
    values, counts = wootz.unique(x, return_counts=True)
    assert_same(host(counts), np.unique_counts(X).counts)
    assert_same(host(wootz.run_length_decode(values, counts)), X[ORDER])


def test_histograms(gpu: Any) -> None:
    samples = (X / 7).astype("float32")
    forms: list[Any] = [(100, (-50.5, 99)), (37, None), ([-9, 0.1, 3, 50], None)]
    for bins, bounds in forms:
        counts = wootz.histogram(gpu(samples), bins, range=bounds)
        assert_same(host(counts), np.histogram(samples, bins, bounds)[0])


def test_offsets_may_be_anywhere_and_are_checked(gpu: Any) -> None:
    x = gpu(X)
    for function in (wootz.argsort, wootz.scan, wootz.reduce):
        for offsets in (CUTS, np.array(CUTS), gpu(CUTS)):
            assert_same(host(function(x, offsets=offsets)), function(X, offsets=CUTS))
    assert_same(host(wootz.topk(x, 9, offsets=CUTS)[1]), wootz.topk(X, 9, offsets=CUTS)[1])
    with pytest.raises(ValueError, match="segment 1, from 9 to 3, ends before it starts"):
        wootz.scan(x, offsets=gpu([0, 9, 3]))
    with pytest.raises(ValueError, match="but another on cpu"):
        wootz.select(x, X > 0)


def test_the_users_cpp(gpu: Any) -> None:
    x = gpu(X)
    assert_same(host(wootz.select(x, Cpp("x % 3 == 0"))), X[X % 3 == 0])
    assert_same(host(wootz.scan(x, Cpp("a ^ b"))), np.bitwise_xor.accumulate(X))
    by_square = wootz.argsort(x, comparator=Cpp("a * a < b * b"))
    assert_same(host(by_square), np.argsort(X * X, kind="stable"))
    assert_same(host(wootz.partition3(x, Cpp("x < -9"), Cpp("x < 9"))[1]), X[(X >= -9) & (X < 9)])
    assert_same(host(wootz.transform(Cpp("a * b + c"), 2, x, x)), 3 * X)
    wootz.for_each(Cpp("x += a;"), 5, out=x)
    assert_same(host(x), X + 5)
    with pytest.raises(ValueError, match="treshold"):
        wootz.select(x, Cpp("x < treshold"))


def test_work_goes_on_the_current_stream(torch: Any) -> None:
    source = torch.from_numpy(X).cuda()
    x = torch.zeros_like(source)
    wootz.sort(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        torch.cuda._sleep(DELAY_CYCLES)
        x.copy_(source)
        result = wootz.sort(x)
        assert not stream.query()
    stream.synchronize()
    assert_same(host(result), X[ORDER])


def test_calls_are_captured_in_a_graph(torch: Any) -> None:
    x, count = torch.zeros(X.size, dtype=torch.int32).cuda(), torch.zeros(1).long().cuda()
    offsets = torch.tensor([0, X.size]).cuda()
    workspace = torch.empty(wootz.workspace_size(wootz.sort, x), dtype=torch.uint8).cuda()

    def work() -> tuple[Any, Any]:
        keys = wootz.sort(x, workspace=workspace)
        sums = wootz.scan(keys, offsets=offsets, trust_offsets=True)
        return sums, wootz.select(keys, keys > 0, count=count)

    work()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        sums, positive = work()
    x.copy_(torch.from_numpy(X))
    for _ in range(2):
        graph.replay()
        assert_same(host(sums), X[ORDER].cumsum())
        assert_same(host(positive[: count.item()]), np.sort(X[X > 0]))


def test_jax(jax: Any) -> None:
    x = jax.numpy.asarray(X)
    assert wootz.sort(x).devices() == x.devices()
    assert_same(wootz.argsort(x), ORDER.astype("int32"))
    assert_same(wootz.select(x, x > 0), X[X > 0])
