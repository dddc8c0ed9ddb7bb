"""Turns each step of an einsum into Dask's tasks."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph

from . import _wootz
from ._outline import Step, contract

Chunks = dict[str, tuple[int, ...]]
Task = tuple[Any, ...]


def einsum(
    subscripts: Any,
    /,
    *operands: Any,
    dtype: Any = None,
    precision: str | None = None,
    optimize: Any = True,
    memory_limit: int | None = None,
    split_every: int = 4,
    task_bytes: int | None = None,
) -> Any:
    """`wootz.einsum`, as a Dask array. Operands that are not Dask's become one chunk each.

    The result depends on the chunks and these options, but not on the workers or their timing.

    split_every: how many partial sums one task adds.
    task_bytes: a task takes as many chunks along the sum as fit in this, and at least one of each
        factor. No chunk of a result is larger. By default, Dask's `array.chunk-size`.
    """
    if task_bytes is None:
        task_bytes = dask.utils.parse_bytes(dask.config.get("array.chunk-size"))
    if split_every < 2 or task_bytes < 1:
        raise ValueError(
            f"split_every must be at least 2 and task_bytes 1, not {split_every} and {task_bytes}"
        )
    options = {"dtype": dtype, "precision": precision, "optimize": optimize}
    return contract(
        (subscripts, *operands),
        options | {"memory_limit": memory_limit},
        lambda x: x if isinstance(x, da.Array) else da.from_array(np.asarray(x), chunks=-1),
        describe,
        functools.partial(distribute, precision=precision, fan=split_every, room=task_bytes),
    )


def describe(x: Any) -> tuple[tuple[int, ...], Any]:
    if any(map(math.isnan, x.shape)):
        raise ValueError("an operand's chunks have unknown sizes; call its compute_chunk_sizes()")
    return x.shape, x.dtype


def common_chunks(step: Step, factors: list[Any], most_elements: int) -> Chunks:
    """The largest factor that has a mode decides its chunks, so that the least data moves."""
    chunks: Chunks = {}
    for term, x in sorted(zip(step.terms, factors, strict=True), key=lambda pair: -pair[1].nbytes):
        for letter, own in zip(term, x.chunks, strict=True):
            if sum(chunks.get(letter, (1,))) == 1:
                chunks[letter] = tuple(filter(None, own)) or (0,)
    while math.prod(max(chunks[letter]) for letter in step.output) > max(1, most_elements):
        widest = max(step.output, key=lambda letter: max(chunks[letter]))
        halves = [half for size in chunks[widest] for half in (size - size // 2, size // 2)]
        chunks[widest] = tuple(filter(None, halves))
    return chunks


def distribute(step: Step, factors: list[Any], precision: str | None, fan: int, room: int) -> Any:
    dtype = np.dtype(step.dtype)
    # Partial sums are rounded to a half type only at the end.
    partial = np.dtype("float32") if step.dtype in ("float16", "bfloat16") else dtype
    chunks = common_chunks(step, factors, room // partial.itemsize)
    factors = [
        x.rechunk(
            tuple([(1,) if n == 1 else chunks[at] for at, n in zip(term, x.shape, strict=True)])
        )
        for term, x in zip(step.terms, factors, strict=True)
    ]
    summed = [letter for letter in chunks if letter not in step.output]
    along_sum = list(itertools.product(*[range(len(chunks[letter])) for letter in summed]))
    bytes_each = sum(x.dtype.itemsize * math.prod(x.chunksize) for x in factors)
    groups = in_groups(along_sum, max(1, room // max(1, bytes_each)))
    name = "einsum-" + dask.base.tokenize("wootz", step, factors, precision, fan, room)

    def keys(position: dict[str, int]) -> list[Task]:
        return [
            (
                x.name,
                *[position[at] if n > 1 else 0 for at, n in zip(term, x.numblocks, strict=True)],
            )
            for term, x in zip(step.terms, factors, strict=True)
        ]

    tasks: dict[Task, Task] = {}
    product = functools.partial(sum_of_products, step.subscripts, precision, partial)
    for block in itertools.product(*[range(len(chunks[letter])) for letter in step.output]):
        letters = [*step.output, *summed]
        level: list[Task] = [
            (product, [keys(dict(zip(letters, block + at, strict=True))) for at in group])
            for group in groups
        ]
        for depth in itertools.count():
            if len(level) == 1:
                break
            stored = [(f"partial{depth}-{name}", *block, at) for at in range(len(level))]
            tasks.update(zip(stored, level, strict=True))
            level = [(total, parts) for parts in in_groups(stored, fan)]
        tasks[(name, *block)] = (
            level[0] if partial == dtype else (functools.partial(cast, dtype), level[0])
        )

    graph = HighLevelGraph.from_collections(name, tasks, dependencies=factors)
    meta = da.utils.meta_from_array(factors[0], len(step.output), dtype)
    return da.Array(graph, name, [chunks[letter] for letter in step.output], meta=meta)


def in_groups(items: Sequence[Any], most: int) -> list[list[Any]]:
    """As few as can be, of even sizes."""
    count = -(-len(items) // most)
    ends = [len(items) * at // count for at in range(count + 1)]
    return [list(items[begin:end]) for begin, end in itertools.pairwise(ends)]


def as_array(result: Any) -> Any:
    return np.asarray(result) if isinstance(result, np.generic) else result


def sum_of_products(
    subscripts: str, precision: str | None, dtype: Any, products: list[list[Any]]
) -> Any:
    out = as_array(_wootz.einsum(subscripts, *products[0], dtype=dtype, precision=precision))
    for factors in products[1:]:
        _wootz.einsum(subscripts, *factors, out=out, beta=1, precision=precision)
    return out


def total(parts: list[Any]) -> Any:
    """Into a new array: a worker may need a part again, to make up for one that has died."""
    if len(parts) == 1:
        return parts[0]
    out = as_array(parts[0] + parts[1])
    for part in parts[2:]:
        out += part
    return out


def cast(dtype: Any, x: Any) -> Any:
    return x.astype(dtype)
