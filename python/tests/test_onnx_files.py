"""ONNX files: their external data, and those that are refused."""

import contextlib
import os
import re

import numpy as np
import pytest

import wootz
from onnx_models import check, normal, onnx, parsed


def affine():
    text = "(float[n, 4] x) => (float[n, 3] y) { p = MatMul(x, w)  y = Add(p, b) }"
    return parsed(text, w=normal(4, 3), b=normal(3))


def refuse(source, *phrases):
    source = source.SerializeToString() if isinstance(source, onnx.ModelProto) else source
    with pytest.raises((OSError, ValueError)) as raised:
        wootz.onnx.load(source)
    assert all(phrase in str(raised.value) for phrase in phrases), raised.value


@pytest.fixture
def external(tmp_path):
    path = tmp_path / "model" / "affine.onnx"
    path.parent.mkdir()
    onnx.save(affine(), path, save_as_external_data=True, location="data.bin", size_threshold=0)
    return path


def test_a_model_loads_from_a_path_or_from_bytes(tmp_path):
    data, path = affine().SerializeToString(), tmp_path / "modèle.ONNX"
    path.write_bytes(data)
    for source in [path, str(path), data, bytearray(data), memoryview(data)]:
        loaded = wootz.onnx.load(source)
        check(loaded, affine(), {"x": normal(2, 4)})


def test_external_data_are_read_once(external):
    refuse(external.read_bytes(), "data.bin", "from its path")
    loaded = wootz.onnx.load(external)
    (external.parent / "data.bin").write_bytes(bytes(50))
    check(loaded, affine(), {"x": normal(2, 4)})
    refuse(external, 'tensor "b"', "data.bin")
    (external.parent / "data.bin").unlink()
    refuse(external, "data.bin")


def wide():
    text = "(float[n, 300] x) => (float[n, 400] y) { y = MatMul(x, w) }"
    return parsed(text, w=normal(300, 400))


@pytest.fixture(params=["wide.onnx", "data.bin"])
def weights_file(request, tmp_path):
    is_external = request.param == "data.bin"
    onnx.save(
        wide(), tmp_path / "wide.onnx", save_as_external_data=is_external, location="data.bin"
    )
    return tmp_path / request.param


def test_large_weights_outlive_their_file(weights_file):
    os.utime(weights_file, (0, 0))
    loaded = wootz.onnx.load(weights_file.with_name("wide.onnx"))
    weights_file.unlink()
    check(loaded, wide(), {"x": normal(2, 300)})


def test_a_file_written_before_the_first_run_is_an_error_and_after_it_is_not(weights_file):
    os.utime(weights_file, (0, 0))
    early, late = (wootz.onnx.load(weights_file.with_name("wide.onnx")) for _ in range(2))
    check(early, wide(), {"x": normal(2, 300)})
    weights_file.write_bytes(bytes(weights_file.stat().st_size))
    check(early, wide(), {"x": normal(70, 300)})
    with pytest.raises(ValueError, match=f"{weights_file.name}.*load the model again"):
        late.run({"x": normal(2, 300)})


def test_a_file_too_new_to_show_a_later_write_is_read_at_once(weights_file):
    os.utime(weights_file, (2**32, 2**32))
    loaded = wootz.onnx.load(weights_file.with_name("wide.onnx"))
    weights_file.write_bytes(b"")
    check(loaded, wide(), {"x": normal(2, 300)})


def test_external_data_stay_inside_the_models_folder(external, tmp_path):
    outside = (external.parent / "data.bin").rename(tmp_path / "data.bin")
    (external.parent / "link.bin").symlink_to(outside)
    for location in ["../data.bin", str(outside), "link.bin"]:
        model = onnx.load(external, load_external_data=False)
        model.graph.initializer[0].external_data[0].value = location
        external.write_bytes(model.SerializeToString())
        refuse(external, "outside the model's folder")


def test_one_error_lists_all_that_is_not_supported():
    text = """(float[3] x, bool c, string[1] s) => (float[n] y) {
        a = Unique(x)  b = local.Mystery(a)
        y = If(c) <then_branch = t () => (u) { u = Frobnicate(b) },
                   else_branch = e () => (v) { v = Unique(b) }>
    }"""
    refuse(parsed(text), "Frobnicate, Unique, local.Mystery", "STRING")
    refuse(parsed("(float x) => (float y) { y = Neg(x) }", opset=99), "opset 99")


@pytest.mark.parametrize(
    ("nodes", "phrase"),
    [
        ("{ a = Add(x, y)  y = Neg(a) }", "cycle"),
        ("{ y = Neg(y) }", "cycle"),
        ("{ y = Neg(ghost) }", '"ghost"'),
        ("{ y = Neg(x)  y = Abs(x) }", 'two tensors are named "y"'),
        ("{ z = Neg(x) }", '"y"'),
        (
            '{ y = local.F(x) } <domain: "local", opset_import: ["local": 1]>'
            "F (a) => (b) { b = local.F(a) }",
            "calls itself",
        ),
    ],
)
def test_a_graph_that_cannot_run_is_refused_at_load(nodes, phrase):
    refuse(parsed("(float[2] x) => (float[2] y) " + nodes), phrase)


def test_oversized_files_are_refused(tmp_path):
    with (tmp_path / "huge.onnx").open("wb") as sparse:
        sparse.truncate(1 << 31)
    refuse(tmp_path / "huge.onnx", "huge.onnx", "without external data")
    model = affine()
    model.graph.initializer[0].dims[:] = [1 << 20, 1 << 20]
    refuse(model, 'tensor "w"')
    doublings = "".join(
        f'<domain: "local", opset_import: ["local": 1]> F{n} (a) => (c) '
        f"{{ b = local.F{n + 1}(a)  c = local.F{n + 1}(b) }}"
        for n in range(28)
    )
    refuse(parsed("(float x) => (float y) { y = local.F0(x) }" + doublings), "at most")


def test_what_is_no_model_is_refused(tmp_path):
    refuse(tmp_path / "absent.onnx", "absent.onnx")
    refuse(tmp_path, tmp_path.name)
    for data in [b"", b"version https://git-lfs.github.com/spec/v1\n", b"<!DOCTYPE html>"]:
        refuse(data, "ONNX")


def test_a_damaged_file_runs_or_is_an_error():
    """A panic would come through as another kind of exception."""
    data, rng, ran = affine().SerializeToString(), np.random.default_rng(0), 0
    for length in range(len(data) // 2):
        with pytest.raises(ValueError, match=re.escape("the model")):
            wootz.onnx.load(data[:length])
    for _ in range(2000):
        damaged = bytearray(data)
        damaged[rng.integers(len(data))] = rng.integers(256)
        with contextlib.suppress(TypeError, ValueError):
            wootz.onnx.load(damaged).run({"x": normal(2, 4)})
            ran += 1
    assert 0 < ran < 2000
