"""Whole ONNX models, as a server uses them."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import wootz
from onnx_models import check, normal, parsed, whole
from wootz.graph import Port


def load(model, device="cpu", **options):
    return wootz.onnx.load(model.SerializeToString(), device, **options)


def encoder():
    """With its attention, layer norm and GELU spelled out, as an exporter leaves them."""
    text = """(int64[batch, tokens] ids, int64[batch, tokens] mask) => (float[batch, tokens, 32] y)
    <float half = {0.5}, float one = {1}, float two = {2}, float root = {1.4142135},
     float tiny = {1e-5}, float low = {-1e9}, float four = {4}, int64[2] heads = {2, 16},
     int64[2] middle = {1, 2}> {
        x = Gather(table, ids)
        sizes = Shape(ids)
        split = Concat<axis = 0>(sizes, heads)
        q0 = MatMul(x, wq)  q1 = Reshape(q0, split)  q = Transpose<perm = [0, 2, 1, 3]>(q1)
        k0 = MatMul(x, wk)  k1 = Reshape(k0, split)  k = Transpose<perm = [0, 2, 3, 1]>(k1)
        v0 = MatMul(x, wv)  v1 = Reshape(v0, split)  v = Transpose<perm = [0, 2, 1, 3]>(v1)
        m0 = Unsqueeze(mask, middle)  m1 = Cast<to = 1>(m0)  m2 = Sub(one, m1)  m = Mul(m2, low)
        s0 = MatMul(q, k)  s1 = Div(s0, four)  s2 = Add(s1, m)  s = Softmax<axis = -1>(s2)
        a0 = MatMul(s, v)  a1 = Transpose<perm = [0, 2, 1, 3]>(a0)
        joined = Shape(x)  a2 = Reshape(a1, joined)  a = Add(a2, x)
        mean = ReduceMean<axes = [-1]>(a)  d = Sub(a, mean)  d2 = Pow(d, two)
        var = ReduceMean<axes = [-1]>(d2)  n0 = Add(var, tiny)  n1 = Sqrt(n0)  n2 = Div(d, n1)
        n3 = Mul(n2, gain)  n = Add(n3, shift)
        h0 = MatMul(n, wq)  h = Add(h0, shift)
        g0 = Div(h, root)  g1 = Erf(g0)  g2 = Add(g1, one)  g3 = Mul(h, g2)  y = Mul(g3, half)
    }"""
    (wq, wk, wv), (gain, shift) = normal(3, 32, 32) / 6, normal(2, 32)
    return parsed(text, 17, table=normal(50, 32), wq=wq, wk=wk, wv=wv, gain=gain, shift=shift)


def sentences(batch, tokens):
    ids = np.random.default_rng(tokens).integers(-50, 50, (batch, tokens))
    return {"ids": ids, "mask": np.int64(np.arange(tokens) <= abs(ids[:, :1]))}


def test_symbolic_sizes_take_any_values(device):
    model = encoder()
    loaded = load(model, device)
    assert loaded.inputs[0] == Port(name="ids", dtype="int64", shape=("batch", "tokens"))
    assert loaded.outputs == [Port(name="y", dtype="float32", shape=("batch", "tokens", 32))]
    for batch, tokens in [(1, 1), (3, 17), (2, 70), (1, 1)]:
        check(loaded, model, sentences(batch, tokens))
    assert loaded.cached_plans == 3


def test_spelled_out_layers_are_recognised_and_profiled(device):
    loaded, inputs = load(encoder(), device), sentences(2, 9)
    kernels = {node: k.operation.split(" [")[0] for k in loaded.profile(inputs) for node in k.nodes}
    assert (kernels["a0"], kernels["n"]) == ("attention", "layer_norm")
    assert kernels["h0"] == kernels["y"] == "matmul + add + gelu"
    assert not kernels.keys() & {"s", "mean", "g1"}
    assert "attention" in loaded.explain(inputs)


def test_threads_share_a_bounded_cache(device):
    model = encoder()
    loaded = load(model, device, cache_size=2)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda at: check(loaded, model, sentences(2, 3 + at % 4)), range(24)))
    assert loaded.cached_plans == 2


@pytest.mark.parametrize(("precision", "tolerance"), [("bf16", 2**-5), ("f16", 2**-8)])
def test_a_precision_keeps_the_types_of_the_ports(device, precision, tolerance):
    model = encoder()
    check(load(model, device, precision=precision), model, sentences(2, 40), tolerance)


def test_tensors_stay_on_the_gpu(torch):
    loaded, inputs = load(encoder(), "cuda"), sentences(2, 9)
    tensors = {name: torch.from_numpy(x).cuda() for name, x in inputs.items()}
    for _ in range(3):
        y = loaded.run(tensors)["y"]
        assert y.is_cuda
        np.testing.assert_array_equal(y.cpu(), loaded.run(inputs)["y"])


def test_a_decoder_branches_on_whether_its_cache_is_empty(device):
    text = """(float[1, 2, n, 8] x, float[1, 2, past, 8] cache, bool[1] use_cache)
    => (float[1, 2, n, 8] y, float[1, 2, total, 8] present) {
        present = If(use_cache) <
            then_branch = later () => (kept) { kept = Concat<axis = 2>(cache, x) },
            else_branch = first () => (all) { z = Add(x, x)  all = Concat<axis = 2>(cache, z) }
        >
        k = Transpose<perm = [0, 1, 3, 2]>(present)
        scores = MatMul(x, k)  p = Softmax(scores)  y = MatMul(p, present)
    }"""
    model, cache = parsed(text), np.zeros((1, 2, 0, 8), np.float32)
    loaded = load(model, device)
    for count, use_cache in [(3, False), (1, True), (1, True), (1, False)]:
        inputs = {"x": normal(1, 2, count, 8), "cache": cache, "use_cache": np.array([use_cache])}
        check(loaded, model, inputs)
        cache = loaded.run(inputs)["present"]
    assert cache.shape == (1, 2, 6, 8)


def test_a_shape_may_depend_on_data(device):
    model = parsed("""(float[6] x) => (float[n] y) <float zero = {0}> {
        positive = Greater(x, zero)  at = NonZero(positive)  flat = Transpose(at)
        y = GatherND(x, flat)
    }""")
    loaded = load(model, device)
    for x in [normal(6), -normal(6), abs(normal(6)), normal(6) * 2]:
        check(loaded, model, {"x": x})


def test_functions_loops_and_sequences(device):
    text = """(float[4, 3] x) => (float[4, 3] y, float[3, 4, 3] steps) <int64 trips = {3}> {
        rows = SplitToSequence(x)  again = ConcatFromSequence<axis = 0>(rows)
        y, steps = Loop(trips, , again) <body = step (int64 i, bool go, float[4, 3] s)
            => (bool on, float[4, 3] next, float[4, 3] seen) {
            on = Identity(go)  next = local.Leak<slope = 0.25>(s)  seen = Identity(s)
        }>
    }
    <domain: "local", opset_import: ["": 21]>
    Leak <slope> (a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }"""
    x = normal(4, 3)
    y, steps = load(parsed(text), device).run({"x": x}).values()
    expected = [np.where(x < 0, x / 4**trip, x) for trip in range(4)]
    np.testing.assert_array_equal([*steps, y], expected)


def test_each_run_draws_anew(device):
    loaded = load(parsed("(float[n] x) => (float[n] y) { y = RandomNormalLike(x) }"), device)
    first, second = (loaded.run({"x": normal(10_000)})["y"] for _ in range(2))
    # Six standard errors.
    assert abs(first.mean()) < 0.06
    assert abs(first.std() - 1) < 0.043
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.06


QUANTISED = {
    "dynamic": (
        """(float[n, 40] x) => (float[n, 24] y) {
            q, scale, zero = DynamicQuantizeLinear(x)  sums = MatMulInteger(q, w, zero, w_zero)
            real = Cast<to = 1>(sums)  y = Mul(real, scale)
        }""",
        {"w": whole(np.int8, 40, 24), "w_zero": np.int8(3)},
        normal(5, 40),
    ),
    "in pairs of nodes": (
        """(float[n, 4, 6, 6] x) => (float[n, 8, 4, 4] y) <float s = {0.03125}, uint8 z = {120}> {
            q = QuantizeLinear(x, s, z)  real = DequantizeLinear(q, s, z)
            filters = DequantizeLinear<axis = 0>(w, scales)  y = Conv(real, filters)
        }""",
        {"w": whole(np.int8, 8, 4, 3, 3), "scales": abs(normal(8))},
        normal(2, 4, 6, 6),
    ),
}


@pytest.mark.parametrize("name", QUANTISED)
def test_quantised_models(name, device):
    text, weights, x = QUANTISED[name]
    model = parsed(text, **weights)
    check(load(model, device), model, {"x": x})


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8])
@pytest.mark.parametrize("groups", [1, 4, 20])
def test_packed_weights_serve_every_later_shape(dtype, groups, device):
    """The first plan releases the originals, and a later one may want them in another form."""
    is_whole = dtype is np.int8
    draw = (lambda *shape: whole(dtype, *shape)) if is_whole else lambda *s: normal(*s, dtype=dtype)
    x, y = {np.float32: ("float",) * 2, np.float16: ("float16",) * 2}.get(dtype, ("int8", "int32"))
    suffix = "Integer" * is_whole
    text = f"""({x}[n, 20, h, w] x, {x}[m, 20] rows) => ({y}[n, 20, h, w] y, {y}[m, 37] z) {{
        y = Conv{suffix}<group = {groups}, pads = [1, 1, 1, 1]>(x, filters)
        z = MatMul{suffix}(rows, matrix)
    }}"""
    model = parsed(text, filters=draw(20, 20 // groups, 3, 3), matrix=draw(20, 37))
    loaded, tolerance = load(model, device), {np.float32: 1e-5, np.float16: 2**-9}.get(dtype, 0)
    for n, h, w in [(1, 5, 6), (2, 1, 1), (0, 3, 3), (1, 9, 2)]:
        inputs = {"x": draw(n, 20, h, w), "rows": draw(n * h * w, 20)}
        if n:
            check(loaded, model, inputs, tolerance)
        else:
            assert [y.shape for y in loaded.run(inputs).values()] == [(0, 20, 3, 3), (0, 37)]


def test_bad_inputs_are_named(device):
    loaded, good = load(encoder(), device), sentences(2, 9)
    for inputs, message in [
        ({"ids": good["ids"]}, '"mask"'),
        (good | {"extra": good["ids"]}, '"extra"'),
        (good | {"ids": good["ids"][0]}, '"ids"'),
        (good | {"ids": np.float32(good["ids"])}, '"ids"'),
        (good | {"mask": sentences(2, 5)["mask"]}, '"s2"'),
        (good | {"ids": good["ids"] + 100}, "range"),
    ]:
        with pytest.raises((IndexError, TypeError, ValueError), match=re.escape(message)):
            loaded.run(inputs)
    check(loaded, encoder(), good)
