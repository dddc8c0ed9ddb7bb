"""`wootz.nn` within PyTorch: autograd, autocast, layouts, generators, and further layers."""

import functools
from typing import Any

import pytest

from layer_table import TABLE, TOLERANCES, check, scattered
from layers import agree, check_training, random, torch
from wootz import nn

F = torch.nn.functional
IMAGE_LAYERS = {
    "conv2d": lambda f, x: f.conv2d(x, torch.ones(6, 4, 3, 3), torch.ones(6)),
    "conv_transpose2d": lambda f, x: f.conv_transpose2d(x, torch.ones(4, 6, 3, 3)),
    "batch_norm": lambda f, x: f.batch_norm(x, None, None, torch.ones(4), training=True),
    "group_norm": lambda f, x: f.group_norm(x, 2),
    "max_pool2d": lambda f, x: f.max_pool2d(x, 2),
    "interpolate": lambda f, x: f.interpolate(x, scale_factor=2.0, mode="bilinear"),
    "pad": lambda f, x: f.pad(x, (1, 1, 1, 1), "reflect"),
    "prelu": lambda f, x: f.prelu(x, torch.ones(4)),
    "gelu": lambda f, x: f.gelu(x),
}
OTHER_LAYERS = {
    "linear": lambda f, x: f.linear(x, torch.ones(3, 6), torch.ones(3)),
    "attention": lambda f, x: f.scaled_dot_product_attention(x, x, x),
    "layer_norm": lambda f, x: f.layer_norm(x, [6], torch.ones(6), torch.ones(6)),
    "softmax": lambda f, x: f.softmax(x, -1),
    "avg_pool3d": lambda f, x: f.avg_pool3d(x, 2),
    "cross_entropy": lambda f, x: f.cross_entropy(x, torch.ones(2, 6, 6, dtype=torch.int64)),
}


@pytest.mark.parametrize("name", ["cnn", "transformer"])
def test_the_example_trains_as_pytorch_does(name: str) -> None:
    check_training(name, "cpu")


@pytest.mark.parametrize("place", [torch.Tensor.contiguous, scattered], ids=["packed", "scattered"])
@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
@pytest.mark.parametrize("name", TABLE)
def test_every_layer_in_every_type(name: str, dtype: Any, place: Any) -> None:
    check(name, dtype, place)


@pytest.mark.parametrize("name", IMAGE_LAYERS)
def test_channels_stay_last(name: str) -> None:
    x = random(2, 6, 6, 4, dtype=torch.float32).permute(0, 3, 1, 2)
    y = IMAGE_LAYERS[name](nn, x)
    torch.testing.assert_close(y, IMAGE_LAYERS[name](F, x))
    for result in (y, *torch.autograd.grad(y, x, torch.ones_like(y))):
        assert result.is_contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("name", IMAGE_LAYERS | OTHER_LAYERS)
def test_autocast_gives_pytorchs_types(name: str, dtype: Any) -> None:
    x, layer = random(2, 4, 6, 6, dtype=dtype), (IMAGE_LAYERS | OTHER_LAYERS)[name]
    with torch.autocast("cpu", torch.bfloat16):
        ours, theirs = layer(nn, x), layer(F, x)
    torch.testing.assert_close(ours, theirs, rtol=2**-6, atol=2**-6)
    assert torch.autograd.grad(ours.sum(), x)[0].dtype == dtype


def test_dropout_follows_the_generator_and_its_gradient_the_mask() -> None:
    x = torch.ones(10_000, requires_grad=True)
    torch.manual_seed(1)
    first, second = nn.dropout(x, 0.75), nn.dropout(x, 0.75)
    torch.manual_seed(1)
    assert torch.equal(first, nn.dropout(x, 0.75))
    assert not torch.equal(first, second)
    assert first.unique().tolist() == [0, 4]
    assert first.mean().item() == pytest.approx(1, abs=0.1)
    assert torch.equal(torch.autograd.grad(first.sum(), x)[0], first)
    assert nn.dropout(x, training=False) is x


def test_attentions_dropout_has_the_gradient_of_its_own_mask() -> None:
    attend = functools.partial(nn.scaled_dot_product_attention, dropout_p=0.5, seed=3)
    inputs = (random(1, 2, 3, 4), random(1, 2, 5, 4), random(1, 2, 5, 2))
    assert not torch.allclose(attend(*inputs), F.scaled_dot_product_attention(*inputs))
    assert torch.autograd.gradcheck(attend, inputs, fast_mode=True)


def test_in_place() -> None:
    def twice(f: Any, x: Any) -> Any:
        y = 2 * x
        f.silu(y, inplace=True)
        return y

    agree(functools.partial(twice, nn), functools.partial(twice, F), random(7))
    x = torch.tensor([-1.0, 2.0])
    assert nn.relu(x, inplace=True) is x
    assert x.tolist() == [0, 2]


def test_running_statistics_may_change_before_the_gradient() -> None:
    def twice(f: Any, x: Any, *running: Any) -> Any:
        return f.batch_norm(f.batch_norm(x, *running, training=True) ** 2, *running, training=True)

    running = torch.zeros(2, 3, dtype=torch.float64)
    agree(functools.partial(twice, nn), functools.partial(twice, F), random(5, 3), *running)


def test_second_gradients_are_refused() -> None:
    x = random(3)
    (slope,) = torch.autograd.grad((nn.gelu(x) ** 2).sum(), x, create_graph=True)
    with pytest.raises(RuntimeError, match="twice"):
        slope.sum().backward()


def test_a_fused_epilogue_has_gradients() -> None:
    def fused(x: Any, w: Any, bias: Any, scale: Any, residual: Any) -> Any:
        return nn.conv1d(x, w, bias, scale=scale, residual=residual, activation=("elu", 0.5))

    def apart(x: Any, w: Any, bias: Any, scale: Any, residual: Any) -> Any:
        return F.elu(F.conv1d(x, w) * scale[:, None] + bias[:, None] + residual, 0.5)

    agree(fused, apart, random(2, 3, 9), random(4, 3, 2), random(4), random(4), random(2, 4, 8))


@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
@pytest.mark.parametrize("targets", [[[1, 1, 2], [3, 0, 0], [2, 2, 2]], [1, 1, 2, 3, 2, 2, 2]])
def test_ctc(reduction: str, targets: Any) -> None:
    def loss(f: Any, x: Any) -> Any:
        lengths = (torch.tensor([6, 5, 4]), torch.tensor([3, 1, 3]))
        return f.ctc_loss(f.log_softmax(x, 2), torch.tensor(targets), *lengths, 0, reduction, True)

    agree(functools.partial(loss, nn), functools.partial(loss, F), random(6, 3, 4))


@pytest.mark.parametrize(
    ("name", "kind", "options"),
    [
        ("lstm", "LSTM", {}),
        ("gru", "GRU", {}),
        ("rnn_tanh", "RNN", {}),
        ("rnn_relu", "RNN", {"nonlinearity": "relu"}),
    ],
)
def test_recurrent_layers(name: str, kind: str, options: Any) -> None:
    torch.manual_seed(0)
    module = getattr(torch.nn, kind)(3, 4, 2, bidirectional=True, **options).double()
    hx = [random(4, 2, 4), 2 * random(4, 2, 4)] if name == "lstm" else random(4, 2, 4)
    arguments = (random(2, 5, 3), hx, list(module.parameters()), True, 2, 0.0, True, True, True)
    agree(getattr(nn, name), getattr(torch, name), *arguments)


@pytest.mark.parametrize("name", ["LSTM", "GRU"])
def test_ragged_sequences_train_as_packed_ones_do(name: str) -> None:
    torch.manual_seed(0)
    module, lengths = getattr(torch.nn, name)(3, 4, 2, bidirectional=True).double(), [2, 5, 3]
    rnn, names = torch.nn.utils.rnn, [key for key, _ in module.named_parameters()]

    def ragged(x: Any, hx: Any, params: Any) -> Any:
        layer = getattr(nn, name.lower())
        return layer(x, hx, params, num_layers=2, bidirectional=True, lengths=lengths)

    def packed(x: Any, hx: Any, params: Any) -> Any:
        inputs = (rnn.pack_padded_sequence(x, lengths, enforce_sorted=False), hx)
        y, last = torch.func.functional_call(module, dict(zip(names, params, strict=True)), inputs)
        return rnn.pad_packed_sequence(y)[0], last

    hx = (random(4, 3, 4), random(4, 3, 4, seed=1)) if name == "LSTM" else random(4, 3, 4)
    agree(ragged, packed, random(5, 3, 3), hx, list(module.parameters()))


def test_an_embedding_is_renormalised_in_place() -> None:
    def look_up(f: Any, table: Any) -> Any:
        return f.embedding(torch.tensor([[2, 0], [2, 2]]), table, max_norm=1.5), table.detach()

    agree(functools.partial(look_up, nn), functools.partial(look_up, F), random(4, 6))
