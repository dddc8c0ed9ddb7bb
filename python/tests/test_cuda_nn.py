"""`wootz.nn` on a GPU, against PyTorch in `float64` on the CPU. Skipped without one."""

import functools
from typing import Any

import numpy as np
import pytest

from layer_table import TABLE, check
from layers import check_training, outcome, random
from wootz import nn

LAYERS = {
    "conv2d": (
        lambda f, x, w: f.conv2d(x.permute(0, 3, 1, 2), w, padding=1),
        [(2, 9, 9, 16), (32, 16, 3, 3)],
    ),
    "attention": (
        lambda f, x: f.scaled_dot_product_attention(*x, is_causal=True),
        [(3, 2, 2, 40, 64)],
    ),
    "layer_norm": (lambda f, x, w: f.layer_norm(x, [96], w), [(50, 96), (96,)]),
    "softmax": (lambda f, x: f.softmax(x, -1), [(50, 96)]),
    "avg_pool2d": (lambda f, x: f.avg_pool2d(x, 2), [(2, 3, 8, 8)]),
}


@pytest.mark.parametrize("name", LAYERS)
def test_values_and_gradients_in_half_precision(torch: Any, name: str) -> None:
    layer, shapes = LAYERS[name]
    inputs = [random(*shape, dtype=torch.float16) for shape in shapes]
    theirs = outcome(functools.partial(layer, torch.nn.functional), inputs, {}, torch.Tensor.double)
    with torch.cuda.stream(torch.cuda.Stream()):
        ours = outcome(functools.partial(layer, nn), inputs, {}, torch.Tensor.cuda)
        for result, expected in zip(ours, theirs, strict=True):
            assert result.dtype == torch.float16
            assert (result.cpu() - expected).abs().max() <= 2**-8 * expected.abs().max()


@pytest.mark.parametrize("name", TABLE)
def test_every_layer(torch: Any, name: str) -> None:
    check(name, torch.float32, torch.Tensor.cuda)


@pytest.mark.usefixtures("torch")
@pytest.mark.parametrize("name", ["cnn", "transformer"])
def test_the_example_trains_as_pytorch_does_on_the_cpu(name: str) -> None:
    check_training(name, "cuda")


def test_dropout_follows_the_gpus_generator(torch: Any) -> None:
    x = torch.ones(10_000, device="cuda")
    torch.manual_seed(1)
    first, second = nn.dropout(x), nn.dropout(x)
    torch.manual_seed(1)
    assert torch.equal(first, nn.dropout(x))
    assert not torch.equal(first, second)
    assert torch.equal(nn.dropout(x, seed=5).cpu(), nn.dropout(x.cpu(), seed=5))


def test_autocast_narrows_products_and_widens_softmax(torch: Any) -> None:
    x = torch.ones(64, 64, device="cuda")
    with torch.autocast("cuda", torch.bfloat16):
        y = nn.linear(x, x)
        z = nn.softmax(y, -1)
    torch.testing.assert_close(y, 64 * x.bfloat16())
    torch.testing.assert_close(z, x / 64)


def test_a_packed_convolution_is_captured_in_a_graph(torch: Any) -> None:
    x = torch.ones(2, 8, 8, 16, device="cuda", dtype=torch.float16).permute(0, 3, 1, 2)
    w = nn.PackedWeight(x.new_ones(16, 16, 3, 3))
    nn.conv2d(x, w)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = nn.conv2d(x, w)
    x.mul_(2)
    graph.replay()
    assert y.is_contiguous(memory_format=torch.channels_last)
    assert (y == 288).all()


def test_cupy_keeps_channels_last(cupy: Any) -> None:
    host = np.random.default_rng(0).standard_normal((2, 5, 6, 3))
    x = cupy.asarray(host).transpose(0, 3, 1, 2)
    y = nn.relu(x)
    assert y.strides == x.strides
    np.testing.assert_array_equal(y.get(), host.transpose(0, 3, 1, 2).clip(0))
