"""`wootz.Graph`, against NumPy and against the same calls made at once."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import wootz
from wootz import nn
from wootz.graph import Port

ROOT = Path(__file__).parents[2]


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def traced(function, *arrays):
    """The graph of a function, and its inputs by name."""
    graph, inputs = wootz.Graph(), {f"x{at}": x for at, x in enumerate(arrays)}
    results = function(*(graph.input(name, x.shape, x.dtype) for name, x in inputs.items()))
    for at, result in enumerate(results if isinstance(results, tuple) else [results]):
        graph.output(f"y{at}", result)
    return graph, inputs


M, IMAGE, HEADS = normal(6, 8), normal(2, 4, 7, 7), normal(2, 3, 5, 8)
WHOLE = np.int32([[3, -1, 4], [1, -5, 9]])
BYTES = np.int8([[100, -7, 127], [101, 90, 3]])
FUNCTIONS = {
    "arithmetic": (lambda x: (1 - x) * x / (abs(x) + 2) ** 2 - -x, M),
    "an array on the left": (lambda x: M[0] + M.T @ x, M),
    "comparisons": (lambda x: ((x < 0) | (x >= 1), (x == x) ^ (x > 0)), M),
    "bits": (lambda x: (x & 6) + (x ^ 1), WHOLE),
    "a cast": (lambda x: x.astype(np.float64) * 0.1, WHOLE),
    "views": (lambda x: x.transpose(2, 0, 3, 1)[1:, ..., ::-2].reshape(4, -1).T[None, -1], IMAGE),
    "nothing": (lambda x: x[3:3] + 1, M),
    "reductions": (lambda x: (x.sum(0), x.mean((0, 2), keepdims=True), x.max(), x.min(-1)), IMAGE),
    "narrow reductions": (lambda x: (x.sum(), x.prod(0), x.mean(1), (x + x).sum(), x.max()), BYTES),
    "counts": (lambda x: ((x > 0).sum(), (x > 0).mean(0), x.astype("uint8").sum(1)), BYTES),
    "a vector product": (lambda x: x @ x[0], M),
    "einsum": (lambda x: wootz.einsum("ij,kj,kl->li", x, x, M), M),
    "convolution": (lambda x: nn.relu(nn.conv2d(x, normal(6, 2, 3, 3), groups=2)), IMAGE),
    "pooling": (lambda x: nn.adaptive_avg_pool2d(nn.max_pool2d(x, 3, 2, 1), 1), IMAGE),
    "norms": (lambda x: nn.layer_norm(x, [8], M[0], M[1]) + nn.rms_norm(x, [8]), M),
    "batch norm": (lambda x: nn.batch_norm(x, M[0, :4], abs(M[1, :4])), IMAGE),
    "attention": (lambda x: nn.scaled_dot_product_attention(x, x, x, is_causal=True), HEADS),
    "linear": (lambda x: nn.log_softmax(nn.gelu(nn.linear(x, M, M[:, 0])), -1), M),
    "embedding": (lambda x: nn.embedding(abs(x) & 3, M), WHOLE.astype(np.int64)),
    "joining": (lambda x: nn.pad(nn.concat([x, x * 2], 1), (1, 2), "reflect"), M),
    "scan": (lambda x: wootz.scan(x), WHOLE),
    "sorting": (lambda x: (wootz.sort(x), wootz.argsort(x), *wootz.topk(x, 2)), M),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_graph_computes_what_the_calls_do_at_once(name, device, tmp_path):
    function, x = FUNCTIONS[name]
    expected = function(x)
    expected = expected if isinstance(expected, tuple) else (expected,)
    graph, inputs = traced(function, x)
    graph.save(tmp_path / "graph.json")
    for plan in [
        graph.compile(device),
        graph.compile(device, knobs={"wootz.fuse": 0}),
        wootz.Graph.load(tmp_path / "graph.json").compile(device),
    ]:
        for actual, wanted in zip(plan.run(inputs).values(), expected, strict=True):
            np.testing.assert_allclose(actual, wanted, rtol=1e-5, atol=1e-5, strict=True)


def test_where_and_apply():
    graph, inputs = traced(
        lambda x: x.graph.where(x > 0, x.graph.apply("erf", x, name="bell"), -1), M
    )
    expected = np.where(M > 0, nn.gelu(M * 2**0.5) / (M / 2**0.5) - 1, -1)
    np.testing.assert_allclose(graph.run(inputs)["y0"], expected, atol=1e-5)
    assert "bell" in graph.explain()


def test_an_array_operation_is_applied_with_its_options():
    def function(x):
        running = x.graph.apply("array.scan", x, op="max", axis=1, initial=0)
        return running, x.graph.apply("array.argmin", x, axis=-1)

    graph, inputs = traced(function, M)
    running, least = graph.run(inputs).values()
    np.testing.assert_array_equal(running, np.maximum.accumulate(np.maximum(M, 0), 1))
    np.testing.assert_array_equal(least, M.argmin(-1))


def test_a_constant_is_a_copy():
    weights = M.copy()
    graph, inputs = traced(lambda x: x + weights, M)
    weights[:] = 0
    np.testing.assert_array_equal(graph.run(inputs)["y0"], 2 * M)


def test_a_plan_tells_of_itself():
    graph, inputs = traced(lambda x: nn.relu(nn.linear(x, normal(8, 8)) + x), M)
    plan = graph.compile()
    assert plan.inputs == graph.inputs == [Port(name="x0", dtype="float32", shape=(6, 8))]
    assert plan.outputs == graph.outputs == [Port(name="y0", dtype="float32", shape=(6, 8))]
    plan.inputs.clear()
    assert len(plan.inputs) == 1
    with pytest.raises(AttributeError):
        plan.outputs = []
    assert plan.kernel_count == 1
    assert plan.weights_size >= 8 * 8 * 4
    assert str(plan) == plan.explain()
    assert plan.explain("dot").startswith("digraph")
    (kernel,) = plan.profile(inputs)
    assert len(kernel.nodes) == 3
    assert kernel.seconds > 0


def test_inputs_of_any_layout_and_lists_are_taken(device):
    plan = traced(lambda x: x * 2, M)[0].compile(device)
    for x in [np.asfortranarray(M), M[::-1, ::-1].copy()[::-1, ::-1], M.tolist()]:
        np.testing.assert_array_equal(plan.run({"x0": x})["y0"], 2 * M, strict=True)


def test_threads_share_a_plan(device):
    plan = traced(lambda x: nn.softmax(x @ x.T, -1) @ x, M)[0].compile(device)
    inputs = [{"x0": normal(6, 8, seed=seed)} for seed in range(64)]
    alone = [plan.run(one)["y0"] for one in inputs]
    with ThreadPoolExecutor(8) as pool:
        np.testing.assert_array_equal([y["y0"] for y in pool.map(plan.run, inputs)], alone)


def test_tensors_stay_on_the_gpu_and_on_their_stream(torch):
    graph, _ = traced(lambda x: nn.relu(nn.linear(x, M)) + 1, M)
    plan, x = graph.compile("cuda"), torch.from_numpy(M).cuda()
    for scale in range(1, 5):
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(1 << 22)
            y = plan.run({"x0": x * scale})["y0"]
            assert y.is_cuda
            np.testing.assert_allclose(y.cpu(), np.maximum(scale * M @ M.T, 0) + 1, atol=1e-4)


def test_mistakes_are_named():
    graph, inputs = traced(lambda x: x + 1, M)
    x, stranger = graph.input("x1", (5,)), wootz.Graph().input("x", (5,))
    inputs |= {"x1": normal(5)}
    for mistake, message in [
        (lambda: graph.apply("add", x, M, name="skip"), '"skip"'),
        (lambda: graph.apply("frobnicate", x), "frobnicate"),
        (lambda: graph.apply("permute", x, axes=[0], order=1), "order"),
        (lambda: x.sum(0, True), "positional"),
        (lambda: x.astype("i8"), "ambiguous"),
        (lambda: graph.input("z", (1,), "u8"), "ambiguous"),
        (lambda: graph.apply("cast", x, dtype="i8"), "ambiguous"),
        (lambda: nn.quantize(x, 0.5, dtype="u8"), "ambiguous"),
        (lambda: x + stranger, "another graph"),
        (lambda: x[0, 0], "no index"),
        (lambda: bool(x > 0), "no elements"),
        (lambda: graph.input("x1", (1,)), '"x1"'),
        (lambda: graph.run({"x0": M}), '"x1"'),
        (lambda: graph.run(inputs | {"z": M}), '"z"'),
        (lambda: graph.run(inputs | {"x0": M.T}), '"x0"'),
        (lambda: graph.run([M]), "mapping"),
        (lambda: graph.compile(precison="bf16"), "precison"),
        (lambda: graph.compile(engine="turbo"), "turbo"),
        (lambda: graph.compile(knobs={"wootz.fuse": "often"}), "often"),
        (lambda: graph.explain("svg"), "svg"),
    ]:
        with pytest.raises((IndexError, TypeError, ValueError), match=re.escape(message)):
            mistake()


def test_the_example_plugin_takes_its_chains(tmp_path):
    source, include = ROOT / "examples/plugin/chains.c", ROOT / "crates/wootz/include"
    library = tmp_path / "chains.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-I", include, source, "-o", library], check=True)
    assert [engine.name for engine in wootz.graph.engines()] == ["wootz"]
    chains, _ = wootz.graph.engines(tmp_path)
    assert (chains.name, chains.path, chains.knobs[0].name) == ("chains", library, "block")
    graph, inputs = traced(lambda x: -abs(x @ M.T) + 1, M)
    plan = graph.compile(plugins=tmp_path, knobs={"chains.block": 16})
    assert "chains" in plan.explain()
    assert "chains" not in graph.compile(plugins=tmp_path, engine="wootz").explain()
    np.testing.assert_allclose(plan.run(inputs)["y0"], 1 - abs(M @ M.T), atol=1e-5)
