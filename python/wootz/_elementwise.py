"""Differences, copies and the user's own element-wise code."""

from typing import Any, Literal, SupportsIndex

import numpy as np

from ._algorithm import Arrays, Cpp, algorithm, as_array, item_axes, numpy_type, run, run_one


def adjacent_difference(
    x: Any,
    op: Cpp | None = None,
    *,
    axis: SupportsIndex | None = -1,
    side: Literal["left", "right"] = "left",
    dtype: Any = None,
    out: Any = None,
    workspace: Any = None,
) -> Any:
    """Each value minus its neighbour on that side. The one with no neighbour is unchanged.

    op: takes the place of `a - b`, where `a` is the value and `b` its neighbour.
    """
    work = algorithm("difference", side, op, axis=axis, dtype=dtype, item_axes=item_axes(op))
    return run_one(work, (x,), out, workspace)


def copy_ranges(
    x: Any, begins: Any, targets: Any, lengths: Any, *, out: Any, workspace: Any = None
) -> Any:
    """Does `out[target : target + length] = x[begin : begin + length]` for many ranges at once.

    A range that does not lie inside both arrays is skipped. Where targets overlap, the values are
    unspecified.
    """
    work = algorithm("copy_ranges", hosted=3, item_axes=max(as_array(x).ndim - 1, 0))
    return run_one(work, (x, begins, targets, lengths), out, workspace)


def transform(expression: Cpp, *inputs: Any, dtype: Any = None, out: Any = None) -> Any:
    """Evaluates C++ of up to four inputs, `a` to `d`, and of the flat index `i`, on a GPU.

    The inputs are arrays of one shape, or numbers. The result has their promoted type.
    """
    work = algorithm("transform", expression, dtype=dtype, item_axes=item_axes(expression))
    return run_one(work, with_typed_numbers(inputs, ()), out, None)


def for_each(statements: Cpp, *inputs: Any, out: Any) -> None:
    """Runs C++ statements for each flat index `i`, in no set order, on a GPU.

    They read the inputs as `transform` does. They read and set `out`, an array or a tuple of up to
    four, as `x`, `y`, `z` and `w`.
    """
    outputs = out if isinstance(out, tuple) else (out,)
    work = algorithm("for_each", statements, item_axes=item_axes(statements))
    run(work, with_typed_numbers(inputs, outputs), outputs, None)


def with_typed_numbers(inputs: Arrays, outputs: Arrays) -> Arrays:
    """Gives Python's numbers the first array's type if they are of its kind, as NumPy does."""
    dtypes = [x.dtype for x in inputs + outputs if hasattr(x, "dtype")]

    def typed(number: float) -> Any:
        try:
            return np.result_type(numpy_type(dtypes[0]), number).type(number)
        except OverflowError as error:
            raise ValueError(str(error)) from None

    return tuple(typed(x) if dtypes and type(x) in (int, float) else x for x in inputs)
