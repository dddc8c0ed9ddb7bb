"""Selections and runs: the functions whose number of results depends on the data.

On a GPU they wait for that number. Given `count`, an int64 array of shape `(1,)` on the device,
they write it there instead and do not wait. The results then keep the input's length, and hold
unspecified values past the count.
"""

from typing import Any, Literal, overload

from ._algorithm import Arrays, Cpp, algorithm, cached, item_axes, run, run_counted
from ._sorting import sort
from ._wootz import Algorithm


def select(
    x: Any, mask: Any, *, test: Cpp | None = None, count: Any = None, workspace: Any = None
) -> Any:
    """`x[mask]`: in order, the items whose mask is not zero. `x` may have further axes.

    mask: an array, or a `Cpp` of the item `x`.
    test: a `Cpp` that chooses by the mask's element `x`.
    count: an int64 array of shape `(1,)` that takes the number of results, so that the call does
        not wait for a GPU. The result then has room for every item.
    """
    return run_counted(*choice("select", x, mask, test), 1, count, workspace)[0]


def partition(
    x: Any, mask: Any, *, test: Cpp | None = None, count: Any = None, workspace: Any = None
) -> tuple[Any, Any]:
    """What `select` chooses, then the other items in reverse order; and how many it chose."""
    work, inputs = choice("partition", x, mask, test)
    if count is not None:
        return run(work, inputs, (None, count), workspace)[0], count
    items, (chosen,) = run(work, inputs, None, workspace, True)
    return items, chosen


def partition3(
    x: Any, first: Cpp, second: Cpp, *, count: Any = None, workspace: Any = None
) -> tuple[Any, Any, Any]:
    """In order, the items that pass `first`, those of the others that pass `second`, and the rest.

    `count` is as in `select`, with shape `(3,)`.
    """
    work = algorithm("partition3", first, second, item_axes=item_axes(first))
    low, middle, high = run_counted(work, (x,), 3, count, workspace)
    return low, middle, high


@overload
def unique(x: Any, *, return_counts: Literal[False] = False, workspace: Any = None) -> Any: ...
@overload
def unique(x: Any, *, return_counts: Literal[True], workspace: Any = None) -> tuple[Any, Any]: ...
def unique(x: Any, *, return_counts: bool = False, workspace: Any = None) -> Any:
    """The distinct values in order, as in `numpy.unique`; on request also how often each occurs.

    `workspace` serves the sort.
    """
    keys = sort(x, axis=None, workspace=workspace)
    return run_length_encode(keys) if return_counts else unique_consecutive(keys)


def unique_consecutive(
    x: Any, *, same_key: Cpp | None = None, count: Any = None, workspace: Any = None
) -> Any:
    """The first of each run of equal neighbours in the flattened array. All NaNs are equal.

    same_key: whether an item `a` and the next one `b` belong to one run.
    count: as in `select`.
    """
    return run_counted(over_runs("unique_consecutive", same_key), (x,), 1, count, workspace)[0]


def unique_by_key(
    keys: Any, values: Any, *, same_key: Cpp | None = None, count: Any = None, workspace: Any = None
) -> tuple[Any, Any]:
    """The keys that `unique_consecutive` keeps, and their values, which may have further axes."""
    work = over_runs("unique_by_key", same_key)
    firsts, theirs = run_counted(work, (keys, values), 2, count, workspace)
    return firsts, theirs


def run_length_encode(
    x: Any, *, same_key: Cpp | None = None, count: Any = None, workspace: Any = None
) -> tuple[Any, Any]:
    """What `unique_consecutive` gives, and the length of each run."""
    firsts, lengths = run_counted(
        over_runs("run_length_encode", same_key), (x,), 2, count, workspace
    )
    return firsts, lengths


def repeated_runs(
    x: Any, *, same_key: Cpp | None = None, count: Any = None, workspace: Any = None
) -> tuple[Any, Any]:
    """Where each run of more than one equal item begins, and its length."""
    begins, lengths = run_counted(over_runs("repeated_runs", same_key), (x,), 2, count, workspace)
    return begins, lengths


def run_length_decode(
    values: Any,
    lengths: Any,
    *,
    capacity: int | None = None,
    count: Any = None,
    workspace: Any = None,
) -> Any:
    """Each value as many times as its length says, as `numpy.repeat` does along the first axis.

    A negative length counts as 0.

    capacity: the most results, which spares a pass that counts them.
    count: as in `select`. With `capacity` too, the call does not wait.
    """
    inputs = (values, lengths)
    if capacity is None:
        counting = algorithm("run_length_decode", capacity=0, hosted=1)
        _, (capacity,) = run(counting, inputs, None, workspace, True)
    work = Algorithm("run_length_decode", capacity=capacity, hosted=1)
    return run_counted(work, inputs, 1, count, workspace)[0]


def choice(name: str, x: Any, mask: Any, test: Any) -> tuple[Algorithm, Arrays]:
    if isinstance(mask, Cpp):
        return algorithm(f"{name}_if", mask, flag_test=test, item_axes=mask.item_axes), (x,)
    return by_mask(name, test), (x, mask)


@cached
def by_mask(name: str, test: Any) -> Algorithm:
    return Algorithm(name, flag_test=test, item_axes=item_axes(test))


@cached
def over_runs(name: str, same_key: Any) -> Algorithm:
    return Algorithm(name, same_key=same_key, item_axes=item_axes(same_key))
