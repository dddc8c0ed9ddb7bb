"""The layers that only move elements."""

from collections.abc import Sequence
from typing import Any

from ._call import LINEAR_IN_INPUT, Rules, call, layer, shape_of

CONCAT = Rules(unread=slice(None))
WIDE_PAD = LINEAR_IN_INPUT._replace(on_cpu="wide")


def concat(tensors: Sequence[Any], dim: int = 0) -> Any:
    """As `torch.concat`."""
    if len(tensors) == 0:
        raise ValueError("there must be at least one array")
    return call(layer("concat", dim), tuple(tensors), CONCAT)[0]


def pad(input: Any, pad: Sequence[int], mode: str = "constant", value: float | None = None) -> Any:
    """`pad` has the amounts before and after the last axis, then the one before it, and so on."""
    if len(pad) % 2:
        raise ValueError(f"pad has {len(pad)} entries, but each axis needs two")
    if value and mode != "constant":
        raise ValueError(f"a value does not suit the mode {mode}")
    sides = tuple(zip(pad[::2], pad[1::2], strict=True))[::-1]
    work = layer("pad", sides, mode, fill=value or None)
    widens = mode == "replicate" or (mode == "reflect" and len(sides) < 3)
    return call(work, (input,), WIDE_PAD if widens else LINEAR_IN_INPUT)[0]


def channel_shuffle(input: Any, groups: int) -> Any:
    return call(layer("channel_shuffle", groups), (input,), LINEAR_IN_INPUT)[0]


def embedding(
    input: Any,
    weight: Any,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
    *,
    check_indices: bool = True,
) -> Any:
    """The rows of `weight` that `input` names. On a GPU, checking the indices waits for them."""
    if max_norm is not None or scale_grad_by_freq or sparse:
        raise ValueError("max_norm, scale_grad_by_freq and sparse are not supported")
    if padding_idx is not None:
        rows, _ = shape_of(weight)
        if not -rows <= padding_idx < rows:
            raise ValueError(f"padding_idx is {padding_idx}, but there are {rows} rows")
        padding_idx %= rows
    work = layer("embedding", ignore=padding_idx, check_indices=check_indices)
    return call(work, (weight, input))[0]
