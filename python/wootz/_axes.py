"""The functions that name modes by their axes. Each writes subscripts for the native half."""

import operator
import string
from collections.abc import Iterable, Sequence
from typing import Any, SupportsIndex

from numpy.lib.array_utils import normalize_axis_tuple

from . import _wootz
from ._algorithm import cached, cached_where_hashable
from ._libraries import to_numpy

Axes = SupportsIndex | Sequence[SupportsIndex]

# Enough for two operands of 64 modes. Any character beyond ASCII is a label too.
LABELS = string.ascii_letters + "".join(map(chr, range(0x100, 0x100 + 76)))


def tensordot(
    a: Any,
    b: Any,
    axes: SupportsIndex | Sequence[Axes] = 2,
    *,
    out: Any = None,
    precision: str | None = None,
) -> Any:
    """Sums the products of `a` and `b` over pairs of axes, as `numpy.tensordot` does.

    `axes` is a pair that lists the axes of each, or a count of the last of `a` and the first of
    `b`. The keywords are those of `einsum`.
    """
    subscripts = dot_subscripts(shape_of(a), shape_of(b), axes)
    return _wootz.einsum(subscripts, a, b, out=out, precision=precision)


@cached_where_hashable
def dot_subscripts(a_shape: Sequence[int], b_shape: Sequence[int], axes: Any) -> str:
    if isinstance(axes, Iterable):
        a_axes, b_axes = axes
    elif (count := operator.index(axes)) >= 0:
        a_axes, b_axes = range(-count, 0), range(count)
    else:
        raise ValueError(f"axes is {count}, and a count of axes cannot be negative")
    a_summed, b_summed = normalize(a_axes, len(a_shape)), normalize(b_axes, len(b_shape))
    a_extents, b_extents = [a_shape[at] for at in a_summed], [b_shape[at] for at in b_summed]
    if a_extents != b_extents:
        raise ValueError(f"the summed axes have extents {a_extents} in a, but {b_extents} in b")
    partners = dict(zip(b_summed, a_summed, strict=True))
    a_labels = LABELS[: len(a_shape)]
    b_labels = "".join(LABELS[partners.get(at, len(a_shape) + at)] for at in range(len(b_shape)))
    return f"{a_labels},{b_labels}->{without(a_labels, a_summed)}{without(b_labels, b_summed)}"


def transpose(a: Any, axes: Axes | None = None, *, out: Any = None) -> Any:
    """Copies `a` with its axes permuted, by default reversed, into `out` or a C-ordered array."""
    listed: Any = axes if isinstance(axes, Iterable) else (axes,)
    order = None if axes is None else tuple(map(operator.index, listed))
    return _wootz.einsum(transposition(len(shape_of(a)), order), a, out=out)


@cached
def transposition(rank: int, axes: tuple[SupportsIndex, ...] | None) -> str:
    labels = LABELS[:rank]
    if axes is None:
        return f"{labels}->{labels[::-1]}"
    permuted = "".join(labels[at] for at in normalize(axes, len(labels)))
    if len(permuted) != len(labels):
        raise ValueError(f"axes lists {len(permuted)} axes, but the array has {len(labels)}")
    return f"{labels}->{permuted}"


def reduce(x: Any, op: str, axis: Axes | None) -> Any:
    """Folds `x` over any axes of any layout, with no copy."""
    labels = LABELS[: len(shape_of(x))]
    kept = "" if axis is None else without(labels, normalize(axis, len(labels)))
    return _wootz.reduce(op, f"{labels}->{kept}", x)


def shape_of(operand: Any) -> Sequence[int]:
    shape: Sequence[int] = (operand if hasattr(operand, "shape") else to_numpy(operand)).shape
    return shape


def normalize(axes: Any, rank: int) -> tuple[int, ...]:
    """Distinct axes counted from the front."""
    try:
        return normalize_axis_tuple(axes, rank)
    except OverflowError:
        raise ValueError(f"axis {axes} is out of bounds for {rank} dimensions") from None


def without(labels: str, axes: tuple[int, ...]) -> str:
    return "".join(label for at, label in enumerate(labels) if at not in axes)
