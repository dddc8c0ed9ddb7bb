"""Small ONNX models from their text, and what ONNX's reference evaluator makes of them."""

import numpy as np
import pytest

onnx = pytest.importorskip("onnx")
reference = pytest.importorskip("onnx.reference")


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def whole(dtype, *shape):
    limits = np.iinfo(dtype)
    return np.random.default_rng(shape).integers(limits.min, limits.max, shape, dtype, True)


def parsed(text, opset=21, **weights):
    header = f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]> model '
    model = onnx.parser.parse_model(header + text)
    for name, array in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
    return model


def check(loaded, model, inputs, tolerance=1e-5):
    """The tolerance is a share of each output's largest value."""
    expected = reference.ReferenceEvaluator(model).run(None, inputs)
    for actual, wanted in zip(loaded.run(inputs).values(), expected, strict=True):
        atol = tolerance * float(np.abs(wanted).max(initial=0))
        np.testing.assert_allclose(actual, wanted, rtol=0, atol=atol, strict=True)
