"""`wootz.nn` without PyTorch: known traps, the extra keywords, and bad input."""

import subprocess
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from wootz import nn


def ones(*shape: int) -> Any:
    return np.ones(shape, np.float32)


def random(*shape: int) -> Any:
    return np.random.default_rng(shape).standard_normal(shape)


def test_pytorch_is_not_imported() -> None:
    program = "import sys, wootz; wootz.nn.dropout([1.0]); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_groups_keep_their_channels_apart() -> None:
    x = np.float32([0, 0, 0, 1]).reshape(1, 4, 1, 1)
    assert nn.conv2d(x, ones(16, 2, 1, 1), groups=2).ravel().tolist() == [0] * 8 + [1] * 8


def test_dilated_depthwise_convolution() -> None:
    y = nn.conv2d(ones(1, 4, 5, 5), ones(4, 1, 3, 3) / 9, ones(4), padding=2, dilation=2, groups=4)
    taps = [2, 2, 3, 2, 2]
    assert_allclose(y, np.broadcast_to(1 + np.outer(taps, taps) / 9, (1, 4, 5, 5)), rtol=1e-6)


def test_the_shape_of_a_transposed_convolution() -> None:
    y = nn.conv_transpose2d(
        ones(1, 1, 50, 50), ones(1, 3, 3, 5), None, (2, 1), (4, 2), dilation=(3, 1)
    )
    assert y.shape == (1, 3, 97, 50)


def test_a_data_gradient_reaches_the_last_elements() -> None:
    dx = nn.conv_transpose3d(ones(8, 32, 1, 18, 18), ones(32, 32, 1, 1, 1))
    assert_array_equal(dx, 32 * ones(8, 32, 1, 18, 18), strict=True)


def test_a_window_past_the_padding_has_fewer_terms() -> None:
    y = nn.avg_pool1d(np.arange(1.0, 10)[None], 7, 3, 3, ceil_mode=True)
    assert_allclose(y, [[10 / 7, 4, 39 / 7, 4]])


def test_nan_wins_a_max_pool() -> None:
    assert np.isnan(nn.max_pool1d(np.float32([[np.nan, np.nan], [0, np.nan]]), 2)).all()


def test_padding_with_zeros_is_not_a_pools_padding() -> None:
    assert nn.max_pool2d(nn.pad(-ones(1, 4, 4), [1] * 4), 3).tolist() == [[[0, 0], [0, 0]]]


def test_a_query_that_sees_no_key_gives_zeros() -> None:
    q, k, v = random(3, 1, 1, 8, 8).astype(np.float32)
    mask = np.zeros((8, 8), bool)
    mask[:4, :4] = True
    y = nn.scaled_dot_product_attention(q, k, v, mask)[0, 0]
    weights = np.exp(q[0, 0, :4] @ k[0, 0, :4].T / 8**0.5)
    assert_allclose(y[:4], weights / weights.sum(1, keepdims=True) @ v[0, 0, :4], atol=1e-5)
    assert not y[4:].any()


def test_a_causal_offset_lets_one_query_see_a_whole_cache() -> None:
    q, (k, v) = random(2, 1, 4), random(2, 2, 9, 4)
    y = nn.scaled_dot_product_attention(q, k, v, is_causal=True, causal_offset=8)
    assert_allclose(y, nn.scaled_dot_product_attention(q, k, v))


def test_layer_norm_far_from_zero() -> None:
    y = nn.layer_norm(np.float32([40000, 40001, 40002, 40003]), [4], ones(4), 0 * ones(4))
    assert_allclose(y, [-1.34164, -0.44721, 0.44721, 1.34164], atol=1e-5)


def test_one_value_for_each_channel_leaves_the_running_statistics_alone() -> None:
    running = ones(2, 3)
    with pytest.raises(ValueError, match="more than one value"):
        nn.batch_norm(ones(1, 3, 1, 1), running[0], running[1], training=True)
    assert (running == 1).all()


def test_softmax_of_a_long_masked_row() -> None:
    x = np.full(32768, -np.inf, np.float32)
    x[-2:] = 0
    assert nn.softmax(x, 0).tolist() == [0] * 32766 + [0.5, 0.5]


def test_bytes_are_summed_without_saturation() -> None:
    y = nn.linear(np.uint8([[255, 255]]), np.int8([[127, 127]]))
    assert_array_equal(y, np.int32([[64770]]), strict=True)


def test_a_reversed_sequence_starts_at_its_own_end() -> None:
    x, h, lengths = random(7, 3, 9), np.zeros((2, 3, 5)), [7, 4, 2]
    params = [random(15, 9), random(15, 5), random(15), -random(15)]
    y, last = nn.gru(x, h[:1], params, lengths=lengths, reverse=True)
    assert_allclose(y, nn.gru(x, h, params * 2, bidirectional=True, lengths=lengths)[0][..., 5:])
    for at, length in enumerate(lengths):
        alone, _ = nn.gru(x[length - 1 :: -1, at : at + 1], h[:1, :1], params)
        assert_allclose(y[:length, at], alone[::-1, 0])
        assert_allclose(last[0, at], alone[-1, 0])
        assert not y[length:, at].any()


def test_a_quantised_convolution() -> None:
    x = nn.quantize(random(2, 3, 9), 0.05, 128, dtype="uint8")
    scales = np.float32([0.03125, 0.0625])
    w = nn.quantize(random(2, 3, 4), scales)
    assert (x.dtype, w.dtype) == (np.uint8, np.int8)
    assert_allclose(nn.dequantize(x, 0.05, 128), random(2, 3, 9), atol=0.0251)
    exact = nn.conv1d(x - 128.0, w.astype(float), padding=1)
    assert_array_equal(nn.conv1d(x, w, padding=1, zero_points=(128, 0)), exact)
    y = nn.conv1d(x, w, padding=1, zero_points=(128, 0), scale=scales, quantize=(2.0, 3))
    expected = (np.rint(exact * scales[:, None] / 2) + 3).clip(-128, 127).astype(np.int8)
    assert_array_equal(y, expected, strict=True)


@pytest.mark.parametrize(
    ("name", "shape"), [("conv1d", (4, 4, 2)), ("conv_transpose1d", (4, 4, 2)), ("linear", (5, 6))]
)
def test_a_packed_weight_serves_inputs_of_several_shapes(name: str, shape: tuple[int, ...]) -> None:
    layer, w = getattr(nn, name), random(*shape)
    packed = nn.PackedWeight(w)
    for batch in (1, 3, 1):
        x = random(batch, 4, 6)
        assert_allclose(layer(x, packed, activation="relu"), layer(x, w).clip(0))


@pytest.mark.parametrize("side", [5, 50])
def test_channels_stay_last(side: int) -> None:
    x = random(2, side, side, 3).transpose(0, 3, 1, 2)
    y = nn.relu(x)
    assert y.strides == x.strides
    assert_array_equal(y, x.clip(0))


def test_jax_arrays() -> None:
    jnp = pytest.importorskip("jax.numpy")
    x = random(2, 3, 4, 4).astype(np.float32)
    layers: list[Callable[[Any], Any]] = [
        lambda x: nn.conv2d(x, x)[0],
        lambda x: nn.max_pool2d(x, 2, return_indices=True)[1],
        lambda x: nn.scaled_dot_product_attention(x, x[0], x[0]),
    ]
    for layer in layers:
        y = layer(jnp.asarray(x))
        assert isinstance(y, jnp.ndarray)
        assert_allclose(y, layer(x), atol=1e-5)


IMAGE = ones(1, 2, 4, 4)
BAD_CALLS: list[tuple[type[Exception], str, Callable[[], Any]]] = [
    (ValueError, "does not suit", lambda: nn.conv2d(IMAGE, ones(1, 3, 1, 1))),
    (ValueError, "3 or 4 axes", lambda: nn.conv2d(ones(4), IMAGE)),
    (ValueError, "stride 0", lambda: nn.conv2d(IMAGE, IMAGE, stride=0)),
    (ValueError, "stride of 1", lambda: nn.conv2d(IMAGE, IMAGE, None, 2, "same")),
    (ValueError, "too large", lambda: nn.conv2d(IMAGE, IMAGE, padding=2**70)),
    (TypeError, "cannot take", lambda: nn.conv2d(IMAGE, IMAGE.astype(float))),
    (TypeError, "unknown keyword", lambda: nn.conv2d(IMAGE, IMAGE, strides=1)),  # type: ignore[call-arg]
    (ValueError, "unknown activation", lambda: nn.conv2d(IMAGE, IMAGE, activation="rlu")),
    (ValueError, "parameters", lambda: nn.activation(IMAGE, "elu")),
    (ValueError, "out of bounds", lambda: nn.quantize(IMAGE, 1.0, 300)),
    (ValueError, "does not end in", lambda: nn.layer_norm(IMAGE, [3])),
    (ValueError, "running_var", lambda: nn.batch_norm(IMAGE, None, None)),
    (ValueError, "probability", lambda: nn.dropout(IMAGE, 1.5)),
    (ValueError, "bicubic", lambda: nn.interpolate(IMAGE, 2, mode="bicubic")),
    (ValueError, "7", lambda: nn.embedding([7], ones(2, 2), max_norm=1.0)),
    (ValueError, "2 axes", lambda: nn.embedding([0], ones(2), padding_idx=0)),
    (ValueError, "7", lambda: nn.embedding([7], ones(2, 2))),
    (ValueError, "7", lambda: nn.cross_entropy(ones(1, 2), [7])),
    (ValueError, "unknown reduction", lambda: nn.nll_loss(ones(1, 2), [0], reduction="avg")),
    (MemoryError, "allocate", lambda: nn.pad(IMAGE, [0, 2**50])),
]


@pytest.mark.parametrize(("kind", "cause", "attempt"), BAD_CALLS)
def test_bad_input_is_refused(
    kind: type[Exception], cause: str, attempt: Callable[[], Any]
) -> None:
    with pytest.raises(kind, match=cause):
        attempt()
