"""Histograms, with the very edges that NumPy's have."""

import operator
from typing import Any, SupportsIndex

import numpy as np

from . import _wootz
from ._algorithm import Arrays, algorithm, as_array, cached, numpy_type, run_one
from ._folds import reduce
from ._libraries import to_numpy
from ._wootz import Algorithm


def histogram(
    x: Any,
    bins: Any,
    *,
    range: tuple[float, float] | None = None,
    axis: SupportsIndex | None = None,
    closed: bool = True,
    out: Any = None,
    workspace: Any = None,
) -> Any:
    """The int64 counts of `numpy.histogram`, whose edges `numpy.histogram_bin_edges` gives.

    bins: a number of equal bins, or their edges.
    range: the bounds of equal bins. By default those of the data, which a GPU is waited for.
    axis: count each row along it as a channel of its own. The bins are the last axis of the result,
        and `bins` may have a row of edges for each channel.
    closed: whether the last bin includes the last edge.
    """
    x = as_array(x)
    if isinstance(bins, str):
        raise TypeError(f"bins must be a number of bins or their edges, not the rule {bins!r}")
    if isinstance(bins, int) or as_array(bins).ndim == 0:
        low, high = map(number, extremes(x) if range is None else range)
        work, edges = even(x.dtype, operator.index(bins), low, high, axis, closed)
    else:
        work, edges = between_edges(axis, closed), (checked(bins),)
    return run_one(work, (x, *edges), out, workspace)


def extremes(x: Any) -> tuple[Any, Any]:
    return (0, 1) if 0 in x.shape else (reduce(x, "min"), reduce(x, "max"))


def number(bound: Any) -> Any:
    """An array of one element as NumPy's number of its type, which decides that of the edges."""
    return numpy_type(bound.dtype).type(bound.item()) if hasattr(bound, "dtype") else bound


@cached
def even(
    dtype: Any, bins: int, low: Any, high: Any, axis: Any, closed: bool
) -> tuple[Algorithm, Arrays]:
    samples = numpy_type(dtype)
    if samples.kind not in "uif":
        raise TypeError(f"a histogram needs real numbers, not {dtype}")
    if bins > np.iinfo(np.intp).max // 16:
        raise MemoryError(f"{bins} bins do not fit in memory")
    edges = np.histogram_bin_edges(np.empty(0, samples), bins, (low, high))
    if samples.kind == "f" and type(high) in (int, float):
        # NumPy drops what lies above a Python number only after rounding that to the samples' type.
        edges[-1] = max(edges[-1], samples.type(high))
    low, high = map(float, (low, high) if low < high else edges[[0, -1]])
    # Between bounds that are narrow floats, NumPy also computes the edges in that type.
    if not np.array_equal(edges, np.linspace(low, high, bins + 1, dtype=edges.dtype)):
        return between_edges(axis, closed), (edges,)
    work = Algorithm("histogram", bins, low, high, edge_dtype=edges.dtype, axis=axis, closed=closed)
    return work, ()


def between_edges(axis: Any, closed: bool) -> Algorithm:
    return algorithm("histogram_with_edges", axis=axis, closed=closed, hosted=1)


def checked(edges: Any) -> Any:
    """Refuses edges that descend, unless finding that out would mean waiting for a GPU."""
    dtype, is_on_host = _wootz.describe(edges)
    if is_on_host:
        values = to_numpy(edges if dtype != "bfloat16" else _wootz.einsum("...", edges, dtype="f4"))
        if (values[..., :-1] > values[..., 1:]).any():
            raise ValueError("the edges in bins must not descend")
    return edges
