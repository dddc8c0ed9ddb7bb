"""Convolutions and matrix products with their epilogues, and quantisation."""

import numbers
from collections.abc import Sequence
from typing import Any, TypedDict, Unpack

import numpy as np

from .._algorithm import as_array, numpy_type
from .._dtypes import unambiguous
from .._wootz import Packs
from ._call import NARROW, Sizes, call, frozen, is_batched, is_tensor, layer, shape_of, with_batch

Padding = int | Sequence[int | tuple[int, int]]


class Epilogue(TypedDict, total=False):
    """The keywords of a product, which is `activation(scale * sum + bias + residual)`."""

    scale: Any
    residual: Any
    activation: str | tuple[Any, ...] | None
    zero_points: tuple[Any, Any] | None
    quantize: tuple[Any, Any] | None
    dtype: Any
    precision: str | None


class PackedWeight:
    """A constant weight, to be given in its place. It must not change afterwards.

    The first call with each shape of input copies it into the order that the kernel likes.
    """

    def __init__(self, weight: Any) -> None:
        self._weight = weight.detach() if is_tensor(weight) else as_array(weight)
        self._packs = Packs()


def typed(value: Any, dtype: Any) -> Any:
    """A Python number in this type. Anything else keeps its own."""
    if type(value) not in (int, float):
        return value
    dtype = numpy_type(dtype)
    if dtype.kind in "iu" and not isinstance(value, numbers.Integral):
        raise TypeError(f"a zero point is an integer, not {value}")
    try:
        return dtype.type(value)
    except OverflowError as error:
        raise ValueError(str(error)) from error


def real(value: Any, x: Any) -> Any:
    return typed(value, np.promote_types(numpy_type(as_array(x).dtype), np.float32))


def product(name: str, x: Any, w: Any, bias: Any, extras: Epilogue, **options: Any) -> Any:
    w, packs = (w._weight, w._packs) if type(w) is PackedWeight else (w, None)
    if not extras:
        inputs = (x, w) if bias is None else (x, w, bias)
        return call(layer(name, bias=bias is not None, **options), inputs, NARROW, None, packs)[0]
    if unknown := extras.keys() - Epilogue.__annotations__.keys():
        raise TypeError(f"unknown keyword {min(unknown)!r}")
    operands: dict[str, Any] = {}
    if (zeros := extras.get("zero_points")) is not None:
        pairs = zip(zeros, (x, w), strict=True)
        operands["zero_points"] = [typed(zero, as_array(of).dtype) for zero, of in pairs]
    terms = {"scale": extras.get("scale"), "bias": bias, "residual": extras.get("residual")}
    operands |= {key: [real(term, x)] for key, term in terms.items() if term is not None}
    if (output := extras.get("quantize")) is not None:
        scale, zero = output
        operands["quantized_output"] = [real(scale, x), typed(zero, extras.get("dtype") or "int8")]
    unambiguous(extras.get("dtype"))
    options |= {key: frozen(extras.get(key)) for key in ("activation", "dtype", "precision")}
    work = layer(name, **dict.fromkeys(operands, True), **options)
    others = [operand for group in operands.values() for operand in group]
    return call(work, (x, w, *others), NARROW, None, packs)[0]


def linear(input: Any, weight: Any, bias: Any = None, **epilogue: Unpack[Epilogue]) -> Any:
    """`input @ weight.T + bias`"""
    if type(weight) is not PackedWeight and len(shape_of(weight)) == 1:
        return product("linear", input, with_batch(weight), bias, epilogue)[..., 0]
    return product("linear", input, weight, bias, epilogue)


def matmul(input: Any, other: Any, bias: Any = None, **epilogue: Unpack[Epilogue]) -> Any:
    """`input @ other + bias`, for matrices with any leading axes."""
    return product("matmul", input, other, bias, epilogue)


def named_padding(name: str, w: Any, stride: Any, dilation: Any) -> Any:
    if name == "valid":
        return 0
    if name != "same":
        raise ValueError(f"unknown padding {name!r}; the choices are valid and same")
    if np.any(np.not_equal(stride, 1)):
        raise ValueError("padding='same' needs a stride of 1")
    taps = shape_of(w._weight if type(w) is PackedWeight else w)[2:]
    reaches = np.multiply(np.subtract(taps, 1), dilation).tolist()
    return tuple((reach // 2, reach - reach // 2) for reach in reaches)


def convolve(
    axes: int,
    operands: tuple[Any, Any, Any, Epilogue],
    stride: Sizes,
    padding: Padding | str,
    dilation: Sizes,
    groups: int,
    output_padding: Sizes | None = None,
) -> Any:
    x, w, bias, extras = operands
    if not is_batched(x, axes):
        batch = (with_batch(x), w, bias, extras)
        return convolve(axes, batch, stride, padding, dilation, groups, output_padding)[0]
    if isinstance(padding, str) and output_padding is None:
        padding = named_padding(padding, w, stride, dilation)
    return product(
        "convolution" if output_padding is None else "transposed_convolution",
        *operands,
        stride=frozen(stride),
        padding=frozen(padding),
        dilation=frozen(dilation),
        groups=groups,
        output_padding=frozen(output_padding),
    )


def conv1d(
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Sizes = 1,
    padding: Padding | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    **epilogue: Unpack[Epilogue],
) -> Any:
    """As PyTorch's. An axis's padding may also be a pair, for before and after."""
    return convolve(1, (input, weight, bias, epilogue), stride, padding, dilation, groups)


def conv2d(
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Sizes = 1,
    padding: Padding | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    **epilogue: Unpack[Epilogue],
) -> Any:
    """As PyTorch's. An axis's padding may also be a pair, for before and after."""
    return convolve(2, (input, weight, bias, epilogue), stride, padding, dilation, groups)


def conv3d(
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Sizes = 1,
    padding: Padding | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    **epilogue: Unpack[Epilogue],
) -> Any:
    """As PyTorch's. An axis's padding may also be a pair, for before and after."""
    return convolve(3, (input, weight, bias, epilogue), stride, padding, dilation, groups)


def conv_transpose1d(
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Sizes = 1,
    padding: Padding = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
    **epilogue: Unpack[Epilogue],
) -> Any:
    operands = (input, weight, bias, epilogue)
    return convolve(1, operands, stride, padding, dilation, groups, output_padding or 0)


def conv_transpose2d(
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Sizes = 1,
    padding: Padding = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
    **epilogue: Unpack[Epilogue],
) -> Any:
    operands = (input, weight, bias, epilogue)
    return convolve(2, operands, stride, padding, dilation, groups, output_padding or 0)


def conv_transpose3d(
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Sizes = 1,
    padding: Padding = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
    **epilogue: Unpack[Epilogue],
) -> Any:
    operands = (input, weight, bias, epilogue)
    return convolve(3, operands, stride, padding, dilation, groups, output_padding or 0)


def quantize(
    input: Any, scale: Any, zero_point: Any = 0, *, axis: int = 0, dtype: Any = "int8"
) -> Any:
    """`round(input / scale) + zero_point`, saturating, with ties to even.

    Each parameter is one number, or one for each index along `axis`. The result has the type of
    `zero_point`, or `dtype` if that is a Python number.
    """
    zero = typed(zero_point, unambiguous(dtype))
    return call(layer("quantize", axis), (input, real(scale, input), zero))[0]


def dequantize(input: Any, scale: Any, zero_point: Any = 0, *, axis: int = 0) -> Any:
    """`(input - zero_point) * scale`, in the type of `scale`. A Python number is a `float32`."""
    inputs = (input, typed(scale, "float32"), typed(zero_point, as_array(input).dtype))
    return call(layer("dequantize", axis), inputs)[0]
