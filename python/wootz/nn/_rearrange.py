"""The layers that only move elements."""

import math
from collections.abc import Sequence
from typing import Any

from .._algorithm import as_array
from .._folds import reduce
from .._wootz import einsum
from ._call import LINEAR_IN_INPUT, Rules, bridge, call, is_tensor, is_traced, layer, shape_of

CONCAT = Rules(unread=slice(None))
WIDE_PAD = LINEAR_IN_INPUT._replace(on_cpu="wide")


def concat(tensors: Sequence[Any], dim: int = 0) -> Any:
    """As `torch.concat`, which ignores an array of shape `(0,)` whatever the others' shapes."""
    if len(tensors) == 0:
        raise ValueError("there must be at least one array")
    shape = next((shape for shape in map(shape_of, tensors) if shape != (0,)), (0,))
    if len(shape) > 1 and -len(shape) <= dim < len(shape):
        empty = [0 if axis == dim % len(shape) else extent for axis, extent in enumerate(shape)]
        tensors = [as_array(x).reshape(empty) if shape_of(x) == (0,) else x for x in tensors]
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
    if len(shape := shape_of(weight)) != 2:
        raise ValueError(f"the weight must have 2 axes, not {tuple(shape)}")
    if padding_idx is not None:
        if not -shape[0] <= padding_idx < shape[0]:
            raise ValueError(f"padding_idx is {padding_idx}, but there are {shape[0]} rows")
        padding_idx %= shape[0]
    work = layer("embedding", ignore=padding_idx, check_indices=check_indices)
    if max_norm is not None:
        shrink_rows(weight.detach() if is_tensor(weight) else weight, input, max_norm, norm_type)
    if (scale_grad_by_freq or sparse) and is_tensor(weight):
        weight = bridge().Rows.apply(weight, input, padding_idx, scale_grad_by_freq, sparse)
    return call(work, (weight, input))[0]


def shrink_rows(table: Any, indices: Any, max_norm: float, power: float) -> None:
    """Scales down, in place, those of the named rows whose norm is above `max_norm`."""
    if is_traced(table):
        bridge().torch.embedding_renorm_(table, indices, max_norm, power)
        return
    rows = embedding(indices, table).reshape(-1, shape_of(table)[1])
    if 0 in rows.shape:
        return
    sizes = einsum("...", abs(rows), dtype="float64")
    if power == math.inf:
        norms = reduce(sizes, "max", axis=1)
    else:
        norms = reduce(sizes**power, axis=1) ** (1 / power)
    # The small term is PyTorch's. The power leaves the other rows exactly as they are.
    factors = (max_norm / (norms + 1e-7)) ** (norms > max_norm)
    places = einsum("...", indices, dtype="int64").reshape(-1)
    table[places] = einsum("...", rows * factors[:, None], dtype=rows.dtype)
