"""A tensor of a graph, with NumPy's operators and views."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from .. import _wootz
from .._axes import Axes, normalize
from .._dtypes import unambiguous

if TYPE_CHECKING:
    from ._builder import Graph

Method = Callable[["Value", Any], "Value"]


def binary(op: str, swapped: bool = False) -> Method:
    def method(self: "Value", other: Any) -> "Value":
        return self._apply(op, *((other, self) if swapped else (self, other)))

    return method


def pair(op: str) -> tuple[Method, Method]:
    return binary(op), binary(op, swapped=True)


def unpacked(entries: tuple[Any, ...]) -> list[int]:
    """Whole numbers that were given one by one, or as one sequence."""
    is_sequence = len(entries) == 1 and isinstance(entries[0], Sequence)
    return [operator.index(entry) for entry in (entries[0] if is_sequence else entries)]


class Value(_wootz.Handle):
    """A tensor of a `Graph`. It has a `shape` and a `dtype`, but no elements until a run."""

    graph: "Graph"
    # Makes NumPy leave `array + value` to this class.
    __array_ufunc__ = None

    __add__, __radd__ = pair("add")
    __sub__, __rsub__ = pair("sub")
    __mul__, __rmul__ = pair("mul")
    __truediv__, __rtruediv__ = pair("div")
    __pow__, __rpow__ = pair("pow")
    __and__, __rand__ = pair("bit_and")
    __or__, __ror__ = pair("bit_or")
    __xor__, __rxor__ = pair("bit_xor")
    __lt__, __gt__ = pair("less")
    __le__, __ge__ = pair("less_equal")
    __eq__, __ne__ = binary("equal"), binary("not_equal")  # type: ignore[assignment]
    __hash__ = object.__hash__

    def __neg__(self) -> "Value":
        return self._apply("neg", self)

    def __abs__(self) -> "Value":
        return self._apply("abs", self)

    def __matmul__(self, other: Any) -> "Value":
        return self._product(self, other)

    def __rmatmul__(self, other: Any) -> "Value":
        return self._product(other, self)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def T(self) -> "Value":
        return self.transpose()

    def astype(self, dtype: Any) -> "Value":
        return self._apply("cast", self, dtype=_wootz.promoted(unambiguous(dtype), dtype))

    def reshape(self, *shape: Any) -> "Value":
        """One extent may be -1, for whatever is left."""
        extents = unpacked(shape)
        if extents.count(-1) == 1:
            extents[extents.index(-1)] = math.prod(self.shape) // max(-math.prod(extents), 1)
        return self._apply("reshape", self, shape=extents)

    def transpose(self, *axes: Any) -> "Value":
        """With its axes in this order, by default reversed."""
        order = normalize(unpacked(axes), self.ndim) if axes else range(self.ndim)[::-1]
        return self._apply("permute", self, axes=list(order))

    def broadcast_to(self, shape: Sequence[int]) -> "Value":
        return self._apply("broadcast", self, shape=list(shape))

    def sum(self, axis: Axes | None = None, *, keepdims: bool = False) -> "Value":
        """As in NumPy, a sum or product of integers has 64 bits, and their mean is a float64."""
        return self._reduce("sum", axis, keepdims)

    def prod(self, axis: Axes | None = None, *, keepdims: bool = False) -> "Value":
        return self._reduce("prod", axis, keepdims)

    def mean(self, axis: Axes | None = None, *, keepdims: bool = False) -> "Value":
        return self._reduce("mean", axis, keepdims)

    def min(self, axis: Axes | None = None, *, keepdims: bool = False) -> "Value":
        return self._reduce("min", axis, keepdims)

    def max(self, axis: Axes | None = None, *, keepdims: bool = False) -> "Value":
        return self._reduce("max", axis, keepdims)

    def __getitem__(self, key: Any) -> "Value":
        """NumPy's basic indexing: whole numbers, slices, None and one ellipsis."""
        entries = list(key) if isinstance(key, tuple) else [key]
        rest = self.ndim - sum(entry is not None and entry is not ... for entry in entries)
        dots = [at for at, entry in enumerate(entries) if entry is ...] or [len(entries)]
        if rest < 0 or len(dots) > 1:
            raise IndexError(f"{key!r} is no index of the shape {self.shape}")
        entries[dots[0] : dots[0] + 1] = [slice(None)] * rest
        value, axis, shape = self, 0, []
        for entry in entries:
            if entry is None:
                shape.append(1)
                continue
            whole = range(self.shape[axis])
            if isinstance(entry, slice):
                shape.append(len(kept := whole[entry]))
            else:
                kept = whole[whole[entry] :][:1]
            if kept != whole:
                start, step = (kept.start, kept.step) if kept else (0, 1)
                value = self._apply(
                    "slice", value, axis=axis, start=start, count=len(kept), step=step
                )
            axis += 1
        return value if value.shape == tuple(shape) else value.reshape(shape)

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("a value of a graph has no elements until the graph runs")

    def __bool__(self) -> NoReturn:
        self.__array__()

    def __repr__(self) -> str:
        return f"Value({self.dtype}, {self.shape})"

    def _apply(self, op: str, /, *inputs: Any, **attributes: Any) -> "Value":
        return self.graph.apply(op, *inputs, **attributes)  # type: ignore[no-any-return]

    def _reduce(self, op: str, axis: Axes | None, keepdims: bool) -> "Value":
        axes = range(self.ndim) if axis is None else sorted(normalize(axis, self.ndim))
        value = self._apply("reduce", self, op=op, axes=list(axes))
        kept = [extent for at, extent in enumerate(self.shape) if at not in axes]
        return value if keepdims else value.reshape(kept)

    def _product(self, a: Any, b: Any) -> "Value":
        """As a layer where it can be, whose weights are packed and which attention is made of."""
        a, b = (x if isinstance(x, Value) else self.graph.constant(x) for x in (a, b))
        if a.dtype == b.dtype and "float" in a.dtype and a.ndim > 1 and b.ndim > 1:
            return self._apply("nn.matmul", a, b)
        return _wootz.matmul(a, b)  # type: ignore[no-any-return]
