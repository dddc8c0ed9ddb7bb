"""An array case's data, and the ways in which each library can do the case.

Every spelling leaves its input unchanged, and returns the one array that is compared.
"""

import importlib
from collections.abc import Callable
from typing import Any

from cases import ArrayCase
from spellings import Array, Spellings

NUMPY_KINDS = {"f": "float", "i": "int", "u": "uint"}


def make_inputs(case: ArrayCase) -> list[Array]:
    """NumPy arrays, the same in every process."""
    np = importlib.import_module("numpy")
    random = np.random.default_rng(0)
    dtype = np.dtype(NUMPY_KINDS[case.dtype[0]] + case.dtype[1:])
    data, distinct, n = case.settings.get("data"), case.count("distinct"), case.count("n")

    if case.algorithm in ("reduce", "scan") and dtype.kind == "f":
        distinct = 7  # Sums of small whole numbers are exact, so they must agree.
    if distinct:
        x = (random.integers(distinct, size=n) - (dtype.kind != "u") * (distinct // 2)).astype(
            dtype
        )
    elif dtype.kind == "f":
        x = random.uniform(-1, 1, n).astype(dtype)
    else:
        x = np.frombuffer(random.bytes(n * dtype.itemsize), dtype).copy()
    if data == "skewed" and dtype.kind == "f":
        x /= 2 ** random.integers(16, size=n)
    elif data == "skewed":
        x >>= random.integers(8 * dtype.itemsize, size=n, dtype=dtype)
    elif data == "constant":
        x[:] = x[0]
    elif data in ("sorted", "reversed"):
        x = np.sort(x)[:: -1 if data == "reversed" else 1].copy()
    if case.algorithm == "histogram" and dtype.kind == "f":
        x = np.round(x * 2**10) / 2**10  # PyTorch rounds a sample's distance from the low bound.
    if case.algorithm == "sort-by-key":
        return [x.reshape(case.shape), np.arange(n, dtype=np.uint32).reshape(case.shape)]
    if case.algorithm == "select":
        return [x, random.integers(100, size=n, dtype=np.uint8) < case.count("percent", 50)]
    return [x.reshape(case.shape)]


def wootz_spellings(case: ArrayCase, inputs: list[Array]) -> Spellings:
    wootz = importlib.import_module("wootz")
    x, other, k, bins, bounds = inputs[0], inputs[-1], case.k, case.bins, case.bounds
    along: dict[str, Any] = {"axis": case.axis}
    like = importlib.import_module(type(x).__module__)
    if length := case.count("segment"):
        x, other = x.reshape(-1), other.reshape(-1)
        along = {
            "offsets": like.arange(0, len(x) + 1, length, device=x.device),
            "trust_offsets": True,
        }
    # On a GPU the count stays on the device, as CUB's does.
    count = like.zeros(1, dtype=like.int64, device=x.device) if str(x.device) != "cpu" else None
    ways: dict[str, Spellings] = {
        "reduce": {"reduce": lambda: wootz.reduce(x, dtype=x.dtype, **along)},
        "argmax": {"reduce": lambda: wootz.reduce(x, "argmax", **along)},
        "scan": {"scan": lambda: wootz.scan(x, dtype=x.dtype, **along)},
        "select": {"select": lambda: wootz.select(x, other, count=count)},
        "sort": {"sort": lambda: wootz.sort(x, **along)},
        "sort-by-key": {"sort_by_key": lambda: wootz.sort_by_key(x, other, **along)[1]},
        "argsort": {"argsort": lambda: wootz.argsort(x, **along)},
        "top-k": {"topk": lambda: wootz.topk(x, k, **along)[0]},
        "histogram": {"histogram": lambda: wootz.histogram(x, bins, range=bounds)},
    }
    return ways[case.algorithm]


def numpy_spellings(case: ArrayCase, inputs: list[Array]) -> Spellings:
    np = importlib.import_module("numpy")
    x, other, axis = inputs[0], inputs[-1], case.axis
    k, bins, bounds = case.k, case.bins, case.bounds

    def top() -> Array:
        indices = np.argpartition(x, -k, axis).take(range(-k, 0), axis)
        values = np.take_along_axis(x, indices, axis)
        order = np.flip(np.argsort(values, axis), axis)
        return np.take_along_axis(x, np.take_along_axis(indices, order, axis), axis)

    ways: dict[str, Spellings] = {
        "reduce": {"sum": lambda: x.sum(axis, dtype=x.dtype)},
        "argmax": {"argmax": lambda: x.argmax(axis)},
        "scan": {"cumsum": lambda: x.cumsum(axis, dtype=x.dtype)},
        "select": {"compress": lambda: np.compress(other, x), "x[mask]": lambda: x[other]},
        "sort": {"sort": lambda: np.sort(x, axis)},
        "argsort": {"argsort(stable)": lambda: np.argsort(x, axis, kind="stable")},
        "top-k": {"argpartition": top},
        "histogram": {"histogram": lambda: np.histogram(x, bins, bounds)[0]},
    }
    if bounds == (0, bins) and case.dtype[0] == "u":
        ways["histogram"]["bincount"] = lambda: np.bincount(x, minlength=bins)
    if x.dtype.itemsize <= 2:
        ways["sort"]["sort(stable)"] = lambda: np.sort(x, axis, kind="stable")
    return ways.get(case.algorithm, {})


def torch_spellings(case: ArrayCase, inputs: list[Array]) -> Spellings:
    torch = importlib.import_module("torch")
    x, other, axis = inputs[0], inputs[-1], case.axis
    k, bins, bounds = case.k, case.bins, case.bounds
    ways: dict[str, Spellings] = {
        "reduce": {"sum": lambda: x.sum(axis, dtype=x.dtype)},
        "argmax": {"argmax": lambda: x.argmax(axis)},
        "scan": {"cumsum": lambda: x.cumsum(axis, dtype=x.dtype)},
        "select": {"masked_select": lambda: x.masked_select(other), "x[mask]": lambda: x[other]},
        "sort": {"sort": lambda: x.sort(dim=axis).values},
        "sort-by-key": {
            "gather": lambda: other.gather(axis, x.sort(dim=axis, stable=True).indices)
        },
        "argsort": {"argsort(stable)": lambda: x.argsort(dim=axis, stable=True)},
        "top-k": {"topk": lambda: x.topk(k, axis).values},
        "histogram": {},
    }
    if x.is_floating_point():
        ways["histogram"]["histc"] = lambda: torch.histc(x, bins, *bounds)
    elif bounds == (0, bins):
        ways["histogram"]["bincount"] = lambda: torch.bincount(x, minlength=bins)
    calls = ways.get(case.algorithm, {}).items()
    return {name: call for name, call in calls if case.dtype[0] != "u" or works(call)}


def works(call: Callable[[], Array]) -> bool:
    """PyTorch has few kernels for the wider unsigned types."""
    try:
        call()
    except RuntimeError as error:
        if "not implemented" not in str(error):
            raise
        return False
    return True


SPELLERS = {"wootz": wootz_spellings, "numpy": numpy_spellings, "torch": torch_spellings}


def spell(contender: str, case: ArrayCase, inputs: list[Array]) -> Spellings:
    """Nothing, for a library that has no array algorithms."""
    return SPELLERS[contender](case, inputs) if contender in SPELLERS else {}
