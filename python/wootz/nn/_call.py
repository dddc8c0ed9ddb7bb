"""Runs a layer on any library's arrays. PyTorch's go through `wootz.torch`."""

import functools
import importlib
import secrets
import sys
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from .._algorithm import Arrays, as_array, cached_where_hashable
from .._wootz import Layer, Packs, describe

Sizes = int | Sequence[int]
Seed = tuple[int, int]
# What autocast makes of a layer's inputs: its own type, or float32.
Cast = Literal["narrow", "wide"] | None

layer = cached_where_hashable(Layer)


class Rules(NamedTuple):
    """What autograd and autocast must know of a layer."""

    on_cpu: Cast = None
    on_gpu: Cast = None
    # The outputs that have gradients, and those that the caller sees.
    results: int = 1
    shown: int = 1
    # Whether the gradient reads the first output, and the inputs whose values it does not read.
    keeps_result: bool = False
    unread: slice = slice(0)
    # Whether the last two inputs are running statistics, which the layer updates.
    updates: bool = False


PLAIN = Rules()
NARROW = Rules("narrow", "narrow")
WIDE_ON_GPU = Rules(on_gpu="wide")
LINEAR_IN_INPUT = Rules(unread=slice(1))


def is_tensor(x: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(x, torch.Tensor)


@functools.cache
def bridge() -> Any:
    """Imported only once a tensor shows that PyTorch is."""
    return importlib.import_module("..torch._layers", __package__)


def call(
    work: Layer,
    inputs: Arrays,
    rules: Rules = PLAIN,
    seed: Seed | None = None,
    packs: Packs | None = None,
) -> Arrays:
    if is_tensor(inputs[0]):
        return bridge().call(work, inputs, rules, seed, packs)  # type: ignore[no-any-return]
    return work.run(inputs, (None, *inputs[-2:]) if rules.updates else None, seed, packs)


def call_unary(
    work: Layer, x: Any, inplace: bool, rules: Rules = PLAIN, seed: Seed | None = None
) -> Any:
    if not inplace:
        return call(work, (x,), rules, seed)[0]
    if (is_tensor(x) and x.requires_grad) or is_traced(x):
        # The gradient may read the values that are about to be replaced.
        return x.copy_(call(work, (x.clone(),), rules, seed)[0])
    return work.run((x,), (x,), seed)[0]


def draw(like: Any, seed: int | None) -> Seed:
    """The two numbers that choose what one dropout drops."""
    if seed is not None:
        if not 0 <= seed < 2**64:
            raise ValueError(f"the seed is {seed}, not from 0 to 2^64 - 1")
        return seed, 0
    return bridge().draw(like) if is_tensor(like) else (secrets.randbits(64), 0)


def present(*operands: Any) -> Arrays:
    return tuple([operand for operand in operands if operand is not None])


def frozen(value: Any) -> Any:
    """With tuples for lists, so that it can be hashed."""
    return tuple(map(frozen, value)) if isinstance(value, list) else value


def shape_of(x: Any) -> tuple[int, ...]:
    return as_array(x).shape  # type: ignore[no-any-return]


def is_batched(x: Any, axes: int) -> bool:
    """Whether `x` has a batch before its channels and so many spatial axes."""
    shape = shape_of(x)
    if len(shape) - axes not in (1, 2):
        raise ValueError(f"the input must have {axes + 1} or {axes + 2} axes, not {tuple(shape)}")
    return len(shape) == axes + 2


def with_batch(x: Any) -> Any:
    return as_array(x)[None]


def is_traced(x: Any) -> bool:
    """Whether it is a tensor that may have no values, as in `torch.compile`."""
    return is_tensor(x) and bool(bridge().is_traced())


def movable(indices: Any, data: Any) -> Any:
    """Indices that may be on the host while the data are not. A list is uploaded as needed."""
    if is_traced(indices):
        return indices.to(data.device)
    if not hasattr(indices, "dtype") or 0 in indices.shape or not describe(indices)[1]:
        return indices
    return indices.tolist()
