"""Sorts, and what works on sorted arrays. All put NaN last, and treat -0 as 0."""

import operator
from typing import Any, Literal, SupportsIndex

from . import _wootz
from ._algorithm import Cpp, algorithm, cached, item_axes, run_one, run_two, segments
from ._wootz import Algorithm

Bits = tuple[int, int]


def sort(
    x: Any,
    *,
    axis: SupportsIndex | None = -1,
    descending: bool = False,
    offsets: Any = None,
    trust_offsets: bool = False,
    bits: Bits | None = None,
    comparator: Cpp | None = None,
    out: Any = None,
    workspace: Any = None,
) -> Any:
    """Sorts stably along an axis, the flattened array for `axis=None`, or each segment.

    bits: compare only the bits from the first up to, but not including, the second.
    comparator: true if `a` goes strictly before `b`.
    out: may be `x`, to sort in place.
    """
    cuts = segments(offsets)
    work = sorting("sort", axis, descending, len(cuts), trust_offsets, bits, comparator)
    return run_one(work, (x, *cuts), out, workspace)


def argsort(
    x: Any,
    *,
    axis: SupportsIndex | None = -1,
    descending: bool = False,
    offsets: Any = None,
    trust_offsets: bool = False,
    bits: Bits | None = None,
    comparator: Cpp | None = None,
    out: Any = None,
    workspace: Any = None,
) -> Any:
    """The int64 indices that `sort` moves the keys from. With segments they index all of `x`."""
    cuts = segments(offsets)
    work = sorting("argsort", axis, descending, len(cuts), trust_offsets, bits, comparator)
    return run_one(work, (x, *cuts), out, workspace)


def sort_by_key(
    keys: Any,
    values: Any,
    *,
    axis: SupportsIndex | None = -1,
    descending: bool = False,
    offsets: Any = None,
    trust_offsets: bool = False,
    bits: Bits | None = None,
    comparator: Cpp | None = None,
    out: tuple[Any, Any] | None = None,
    workspace: Any = None,
) -> tuple[Any, Any]:
    """The keys as `sort` orders them, and their values, which may have further axes."""
    cuts = segments(offsets)
    work = sorting("sort_by_key", axis, descending, len(cuts), trust_offsets, bits, comparator)
    return run_two(work, (keys, values, *cuts), out, workspace)


def topk(
    x: Any,
    k: SupportsIndex,
    *,
    axis: SupportsIndex | None = -1,
    largest: bool = True,
    offsets: Any = None,
    trust_offsets: bool = False,
    out: tuple[Any, Any] | None = None,
    workspace: Any = None,
) -> tuple[Any, Any]:
    """The `k` greatest or least values in order, and their indices. Ties go to the lowest index.

    With `offsets` both are `(segments, k)`, and a short segment is padded with zeros at index -1.
    """
    cuts = segments(offsets)
    name = "top_k" if largest else "bottom_k"
    work = sorting(name, axis, False, len(cuts), trust_offsets, None, None, operator.index(k))
    return run_two(work, (x, *cuts), out, workspace)


def searchsorted(
    a: Any,
    v: Any,
    side: Literal["left", "right"] = "left",
    *,
    descending: bool = False,
    comparator: Cpp | None = None,
    workspace: Any = None,
) -> Any:
    """Where each of `v` would go in the sorted `a`, as in `numpy.searchsorted`.

    If `a` has several axes, each of its rows is searched for that row of `v`, as in PyTorch.
    """
    work = algorithm(
        "search",
        side,
        axis=-1,
        hosted=1,
        descending=descending,
        comparator=comparator,
        item_axes=item_axes(comparator),
    )
    return run_one(work, of_one_type(a, v), None, workspace)


def merge(
    a: Any,
    b: Any,
    *,
    descending: bool = False,
    comparator: Cpp | None = None,
    out: Any = None,
    workspace: Any = None,
) -> Any:
    """Two sorted sequences as one, in which `a` wins ties."""
    work = sorting("merge", None, descending, 0, False, None, comparator)
    return run_one(work, of_one_type(a, b), out, workspace)


def merge_by_key(
    keys: Any,
    values: Any,
    other_keys: Any,
    other_values: Any,
    *,
    descending: bool = False,
    comparator: Cpp | None = None,
    out: tuple[Any, Any] | None = None,
    workspace: Any = None,
) -> tuple[Any, Any]:
    """The keys as `merge` orders them, and their values, which may have further axes."""
    keys, other_keys = of_one_type(keys, other_keys)
    values, other_values = of_one_type(values, other_values)
    work = sorting("merge_by_key", None, descending, 0, False, None, comparator)
    return run_two(work, (keys, values, other_keys, other_values), out, workspace)


def of_one_type(a: Any, b: Any) -> tuple[Any, Any]:
    """Both in their promoted type. One that has it already is not copied."""
    if type(a) is type(b) and hasattr(a, "dtype") and a.dtype == b.dtype:
        return a, b
    (a_type, _), (b_type, _) = _wootz.describe(a), _wootz.describe(b)
    dtype = _wootz.promoted(a_type, b_type)
    return (
        a if a_type == dtype else _wootz.einsum("...", a, dtype=dtype),
        b if b_type == dtype else _wootz.einsum("...", b, dtype=dtype),
    )


@cached
def sorting(
    name: str,
    axis: Any,
    descending: bool,
    offset_arrays: int,
    trust_offsets: bool,
    bits: Any,
    comparator: Any,
    *arguments: Any,
) -> Algorithm:
    return Algorithm(
        name,
        *arguments,
        axis=axis,
        descending=descending,
        offset_arrays=offset_arrays,
        hosted=offset_arrays,
        trust_offsets=trust_offsets,
        bits=bits,
        comparator=comparator,
        item_axes=item_axes(comparator),
    )
