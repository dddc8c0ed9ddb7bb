"""A layer's data, and the ways in which wootz and PyTorch can do the case.

`wootz.nn` has the names and arguments of `torch.nn.functional`, so one spelling serves both.
"""

import contextlib
import functools
import importlib
import math
from collections.abc import Callable
from typing import Any

from cases import ITEM_SIZES, LayerCase
from spellings import TORCH_TYPES, Array, Spellings

INTEGER_TYPES = {"u8": "uint8", "i8": "int8"}


def shapes(case: LayerCase) -> list[tuple[int, ...]]:
    """Those of the forward pass's inputs, and then that of its output."""
    n, c = case.count("n", 1), case.count("c")
    if case.algorithm == "attention":
        heads, queries, width = case.count("heads", 1), case.count("queries"), case.count("width")
        q = (n, heads, queries, width)
        k = (n, case.count("kv-heads", heads), case.count("keys", queries), width)
        return [q, k, k, q]
    x = (n, c, *(case.spatial("size") if "size" in case.settings else ()))
    if "kernel" not in case.settings:
        parameters = {"softmax": 0, "log-softmax": 0, "rms-norm": 1}.get(case.algorithm, 2)
        return [x, *[(c,)] * parameters, x]
    reach = (case.count("kernel") - 1) * case.count("dilation", 1) + 1
    size = (case.count("size") + 2 * case.count("pad") - reach) // stride(case)[0] + 1
    y = (n, case.count("k", c), *[size] * len(x[2:]))
    w = (y[1], c // case.count("groups", 1), *case.spatial("kernel"))
    return [x, w, y] if case.algorithm == "convolution" else [x, y]


def stride(case: LayerCase) -> tuple[int, ...]:
    return case.spatial("stride", 1 if case.algorithm == "convolution" else case.count("kernel"))


def bytes_moved(case: LayerCase) -> int:
    """Of the large operands that a convolution, a pooling, a norm or a softmax must touch."""
    sizes = [math.prod(shape) for shape in shapes(case)]
    is_backward = case.direction == "backward"
    has_indices = case.algorithm == "max-pool" and (
        is_backward or case.settings.get("indices") == "yes"
    )
    saved = sizes[0] if is_backward and "pool" not in case.algorithm else 0
    return (sum(sizes) + saved) * ITEM_SIZES.get(case.dtype, 1) + has_indices * 8 * sizes[-1]


def make_inputs(case: LayerCase, device: str) -> list[Array]:
    """Tensors of each of the `shapes`, the same in every process. The last is a gradient."""
    torch = importlib.import_module("torch")
    torch.manual_seed(0)

    def make(shape: tuple[int, ...], dtype: str) -> Array:
        stored = (shape[0], *shape[2:], *shape[1:2]) if case.is_channels_last else shape
        element = getattr(torch, (TORCH_TYPES | INTEGER_TYPES)[dtype])
        tensor = torch.empty(stored, dtype=element, device=device)
        # Without VNNI, oneDNN saturates on larger factors.
        tensor = tensor.random_(0, 100) if dtype in INTEGER_TYPES else tensor.uniform_(-1, 1)
        return tensor.movedim(-1, 1) if case.is_channels_last and len(shape) > 1 else tensor

    weights = "i8" if case.dtype in INTEGER_TYPES else case.dtype
    return [make(shape, weights if at else case.dtype) for at, shape in enumerate(shapes(case))]


def forward(library: Any, case: LayerCase) -> Callable[..., Array]:
    """The layer as a function of its inputs."""
    axes, c = case.count("axes", 2), case.count("c")
    window = {"stride": stride(case), "padding": case.spatial("pad")}
    pool = {"kernel_size": case.spatial("kernel"), **window}
    if case.algorithm == "batch-norm":
        return lambda x, *affine: library.batch_norm(x, None, None, *affine, training=True)
    if case.algorithm.endswith("-norm"):
        norm = getattr(library, case.algorithm.replace("-", "_"))
        extent = case.count("groups", 1) if case.algorithm == "group-norm" else (c,)
        return lambda x, *affine: norm(x, extent, *affine, eps=1e-5)
    if case.algorithm == "max-pool" and case.settings.get("indices") == "yes":
        return lambda x: getattr(library, f"max_pool{axes}d")(x, **pool, return_indices=True)[0]
    spellings: dict[str, tuple[str, dict[str, Any]]] = {
        "convolution": (
            f"conv{axes}d",
            {**window, "dilation": case.spatial("dilation", 1), "groups": case.count("groups", 1)},
        ),
        "attention": (
            "scaled_dot_product_attention",
            {
                "is_causal": case.settings.get("causal") == "yes",
                "enable_gqa": "kv-heads" in case.settings,
            },
        ),
        "max-pool": (f"max_pool{axes}d", pool),
        "average-pool": (f"avg_pool{axes}d", pool),
        "softmax": ("softmax", {"dim": 1}),
        "log-softmax": ("log_softmax", {"dim": 1}),
    }
    name, options = spellings[case.algorithm]
    return functools.partial(getattr(library, name), **options)


def in_direction(layer: Callable[..., Array], case: LayerCase, inputs: list[Array]) -> Spellings:
    """A gradient's forward pass runs once, here. Its call returns the first of the gradients."""
    *operands, dy = inputs
    if case.direction == "forward":
        return {"forward": lambda: layer(*operands)}
    places = {"data": [0], "weights": [1]}.get(case.direction, list(range(len(operands))))
    leaves = [one.detach().requires_grad_(at in places) for at, one in enumerate(operands)]
    y, wanted = layer(*leaves), [leaves[at] for at in places]
    grad = importlib.import_module("torch").autograd.grad
    return {"autograd.grad": lambda: grad(y, wanted, dy, retain_graph=True)[0]}


def spell(name: str, case: LayerCase, inputs: list[Array]) -> Spellings:
    """On a GPU, attention by `torch` is its flash kernel where it has one for the type."""
    is_flash = case.algorithm == "attention" and inputs[0].is_cuda and inputs[0].itemsize == 2
    if case.dtype in INTEGER_TYPES:
        return {}
    if name == "wootz":
        return in_direction(forward(importlib.import_module("wootz.nn"), case), case, inputs)
    if name != "torch" and not (name == "cudnn" and is_flash):
        return {}
    attention = importlib.import_module("torch.nn.attention")
    kernel = getattr(attention.SDPBackend, f"{'CUDNN' if name == 'cudnn' else 'FLASH'}_ATTENTION")
    layer = forward(importlib.import_module("torch.nn.functional"), case)

    def chosen(*operands: Array) -> Array:
        with attention.sdpa_kernel(kernel) if is_flash else contextlib.nullcontext():
            return layer(*operands)

    return in_direction(chosen, case, inputs)
