"""One call of each kind of layer, to be checked in any type, layout and place."""

import functools
import types
from collections.abc import Callable
from typing import Any

from layers import outcome, random, torch
from wootz import nn

PYTORCH = types.SimpleNamespace(
    **vars(torch.nn.functional),
    **{name: getattr(torch, name) for name in ("concat", "matmul", "lstm", "gru", "rnn_tanh")},
)
# The greatest error, as a share of a result's greatest element.
TOLERANCES = {
    torch.float16: 2**-8,
    torch.bfloat16: 2**-5,
    torch.float32: 2**-17,
    torch.float64: 2**-44,
}
IMAGE, CHANNELS, ROWS = (2, 6, 7, 9), (6,), (5, 3, 20)
QUERIES, KEYS = (2, 4, 19, 8), (2, 2, 23, 8)


def whole(like: Any, *rows: Any) -> Any:
    return torch.tensor(rows, device=like.device)


def weights(gates: int, *inputs: int) -> list[tuple[int, ...]]:
    """Those of a recurrent layer's sweeps, with 4 hidden units and so many inputs."""
    rows = 4 * gates
    return [shape for n in inputs for shape in ((rows, n), (rows, 4), (rows,), (rows,))]


def classify(f: Any, x: Any) -> Any:
    weight = whole(x, 1, 2, 1, 3).to(x.dtype)
    return f.cross_entropy(x, whole(x, 3, 0, -100, 1, 1), weight, label_smoothing=0.25)


def transcribe(f: Any, x: Any) -> Any:
    return f.ctc_loss(f.log_softmax(x, 2), whole(x, [1, 1], [3, 0]), [6, 4], [2, 1])


def infer(f: Any, x: Any, *affine: Any) -> Any:
    mean, variance = whole(x, [0, 1, -1, 2, 0, 1], [1, 2, 3, 1, 2, 4]).to(x.dtype)
    return f.batch_norm(x, mean, variance, *affine)


# A call on a library and the inputs, and the inputs' shapes.
TABLE: dict[str, tuple[Callable[..., Any], list[tuple[int, ...]]]] = {
    "conv1d": (lambda f, *x: f.conv1d(*x, 2, 1, 2), [(2, 6, 11), (4, 6, 3), (4,)]),
    "conv2d": (lambda f, *x: f.conv2d(*x, (2, 1), 1, 1, 2), [IMAGE, (4, 3, 3, 2), (4,)]),
    "conv3d": (lambda f, *x: f.conv3d(*x), [(1, *IMAGE), (3, 2, 2, 3, 1)]),
    "depthwise": (lambda f, *x: f.conv2d(*x, padding="same", groups=6), [IMAGE, (6, 1, 3, 3)]),
    "transposed": (lambda f, *x: f.conv_transpose2d(*x, 2, 1, 1), [IMAGE, (6, 3, 3, 3), (3,)]),
    "linear": (lambda f, *x: f.linear(*x), [ROWS, (7, 20), (7,)]),
    "matmul": (lambda f, *x: f.matmul(*x), [ROWS, (2, 1, 20, 6)]),
    "causal_attention": (
        lambda f, *x: f.scaled_dot_product_attention(*x, is_causal=True, enable_gqa=True),
        [QUERIES, KEYS, (2, 2, 23, 5)],
    ),
    "biased_attention": (
        lambda f, *x: f.scaled_dot_product_attention(*x),
        [(2, 2, 19, 8), KEYS, (2, 2, 23, 5), (2, 1, 1, 23)],
    ),
    "max_pool": (lambda f, x: f.max_pool2d(x, 3, 2, 1, 1, True, True), [IMAGE]),
    "avg_pool": (lambda f, x: f.avg_pool2d(x, 3, 2, 1, True, False), [IMAGE]),
    "adaptive_max_pool": (lambda f, x: f.adaptive_max_pool3d(x, (4, 3, 2)), [IMAGE]),
    "adaptive_avg_pool": (lambda f, x: f.adaptive_avg_pool2d(x, (3, 4)), [IMAGE]),
    "nearest": (lambda f, x: f.interpolate(x, (11, 4)), [IMAGE]),
    "bilinear": (lambda f, x: f.interpolate(x, (11, 4), mode="bilinear"), [IMAGE]),
    "batch_norm": (lambda f, x, w: f.batch_norm(x, None, None, w, None, True), [IMAGE, CHANNELS]),
    "batch_norm_inference": (infer, [IMAGE, CHANNELS, CHANNELS]),
    "instance_norm": (lambda f, x, w: f.instance_norm(x, weight=w), [IMAGE, CHANNELS]),
    "group_norm": (lambda f, x, *w: f.group_norm(x, 2, *w), [IMAGE, CHANNELS, CHANNELS]),
    "layer_norm": (lambda f, x, *w: f.layer_norm(x, [20], *w), [ROWS, (20,), (20,)]),
    "rms_norm": (lambda f, x, w: f.rms_norm(x, [3, 20], w, 1e-3), [ROWS, (3, 20)]),
    "local_response_norm": (lambda f, x: f.local_response_norm(x, 3, 0.5), [IMAGE]),
    "softmax": (lambda f, x: f.softmax(x, -1), [ROWS]),
    "log_softmax": (lambda f, x: f.log_softmax(x, 1), [IMAGE]),
    "gelu": (lambda f, x: f.gelu(x), [ROWS]),
    "prelu": (lambda f, *x: f.prelu(*x), [IMAGE, CHANNELS]),
    "concat": (lambda f, *x: f.concat(x, 1), [ROWS, (5, 2, 20)]),
    "pad": (lambda f, x: f.pad(x, (2, 1, 0, 3), "reflect"), [IMAGE]),
    "channel_shuffle": (lambda f, x: f.channel_shuffle(x, 2), [IMAGE]),
    "embedding": (lambda f, w: f.embedding(whole(w, [4, 0, 4], [1, 2, 4]), w, 1), [(5, 20)]),
    "cross_entropy": (classify, [(5, 4)]),
    "soft_cross_entropy": (lambda f, *x: f.cross_entropy(*x), [ROWS, ROWS]),
    "ctc_loss": (transcribe, [(6, 2, 4)]),
    "rnn": (
        lambda f, x, h, *w: f.rnn_tanh(x, h, w, True, 1, 0.0, True, False, False),
        [(3, 2, 5), (1, 2, 4), *weights(1, 5)],
    ),
    "gru": (
        lambda f, x, h, *w: f.gru(x, h, w, True, 1, 0.0, True, True, True),
        [(2, 3, 5), (2, 2, 4), *weights(3, 5, 5)],
    ),
    "lstm": (
        lambda f, x, h, c, *w: f.lstm(x, (h, c), w, True, 2, 0.0, True, False, False),
        [(3, 2, 5), (2, 2, 4), (2, 2, 4), *weights(4, 5, 4)],
    ),
}


def scattered(x: Any) -> Any:
    """With its axes in reverse order in memory, and gaps between its elements."""
    room = x.new_full((*reversed(x.shape), 2), torch.nan)
    return room[..., 1].permute(*reversed(range(x.ndim))).copy_(x)


def check(name: str, dtype: Any, place: Callable[[Any], Any]) -> None:
    """Compares values and gradients with those of PyTorch, in `float64` on the CPU."""
    layer, shapes = TABLE[name]
    inputs = [random(*shape, dtype=dtype, seed=at) for at, shape in enumerate(shapes)]
    theirs = outcome(functools.partial(layer, PYTORCH), inputs, {}, torch.Tensor.double)
    ours = outcome(functools.partial(layer, nn), inputs, {}, place)
    for result, expected in zip(ours, theirs, strict=True):
        assert result.dtype == (dtype if expected.is_floating_point() else expected.dtype)
        assert result.shape == expected.shape
        error = (result.cpu() - expected).abs().max()
        assert error <= TOLERANCES[dtype] * expected.abs().max() * result.is_floating_point()
