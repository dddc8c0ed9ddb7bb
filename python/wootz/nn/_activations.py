"""Activations, softmax and dropout."""

from typing import Any

from .._algorithm import as_array
from .._wootz import einsum
from ._call import (
    LINEAR_IN_INPUT,
    NARROW,
    WIDE_ON_GPU,
    Rules,
    call,
    call_unary,
    draw,
    is_tensor,
    layer,
    shape_of,
)

SOFTMAX = Rules(on_gpu="wide", keeps_result=True, unread=slice(1))


def activation(input: Any, name: str, *parameters: float, inplace: bool = False) -> Any:
    """Any activation that an epilogue takes, as in `activation(x, "swish", 1.702)`."""
    return call_unary(layer("activation", name, *parameters), input, inplace)


def relu(input: Any, inplace: bool = False) -> Any:
    return activation(input, "relu", inplace=inplace)


def selu(input: Any, inplace: bool = False) -> Any:
    return activation(input, "selu", inplace=inplace)


def silu(input: Any, inplace: bool = False) -> Any:
    return activation(input, "silu", inplace=inplace)


def mish(input: Any, inplace: bool = False) -> Any:
    return activation(input, "mish", inplace=inplace)


def relu6(input: Any, inplace: bool = False) -> Any:
    return activation(input, "clip", 0.0, 6.0, inplace=inplace)


def leaky_relu(input: Any, negative_slope: float = 0.01, inplace: bool = False) -> Any:
    return activation(input, "leaky_relu", negative_slope, inplace=inplace)


def elu(input: Any, alpha: float = 1.0, inplace: bool = False) -> Any:
    return activation(input, "elu", alpha, inplace=inplace)


def hardsigmoid(input: Any, inplace: bool = False) -> Any:
    return activation(input, "hard_sigmoid", -3.0, 3.0, inplace=inplace)


def hardswish(input: Any, inplace: bool = False) -> Any:
    return activation(input, "hard_swish", -3.0, 3.0, inplace=inplace)


def threshold(input: Any, threshold: float, value: float, inplace: bool = False) -> Any:
    return activation(input, "threshold", threshold, value, inplace=inplace)


def hardshrink(input: Any, lambd: float = 0.5) -> Any:
    return activation(input, "hard_shrink", lambd)


def tanh(input: Any) -> Any:
    return activation(input, "tanh")


def sigmoid(input: Any) -> Any:
    return activation(input, "sigmoid")


def softsign(input: Any) -> Any:
    return activation(input, "softsign")


def logsigmoid(input: Any) -> Any:
    return activation(input, "log_sigmoid")


def tanhshrink(input: Any) -> Any:
    return activation(input, "tanh_shrink")


def celu(input: Any, alpha: float = 1.0, inplace: bool = False) -> Any:
    if alpha == 0:
        raise ValueError("alpha cannot be 0")
    return activation(input, "celu", alpha, inplace=inplace)


def hardtanh(input: Any, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> Any:
    if min_val > max_val:
        raise ValueError(f"min_val is {min_val}, which is above max_val, {max_val}")
    return activation(input, "clip", min_val, max_val, inplace=inplace)


def softshrink(input: Any, lambd: float = 0.5) -> Any:
    if lambd < 0:
        raise ValueError(f"lambd is {lambd}, which is negative")
    return activation(input, "soft_shrink", lambd)


def gelu(input: Any, approximate: str = "none") -> Any:
    if approximate not in ("none", "tanh"):
        raise ValueError(f"unknown approximation {approximate!r}; the choices are none and tanh")
    return activation(input, "gelu" if approximate == "none" else "gelu_tanh")


def softplus(input: Any, beta: float = 1.0, threshold: float = 20.0) -> Any:
    return call(layer("activation", "softplus", beta, threshold), (input,), WIDE_ON_GPU)[0]


def prelu(input: Any, weight: Any) -> Any:
    return call(layer("prelu"), (input, weight), NARROW)[0]


def exponentiate(name: str, x: Any, dim: int | None, dtype: Any) -> Any:
    rank = len(shape_of(x))
    if rank == 0:
        return exponentiate(name, as_array(x)[None], dim, dtype)[0]
    if dim is None:
        dim = 0 if rank in (1, 3) else 1
    if dtype is None:
        return call(layer(name, dim), (x,), SOFTMAX)[0]
    x = x.to(dtype) if is_tensor(x) else einsum("...", x, dtype=dtype)
    return call(layer(name, dim), (x,), SOFTMAX._replace(on_gpu=None))[0]


def softmax(input: Any, dim: int | None = None, _stacklevel: int = 3, dtype: Any = None) -> Any:
    return exponentiate("softmax", input, dim, dtype)


def log_softmax(input: Any, dim: int | None = None, _stacklevel: int = 3, dtype: Any = None) -> Any:
    return exponentiate("log_softmax", input, dim, dtype)


def dropout(
    input: Any,
    p: float = 0.5,
    training: bool = True,
    inplace: bool = False,
    *,
    seed: int | None = None,
) -> Any:
    """Without a `seed`, a tensor draws from PyTorch's generator, and others from the system."""
    if not 0 <= p <= 1:
        raise ValueError(f"the probability of dropout is {p}, not from 0 to 1")
    if not training or p == 0:
        return input
    return call_unary(layer("dropout", p), input, inplace, LINEAR_IN_INPUT, draw(input, seed))
