"""wootz inside `torch.compile`, with no break in the graph, and inside CUDA graphs."""

import functools
import subprocess
import sys

import pytest

import wootz
from layer_table import TABLE, scattered
from layers import agree, outcome, random, torch
from wootz import nn


@pytest.fixture(autouse=True)
def forget_earlier_programs():
    torch.compiler.reset()


def block(x, table, w, classes):
    """Layers of most kinds, with PyTorch's own work between them."""
    y = nn.layer_norm(x + nn.embedding(classes, table), [8])
    y = nn.gelu(wootz.einsum("bsc,hcd->bhsd", y, w)) * 2
    y = nn.scaled_dot_product_attention(y, y, y, is_causal=True)
    return nn.cross_entropy(wootz.einsum("bhsd,vd->bvs", y, table), classes)


def operands(batch, length, device):
    floats = [
        random(*shape, dtype=torch.float32) for shape in [(batch, length, 8), (5, 8), (2, 8, 8)]
    ]
    classes = torch.arange(batch * length).reshape(batch, length) % 5
    return [x.detach().to(device).requires_grad_() for x in floats] + [classes.to(device)]


def test_the_default_compiler_gives_the_same_results_and_gradients(device):
    agree(torch.compile(block, fullgraph=True), block, *operands(3, 4, device))


def test_one_program_serves_every_batch_and_length():
    compiled = torch.compile(block, fullgraph=True, backend="aot_eager")
    for batch, length in [(3, 4), (6, 7)]:
        compiled(*operands(batch, length, "cpu"))
    with torch.compiler.set_stance("fail_on_recompile"):
        agree(compiled, block, *operands(9, 11, "cpu"))


def test_a_size_that_an_output_depends_on_is_not_taken_for_granted():
    def shrink(x):
        return nn.adaptive_avg_pool1d(nn.max_pool1d(x, 3, 2), x.shape[2] // 4).flatten(1)

    compiled = torch.compile(shrink, fullgraph=True, dynamic=True, backend="aot_eager")
    for shape in [(8, 2, 8), (3, 2, 9), (5, 3, 20)]:
        agree(compiled, shrink, random(*shape))


@pytest.mark.parametrize("name", TABLE)
def test_every_layer(name):
    layer, shapes = TABLE[name]

    def function(*inputs):
        return layer(nn, *inputs)

    inputs = [random(*shape, seed=seed) for seed, shape in enumerate(shapes)]
    agree(torch.compile(function, fullgraph=True, backend="aot_eager"), function, *inputs)


def broadcast(x):
    return x[:1].expand(x.shape)


@pytest.mark.parametrize("place", [scattered, broadcast])
def test_the_compiler_is_told_each_results_true_strides(place):
    class Comparing(torch.utils._python_dispatch.TorchDispatchMode):
        count = 0

        def __torch_dispatch__(self, function, types, args, kwargs=None):
            results = function(*args, **kwargs or {})
            if function.name() == "wootz::layer":
                with torch._subclasses.FakeTensorMode() as mode:
                    promised = function(args[0], list(map(mode.from_tensor, args[1])))
                for one, other in zip(results, promised, strict=True):
                    assert one.dtype == other.dtype
                    torch._C._dynamo.guards.assert_size_stride(one, (*other.shape,), other.stride())
                self.count += 1
            return results

    with Comparing() as comparing:
        for layer, shapes in TABLE.values():
            outcome(functools.partial(layer, nn), [random(*shape) for shape in shapes], {}, place)
    assert comparing.count >= 2 * len(TABLE)


def test_complex_numbers_and_the_options_of_einsum():
    def function(a, b):
        scaled = wootz.einsum("ij,kj->ik", a, b.conj(), alpha=2j, order="F")
        out = torch.ones(2, 3, dtype=a.dtype)
        wootz.einsum("ij,kj->ik", a.detach(), b.detach(), out=out, beta=3)
        return wootz.tensordot(wootz.matmul(scaled, b), wootz.transpose(a), 1), out

    inputs = [random(rows, 4, dtype=torch.complex128) for rows in (2, 3)]
    agree(torch.compile(function, fullgraph=True, backend="aot_eager"), function, *inputs)


def test_layers_that_change_their_inputs():
    def function(x, mean, variance, table):
        y = nn.relu(nn.batch_norm(x, mean, variance, training=True) * 2, inplace=True)
        return y, nn.embedding(torch.tensor([1]), table, max_norm=0.5)

    others = [random(*shape).detach() for shape in [(3,), (3,), (2, 5)]]
    agree(torch.compile(function, fullgraph=True), function, random(4, 3), *others)


def test_what_cannot_be_traced_breaks_the_graph_and_still_runs():
    packed = nn.PackedWeight(random(4, 4))

    def function(x):
        scores = nn.log_softmax(nn.linear(x, packed), 2)
        lengths = torch.tensor([6, 4]), torch.tensor([2, 1])
        return wootz.sort(x), nn.ctc_loss(scores, torch.tensor([1, 1, 3]), *lengths)

    agree(torch.compile(function, backend="aot_eager"), function, random(6, 2, 4).detach())


def test_dropout_draws_afresh_and_its_gradient_drops_the_same(device):
    compiled = torch.compile(lambda x: nn.dropout(x, 0.5), fullgraph=True, mode="reduce-overhead")
    x, seen = torch.ones(256, device=device, requires_grad=True), set()
    for _ in range(5):
        y = compiled(x)
        assert torch.equal(torch.autograd.grad(y.sum(), x)[0], y)
        seen.add(tuple(y.tolist()))
    assert len(seen) == 5


@pytest.mark.parametrize("order", ["wootz, torch", "torch._dynamo, wootz"])
def test_either_may_be_imported_first(order):
    source = f"""import {order}
f = torch.compile(lambda x: wootz.einsum("i,i", x, x), fullgraph=True, backend="eager")
assert f(torch.ones(3)) == 3"""
    subprocess.run([sys.executable, "-c", source], check=True)


def test_a_training_step_is_captured_in_a_cuda_graph(torch):
    inputs = operands(3, 4, "cuda")

    def step():
        return torch.autograd.grad(block(*inputs), inputs[:3])

    with torch.cuda.stream(torch.cuda.Stream()):
        step()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        gradients = step()
    for _ in range(2):
        inputs[0].detach().mul_(-2)
        graph.replay()
        torch.testing.assert_close(gradients, step(), rtol=0, atol=0)


def test_the_compilers_own_cuda_graphs(torch):
    compiled = torch.compile(block, fullgraph=True, mode="reduce-overhead")
    inputs = operands(3, 4, "cuda")
    for _ in range(5):
        inputs[0].detach().mul_(-2)
        torch.compiler.cudagraph_mark_step_begin()
        agree(compiled, block, *inputs)
    assert not torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]
