"""Unchanged PyTorch programs, inside `wootz.torch.route`."""

import pytest

import wootz
from layers import outcome, random, torch

nn, F = torch.nn, torch.nn.functional


def routed(program, *inputs, parameters=()):
    """The report, once the results and all gradients have proved to be PyTorch's."""

    def run(*inputs):
        results = torch.utils._pytree.tree_leaves(program(*inputs))
        results = [y for y in results if y is not None]
        loss = sum(y.square().sum() for y in results)
        return results, parameters and torch.autograd.grad(loss, parameters, retain_graph=True)

    with wootz.torch.route() as report:
        ours = outcome(run, inputs, {}, lambda x: x)
    torch.testing.assert_close(ours, outcome(run, inputs, {}, lambda x: x))
    return report


def test_products_in_every_spelling():
    def program(a, b, batch, bias):
        return (
            a @ b, a.matmul(b), torch.mm(a, b), batch.bmm(batch.mT), torch.tensordot(a, b, 1),
            torch.einsum("ij,jk", [a, b]), torch.einsum(a, [0, 1], b, [1, 2]),
            torch.addmm(bias, a, b), torch.addmm(bias, a, b, beta=2, alpha=3),
            torch.baddbmm(bias[:4], batch, batch.mT, beta=0),
        )  # fmt: skip

    report = routed(program, random(3, 4), random(4, 5), random(2, 4, 6), random(5))
    assert (report.taken.total(), report.reasons) == (10, {})


MODULES = {
    "lstm": (lambda: nn.LSTM(8, 6, 2, batch_first=True, bidirectional=True), {"lstm": 1}),
    "gru": (lambda: nn.GRU(8, 6), {"gru": 1}),
    "convolutions": (
        lambda: nn.Sequential(nn.Conv1d(5, 4, 3), nn.BatchNorm1d(4), nn.ReLU(), nn.MaxPool1d(2)),
        {"conv1d": 1, "batch_norm": 1, "relu": 1, "max_pool1d": 1},
    ),
    "encoder": (
        lambda: nn.TransformerEncoderLayer(8, 2, 16, dropout=0, batch_first=True).eval(),
        {"linear": 4, "scaled_dot_product_attention": 1, "layer_norm": 2},
    ),
}


@pytest.mark.parametrize("name", MODULES)
def test_modules(name, device):
    torch.manual_seed(0)
    make, expected = MODULES[name]
    module = make().to(device, torch.float64)
    report = routed(module, random(3, 5, 8).to(device), parameters=list(module.parameters()))
    assert ({name: report.taken[name] for name in expected}, report.reasons) == (expected, {})


def test_multi_head_attention_with_its_weights_and_masks():
    torch.manual_seed(0)
    module = nn.MultiheadAttention(8, 2).double()
    masks = {"attn_mask": torch.eye(5).bool(), "key_padding_mask": torch.eye(3, 5).bool()}
    report = routed(lambda x: module(x, x, x, **masks), random(5, 3, 8))
    assert report.taken == {"linear": 2, "baddbmm": 1, "softmax": 1, "bmm": 1}


def test_what_wootz_refuses_is_left_with_the_reason():
    report = routed(lambda x: F.interpolate(x.exp(), 5, mode="bicubic"), random(1, 2, 3, 3))
    assert (report.taken, report.left["interpolate"], report.left["exp"]) == ({}, 1, 1)
    assert "interpolate: unknown mode 'bicubic'" in str(report)
    packed = nn.utils.rnn.pack_sequence([torch.ones(3, 2), torch.ones(2, 2)])
    with wootz.torch.route() as report:
        nn.LSTM(2, 3)(packed)
        assert torch.vmap(torch.matmul)(torch.ones(2, 3), torch.ones(2, 3)).tolist() == [3, 3]
        assert (torch.eye(2).to_sparse() @ torch.eye(2)).sum() == 2
    assert report.reasons["lstm"] == "the sequences are packed"
    assert (report.left["matmul"], report.taken) == (2, {})


def test_a_mistake_raises_pytorchs_error_and_the_routing_ends():
    with pytest.raises(RuntimeError, match="dtype"), wootz.torch.route() as report:
        torch.ones(2, 2) @ torch.ones(2, 2).double()
    torch.ones(2, 2) @ torch.ones(2, 2)
    assert (report.left["matmul"], report.taken) == (1, {})


def test_autocast_gives_pytorchs_types():
    x = torch.ones(2, 2)
    with torch.autocast("cpu", torch.bfloat16), wootz.torch.route() as report:
        assert {y.dtype for y in (x @ x, F.linear(x, x), x.addmm(x, x))} == {torch.bfloat16}
    assert report.taken.total() == 3
