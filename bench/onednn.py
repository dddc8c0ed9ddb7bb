"""oneDNN's forward convolution as a contender, through the library that `onednn.cpp` builds."""

import ctypes
import importlib

import layer_spellings
from cases import LayerCase
from spellings import Array, Spellings

# The values of `dnnl_data_type_t`, by PyTorch's names.
TYPES = {"float16": 1, "bfloat16": 2, "float32": 3, "int32": 4, "int8": 5, "uint8": 6, "float64": 7}
Axes = ctypes.c_int64 * 6


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("type", ctypes.c_int64),
        ("rank", ctypes.c_int64),
        ("shape", Axes),
        ("strides", Axes),
    )


def describe(tensor: Array) -> Tensor:
    dtype = TYPES[str(tensor.dtype).removeprefix("torch.")]
    shape, strides = Axes(*tensor.shape), Axes(*tensor.stride())
    return Tensor(tensor.data_ptr(), dtype, tensor.ndim, shape, strides)


def version(library: ctypes.CDLL) -> str:
    library.version.restype = ctypes.POINTER(ctypes.c_int)
    return ".".join(map(str, library.version()[:3]))


def spell(library: ctypes.CDLL, case: LayerCase, inputs: list[Array]) -> Spellings:
    """It gets a ready output, and weights in the form that it chooses."""
    if (case.algorithm, case.direction) != ("convolution", "forward"):
        return {}
    torch = importlib.import_module("torch")
    x, w, like_y = inputs
    y = torch.empty_like(like_y, dtype=x.dtype if x.is_floating_point() else torch.int32)
    tensors = map(describe, (x, w.unflatten(0, (case.count("groups", 1), -1)), y))
    window = (layer_spellings.stride(case)[0], case.count("dilation", 1), case.count("pad"))
    library.prepare.restype = ctypes.c_char_p
    kernel = library.prepare(*map(ctypes.byref, tensors), *map(ctypes.c_int64, window))
    # The closure holds `x`, since oneDNN holds only its address.
    return {kernel.decode(): lambda: (library.run(), x, y)[2]} if kernel else {}
