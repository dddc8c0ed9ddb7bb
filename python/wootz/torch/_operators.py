"""wootz as PyTorch's operators, which `torch.compile` and dispatch modes can see.

They have no gradients of their own: autograd's functions call them.
"""

from collections.abc import Sequence
from typing import Any

import torch

from .. import _wootz
from .._algorithm import cached
from .._outline import parse

LIBRARY = torch.library.Library("wootz", "DEF")
# Outputs are laid out as their inputs are, so the compiler must not choose those afresh.
EXACT_STRIDES = getattr(torch.Tag, "needs_exact_strides", torch.Tag.needs_fixed_stride_order)
# A replay would use the seed of the capture.
NOT_REPLAYABLE = getattr(torch.Tag, "cudagraph_unsafe", torch.Tag.nondeterministic_seeded)

is_traced = torch._C._len_torch_dispatch_stack
parse_layer = cached(_wootz.Layer.from_json)


def example(size: Any) -> int:
    """The present value of a size that may be a symbol, which stays free."""
    return size if isinstance(size, int) else int(size.node.hint)


def run_einsum(subscripts: str, factors: list[Any], dtype: str, precision: str | None) -> Any:
    # Calls with no options are the quickest to repeat.
    if precision is None and all(x.dtype == getattr(torch, dtype) for x in factors):
        return _wootz.einsum(subscripts, *factors)
    return _wootz.einsum(subscripts, *factors, dtype=dtype, precision=precision)


def fake_einsum(subscripts: str, factors: list[Any], dtype: str, *_: Any) -> Any:
    step = parse(subscripts, dtype)
    extents = step.extents([x.shape for x in factors])
    return factors[0].new_empty([extents[at] for at in step.output], dtype=getattr(torch, dtype))


def for_device(work: _wootz.Layer, x: Any) -> _wootz.Layer:
    """A check of indices waits for the GPU, which a capture forbids. Kernels guard them anyway."""
    if work.checks_indices and x.is_cuda and torch.cuda.is_current_stream_capturing():
        return work.trusting()
    return work


def words_of(seed: Any) -> tuple[int, int]:
    first, second = seed.tolist()
    return first % 2**64, second % 2**64


def run_layer(text: str, inputs: list[Any], seed: Any = None) -> list[Any]:
    drawn = None if seed is None else words_of(seed)
    return list(for_device(parse_layer(text), inputs[0]).run(tuple(inputs), None, drawn))


def fake_layer(text: str, inputs: list[Any], seed: Any = None) -> list[Any]:
    """Only wootz knows a layer's shapes, and only for numbers. So it is asked again with each
    symbol changed: extents that follow the symbol are that symbol, and any other effect fixes it.
    """
    work = parse_layer(text)
    # Comparing two symbols of one value makes their equality a condition of the traced program.
    symbols: list[Any] = []
    for size in (size for x in inputs for size in x.shape if not isinstance(size, int)):
        if not any(example(size) == example(known) and size == known for known in symbols):
            symbols.append(size)

    def outputs(changed: int = -1, value: int = 0) -> list[tuple[str, list[int], list[int]]]:
        def extent(size: Any) -> int:
            is_it = not isinstance(size, int) and example(size) == changed
            return value if is_it else example(size)

        return work.outputs(
            [(x.dtype, [*map(extent, x.shape)], [*map(example, x.stride())]) for x in inputs]
        )

    found = outputs()
    shapes: list[list[Any]] = [list(shape) for _, shape, _ in found]
    for symbol in symbols:
        now, other = example(symbol), 2 * example(symbol) + 1
        try:
            moved = [
                (output, axis, (before, after))
                for output, (_, shape, _) in enumerate(outputs(now, other))
                for axis, (before, after) in enumerate(zip(found[output][1], shape, strict=True))
                if before != after
            ]
        except ValueError:
            moved = None
        if moved is None or any(change != (now, other) for *_, change in moved):
            torch._check(symbol == now)
            continue
        for output, axis, _ in moved:
            shapes[output][axis] = symbol
    device = inputs[0].device
    return [
        torch.empty_permuted(shape, order(strides), dtype=getattr(torch, dtype), device=device)
        for shape, (dtype, _, strides) in zip(shapes, found, strict=True)
    ]


def order(strides: Sequence[int]) -> list[int]:
    """The axes, from the slowest to the fastest."""
    return sorted(range(len(strides)), key=lambda axis: -strides[axis])


def define(schema: str, run: Any, fake: Any, *tags: Any) -> Any:
    name = LIBRARY.define(schema, tags=tags)
    LIBRARY.impl(name, run, "CompositeExplicitAutograd")
    torch.library.register_fake(f"wootz::{name}", fake, lib=LIBRARY)
    return getattr(torch.ops.wootz, name).default


einsum = define(
    "einsum(str subscripts, Tensor[] factors, str dtype, str? precision) -> Tensor",
    run_einsum,
    fake_einsum,
)
layer = define("layer(str text, Tensor[] inputs) -> Tensor[]", run_layer, fake_layer, EXACT_STRIDES)
seeded_layer = define(
    "seeded_layer(str text, Tensor[] inputs, Tensor seed) -> Tensor[]",
    run_layer,
    fake_layer,
    EXACT_STRIDES,
    NOT_REPLAYABLE,
)
