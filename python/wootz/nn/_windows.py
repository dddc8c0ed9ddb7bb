"""Pooling and resampling."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._wootz import Layer
from ._activations import activation
from ._call import Rules, Sizes, call, frozen, is_batched, layer, shape_of, with_batch

OutputSize = int | Sequence[int | None] | None

# By whether the indices are shown, and whether the CPU's autocast widens the input.
POOLS = [[Rules(cast, shown=shown, unread=slice(1)) for cast in (None, "wide")] for shown in (1, 2)]
RESAMPLE = Rules(on_gpu="wide", unread=slice(1))
LINEAR_MODES = ("linear", "bilinear", "trilinear")


def pool(axes: int, work: Layer, x: Any, indices: bool = False, widens: bool = True) -> Any:
    rules = POOLS[bool(indices)][widens and axes == 3]
    work = work.for_gradient() if indices else work
    if is_batched(x, axes):
        outputs = call(work, (x,), rules)
    else:
        outputs = tuple(output[0] for output in call(work, (with_batch(x),), rules))
    return outputs if indices else outputs[0]


def sliding(name: str, size: Sizes, stride: Sizes | None, padding: Sizes, **options: Any) -> Layer:
    return layer(name, frozen(size), stride=frozen(stride), padding=frozen(padding), **options)


def average(
    axes: int, x: Any, window: tuple[Any, Any, Any], ceil: bool, padded: bool, divisor: int | None
) -> Any:
    if divisor is not None and divisor < 0:
        return activation(average(axes, x, window, ceil, padded, -divisor), "linear", -1.0, 0.0)
    work = sliding("average_pool", *window, ceil=ceil, count_padding=padded, divisor=divisor)
    return pool(axes, work, x)


def adaptive(name: str, axes: int, x: Any, size: OutputSize) -> Layer:
    """A size of None is the input's."""
    sizes = tuple(size) if isinstance(size, Sequence) else (size,) * axes
    if len(sizes) != axes:
        raise ValueError(f"output_size must have {axes} entries, not {len(sizes)}")
    kept = zip(sizes, shape_of(x)[-axes:], strict=False)
    return layer(name, tuple([extent if size is None else size for size, extent in kept]))


def max_pool1d(
    input: Any,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    options = {"dilation": frozen(dilation), "ceil": ceil_mode}
    work = sliding("max_pool", kernel_size, stride, padding, **options)
    return pool(1, work, input, return_indices, not return_indices)


def max_pool2d(
    input: Any,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    options = {"dilation": frozen(dilation), "ceil": ceil_mode}
    work = sliding("max_pool", kernel_size, stride, padding, **options)
    return pool(2, work, input, return_indices, not return_indices)


def max_pool3d(
    input: Any,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    options = {"dilation": frozen(dilation), "ceil": ceil_mode}
    work = sliding("max_pool", kernel_size, stride, padding, **options)
    return pool(3, work, input, return_indices, not return_indices)


def avg_pool1d(
    input: Any,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Any:
    return average(1, input, (kernel_size, stride, padding), ceil_mode, count_include_pad, None)


def avg_pool2d(
    input: Any,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Any:
    window = (kernel_size, stride, padding)
    return average(2, input, window, ceil_mode, count_include_pad, divisor_override)


def avg_pool3d(
    input: Any,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Any:
    window = (kernel_size, stride, padding)
    return average(3, input, window, ceil_mode, count_include_pad, divisor_override)


def adaptive_max_pool1d(input: Any, output_size: OutputSize, return_indices: bool = False) -> Any:
    return pool(1, adaptive("adaptive_max_pool", 1, input, output_size), input, return_indices)


def adaptive_avg_pool1d(input: Any, output_size: OutputSize) -> Any:
    return pool(1, adaptive("adaptive_average_pool", 1, input, output_size), input)


def adaptive_max_pool2d(input: Any, output_size: OutputSize, return_indices: bool = False) -> Any:
    return pool(2, adaptive("adaptive_max_pool", 2, input, output_size), input, return_indices)


def adaptive_avg_pool2d(input: Any, output_size: OutputSize) -> Any:
    return pool(2, adaptive("adaptive_average_pool", 2, input, output_size), input)


def adaptive_max_pool3d(input: Any, output_size: OutputSize, return_indices: bool = False) -> Any:
    return pool(3, adaptive("adaptive_max_pool", 3, input, output_size), input, return_indices)


def adaptive_avg_pool3d(input: Any, output_size: OutputSize) -> Any:
    return pool(3, adaptive("adaptive_average_pool", 3, input, output_size), input)


def for_each_axis(name: str, value: Any, axes: int) -> tuple[Any, ...]:
    entries = tuple(value) if isinstance(value, Sequence | np.ndarray) else (value,) * axes
    if len(entries) != axes:
        raise ValueError(f"{name} has {len(entries)} entries, for {axes} spatial axes")
    return entries


def interpolate(
    input: Any,
    size: Sizes | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Any:
    """As PyTorch's, but for the mode "bicubic" and for `antialias`."""
    extents, factors = shape_of(input)[2:], None
    if antialias:
        raise ValueError("antialias is not supported")
    if (size is None) == (scale_factor is None):
        raise ValueError("give either size or scale_factor")
    if scale_factor is None:
        sizes = for_each_axis("size", size, len(extents))
    else:
        factors = for_each_axis("scale_factor", scale_factor, len(extents))
        if not all(0 < factor < math.inf for factor in factors):
            raise ValueError(f"scale_factor is {scale_factor}, not positive and finite")
        sizes = tuple([math.floor(n * factor) for n, factor in zip(extents, factors, strict=True)])
    if mode in LINEAR_MODES:
        if LINEAR_MODES.index(mode) + 1 != len(extents):
            raise ValueError(f"the mode {mode} does not suit {len(extents)} spatial axes")
        mode = "corners" if align_corners else "linear"
    elif mode not in ("nearest", "nearest-exact", "area"):
        choices = ", ".join(("nearest", "nearest-exact", "area", *LINEAR_MODES))
        raise ValueError(f"unknown mode {mode!r}; the choices are {choices}")
    elif align_corners is not None:
        raise ValueError(f"align_corners does not suit the mode {mode}")
    if mode == "area":
        return pool(len(extents), layer("adaptive_average_pool", sizes), input)
    work = layer("resample", sizes, mode, scale_factors=None if recompute_scale_factor else factors)
    return call(work, (input,), RESAMPLE)[0]
