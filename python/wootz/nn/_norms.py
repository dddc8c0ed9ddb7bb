"""Normalisations."""

from typing import Any

import numpy as np

from .._algorithm import Arrays, as_array, numpy_type
from ._activations import activation
from ._call import PLAIN, WIDE_ON_GPU, Rules, Sizes, call, layer, present, shape_of

UPDATING = Rules(unread=slice(-2, None), updates=True)


def normalise(
    name: str, arguments: Arrays, inputs: Arrays, weight: Any, bias: Any, rules: Rules
) -> Any:
    work = layer(name, *arguments, scale=weight is not None, bias=bias is not None)
    return call(work, inputs + present(weight, bias), rules)[0]


def last_axes(x: Any, normalized_shape: Sizes) -> int:
    shape = shape_of(x)
    last = (normalized_shape,) if isinstance(normalized_shape, int) else tuple(normalized_shape)
    if not last or shape[-len(last) :] != last:
        raise ValueError(f"the input's shape {tuple(shape)} does not end in {last}")
    return len(last)


def layer_norm(
    input: Any, normalized_shape: Sizes, weight: Any = None, bias: Any = None, eps: float = 1e-5
) -> Any:
    arguments = (last_axes(input, normalized_shape), eps)
    return normalise("layer_norm", arguments, (input,), weight, bias, WIDE_ON_GPU)


def rms_norm(
    input: Any, normalized_shape: Sizes, weight: Any = None, eps: float | None = None
) -> Any:
    if eps is None:
        eps = float(np.finfo(np.promote_types(numpy_type(as_array(input).dtype), "f4")).eps)
    arguments = (last_axes(input, normalized_shape), eps)
    return normalise("rms_norm", arguments, (input,), weight, None, WIDE_ON_GPU)


def group_norm(
    input: Any, num_groups: int, weight: Any = None, bias: Any = None, eps: float = 1e-5
) -> Any:
    return normalise("group_norm", (num_groups, eps), (input,), weight, bias, WIDE_ON_GPU)


def with_statistics(
    name: str,
    x: Any,
    running: Arrays,
    weight: Any,
    bias: Any,
    measures: bool,
    momentum: float,
    eps: float,
) -> Any:
    """By the statistics of `x` if it `measures` them, and else by the running ones."""
    running = present(*running)
    if len(running) != 2 and (running or not measures):
        raise ValueError("this call needs both running_mean and running_var")
    if (shape := shape_of(x)) == (0,):
        return activation(x, "identity")
    if not measures:
        return normalise("batch_norm_inference", (eps,), (x, *running), weight, bias, PLAIN)
    if not running or 0 in shape:
        return normalise(name, (eps,), (x,), weight, bias, PLAIN)
    work = layer(
        name, eps, scale=weight is not None, bias=bias is not None, momentum=float(momentum)
    )
    return call(work, (x, *present(weight, bias), *running), UPDATING)[0]


def batch_norm(
    input: Any,
    running_mean: Any,
    running_var: Any,
    weight: Any = None,
    bias: Any = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Any:
    """In training, it updates any running statistics in place."""
    running = (running_mean, running_var)
    return with_statistics("batch_norm", input, running, weight, bias, training, momentum, eps)


def instance_norm(
    input: Any,
    running_mean: Any = None,
    running_var: Any = None,
    weight: Any = None,
    bias: Any = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Any:
    running = (running_mean, running_var)
    return with_statistics(
        "instance_norm", input, running, weight, bias, use_input_stats, momentum, eps
    )


def local_response_norm(
    input: Any,
    size: int,
    alpha: float = 1e-4,
    beta: float = 0.75,
    k: float = 1.0,
    *,
    within_channels: bool = False,
) -> Any:
    """With `within_channels`, the windows run over the spatial axes."""
    work = layer("local_response_norm", size, alpha, beta, k, within_channels=within_channels)
    return call(work, (input,))[0]
