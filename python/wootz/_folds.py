"""Reductions and scans."""

from typing import Any, Literal, SupportsIndex

import numpy as np

from . import _axes
from ._algorithm import Cpp, cached, item_axes, run_counted, run_one, segments
from ._wootz import Algorithm

Fold = Literal["sum", "prod", "min", "max"] | Cpp
ARG_FOLDS = ("argmin", "argmax")


def reduce(
    x: Any,
    op: Fold | Literal["mean", "argmin", "argmax"] = "sum",
    *,
    axis: _axes.Axes | None = None,
    offsets: Any = None,
    trust_offsets: bool = False,
    initial: Any = None,
    dtype: Any = None,
    out: Any = None,
    workspace: Any = None,
) -> Any:
    """Folds `x` over one axis, several, by default all, or over each segment of `offsets`.

    As in NumPy, a sum or product of integers has 64 bits, and their mean is a float64. "argmin" and
    "argmax" give the first such index, or -1 for an empty segment. They, a `Cpp` of `a` and `b`,
    and the keywords after `axis` take at most one axis.
    """
    if offsets is initial is dtype is out is workspace is None and isinstance(op, str):
        is_vector = axis is None and getattr(x, "ndim", None) == 1
        if not is_vector and op not in ARG_FOLDS:
            return _axes.reduce(x, op, axis)
    cuts = segments(offsets)
    work = folding("reduce", op, axis, len(cuts), trust_offsets, None, dtype, *start(initial))
    return run_one(work, (x, *cuts), out, workspace)


def scan(
    x: Any,
    op: Fold = "sum",
    *,
    axis: SupportsIndex | None = -1,
    exclusive: bool = False,
    offsets: Any = None,
    trust_offsets: bool = False,
    initial: Any = None,
    dtype: Any = None,
    out: Any = None,
    workspace: Any = None,
) -> Any:
    """Folds each value with all before it, as `numpy.cumsum` does, afresh in each segment.

    With `exclusive`, a result leaves out its own value. Types are those of `reduce`. With `out=x`
    it works in place. Floating-point results have the same bits on every run.
    """
    cuts = segments(offsets)
    work = folding("scan", op, axis, len(cuts), trust_offsets, exclusive, dtype, *start(initial))
    return run_one(work, (x, *cuts), out, workspace)


def scan_by_key(
    keys: Any,
    values: Any,
    op: Fold = "sum",
    *,
    exclusive: bool = False,
    same_key: Cpp | None = None,
    initial: Any = None,
    dtype: Any = None,
    out: Any = None,
    workspace: Any = None,
) -> Any:
    """A `scan` of the flattened values, which starts afresh at each run of equal keys."""
    work = keyed("scan_by_key", op, same_key, exclusive, dtype, *start(initial))
    return run_one(work, (keys, values), out, workspace)


def reduce_by_key(
    keys: Any,
    values: Any,
    op: Fold = "sum",
    *,
    same_key: Cpp | None = None,
    dtype: Any = None,
    count: Any = None,
    workspace: Any = None,
) -> tuple[Any, Any]:
    """The first key of each run of equal keys, and the fold of its values."""
    work = keyed("reduce_by_key", op, same_key, None, dtype)
    firsts, results = run_counted(work, (keys, values), 2, count, workspace)
    return firsts, results


def start(initial: Any) -> tuple[Any, ...]:
    """The elements of an initial value, and their text, by which the cache tells -0.0 from 0.0."""
    if initial is None:
        return ()
    elements = initial.tolist() if isinstance(initial, np.ndarray) else initial
    return tuple(elements) if isinstance(elements, tuple | list) else (elements,), repr(initial)


@cached
def folding(
    name: str,
    op: Any,
    axis: Any,
    offset_arrays: int,
    trust_offsets: bool,
    exclusive: bool | None,
    dtype: Any,
    initial: Any = None,
    _spelling: str = "",
) -> Algorithm:
    return Algorithm(
        op if name == "reduce" and op in ARG_FOLDS else name,
        op,
        axis=axis,
        offset_arrays=offset_arrays,
        hosted=offset_arrays,
        trust_offsets=trust_offsets,
        exclusive=exclusive,
        initial=initial,
        dtype=dtype,
        item_axes=item_axes(op),
    )


@cached
def keyed(
    name: str,
    op: Any,
    same_key: Any,
    exclusive: bool | None,
    dtype: Any,
    initial: Any = None,
    _spelling: str = "",
) -> Algorithm:
    return Algorithm(
        name,
        op,
        same_key=same_key,
        exclusive=exclusive,
        initial=initial,
        dtype=dtype,
        item_axes=item_axes(same_key),
    )
