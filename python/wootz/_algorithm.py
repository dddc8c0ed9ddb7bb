"""What the array functions share: the user's C++, segments, counts and scratch."""

import functools
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeVar

import numpy as np

from ._libraries import to_numpy
from ._wootz import Algorithm

Arrays = tuple[Any, ...]
Result = TypeVar("Result")

# NumPy counts booleans as bytes in a histogram, and has no rule for bfloat16.
STAND_INS = {"bool": "uint8", "bfloat16": "float32"}


@dataclass(frozen=True)
class Cpp:
    """Your own operator, predicate or comparator, as C++, for arrays on a GPU.

    It sees `float16` and `bfloat16` as `float`, and the type of an item as `T`. With `item_axes`,
    that many last axes of the array make one item, which `[]` indexes. It is compiled and run in
    your process, so do not take it from someone you do not trust.
    """

    source: str
    _: KW_ONLY
    item_axes: int = 0


def cached(function: Callable[..., Result]) -> Callable[..., Result]:
    """Typed, since 1, 1.0 and True are equal, but not equally fit to be an axis or a count."""
    return functools.lru_cache(maxsize=256, typed=True)(function)


def cached_where_hashable(function: Callable[..., Result]) -> Callable[..., Result]:
    """As `cached`, but it also takes lists and torch.compile's symbols, and keeps no such call."""
    kept = cached(function)

    def call(*arguments: Any, **options: Any) -> Result:
        try:
            return kept(*arguments, **options)
        except TypeError:
            return function(*arguments, **options)

    return call


algorithm = cached(Algorithm)


def item_axes(*operators: Any) -> int:
    """Those of the first operator that is C++."""
    return next((op.item_axes for op in operators if isinstance(op, Cpp)), 0)


def segments(offsets: Any) -> Arrays:
    """No arrays, the offsets, or the begins and the ends."""
    if offsets is None:
        return ()
    is_pair = isinstance(offsets, tuple) and len(offsets) == 2 and as_array(offsets[0]).ndim > 0
    return offsets if is_pair else (offsets,)


def as_array(operand: Any) -> Any:
    return operand if hasattr(operand, "dtype") else to_numpy(operand)


def numpy_type(dtype: Any) -> np.dtype:
    """The type that stands for one of any library's in NumPy's rules."""
    name = str(dtype).removeprefix("torch.")
    return np.dtype(STAND_INS.get(name, name))


class Gauge(Exception):
    """Stands for a workspace. The call that would use it raises it instead, with its size."""

    size = 0


def workspace_size(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> int:
    """The bytes of scratch that `function(*args, **kwargs)` needs. It is planned, but not run.

    A function's `workspace=` may be any packed array of one axis and at least that many bytes, on
    the device of the data.
    """
    try:
        function(*args, **kwargs, workspace=Gauge())
    except Gauge as gauge:
        return gauge.size
    raise TypeError(f"{function} is not one of wootz's functions that take a workspace")


def run(
    work: Algorithm, inputs: Arrays, out: Arrays | None, workspace: Any, reads_count: bool = False
) -> Arrays:
    if type(workspace) is Gauge:
        workspace.size = work.workspace_size(inputs, out)
        raise workspace
    return work.run(inputs, out, workspace, reads_count)


def run_one(work: Algorithm, inputs: Arrays, out: Any, workspace: Any) -> Any:
    return run(work, inputs, None if out is None else (out,), workspace)[0]


def run_two(work: Algorithm, inputs: Arrays, out: Any, workspace: Any) -> tuple[Any, Any]:
    if out is not None and not (isinstance(out, tuple | list) and len(out) == 2):
        raise TypeError(f"out must be a pair of arrays, not {type(out)}")
    first, second = run(work, inputs, None if out is None else tuple(out), workspace)
    return first, second


def run_counted(
    work: Algorithm, inputs: Arrays, results: int, count: Any, workspace: Any
) -> Arrays:
    """Results of a length that depends on the data: cut to it, unless it goes to `count`."""
    if count is not None:
        return run(work, inputs, (*[None] * results, count), workspace)[:-1]
    *arrays, counts = run(work, inputs, None, workspace, True)
    return tuple(map(shorten, arrays, counts * results))


def shorten(array: Any, length: int) -> Any:
    """The first items, copied only if a view would keep far more memory alive."""
    room = array.shape[0]
    if length >= room:
        return array
    head = array[:length]
    if 4 * length >= room:
        return head
    return head.clone() if hasattr(head, "clone") else head.copy()
