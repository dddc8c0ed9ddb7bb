"""ONNX's own node tests, through `wootz.onnx.Backend`. Each passes, or is refused by name."""

import re
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from packaging.version import Version

import wootz

onnx = pytest.importorskip("onnx")
loader = pytest.importorskip("onnx.backend.test.loader")

FEWEST_PASSES = 1000
DRAWN = "the expected values are one draw of NumPy's generator"
NOISY = "where the exact value is 0, the expected one is a rounding error above the tolerance"
MISMATCHES = {
    "test_attention_4d_causal_fp16_expanded": (
        "the expected values round each step to float16, and differ by a unit in the last place"
    ),
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": (
        "it counts the taps past the padding, which neither wootz nor onnxruntime does"
    ),
    "test_dft_inverse": NOISY,
    "test_dft_inverse_opset19": NOISY,
    "test_bernoulli_expanded": DRAWN,
    "test_bernoulli_double_expanded": DRAWN,
    "test_bernoulli_seed_expanded": DRAWN,
}
ROUNDED = "tensor cores take the attention's weights in float16, which moves a last place"
ON_CUDA = {"test_attention_4d_fp16": ROUNDED, "test_attention_4d_causal_fp16": ROUNDED}
CORRECTED_IN_1_24 = {
    f"test_resize_downsample_scales_{mode}_align_corners" for mode in ("linear", "cubic")
}


def array(given):
    is_proto = isinstance(given, onnx.TensorProto)
    return onnx.numpy_helper.to_array(given) if is_proto else np.asarray(given)


def compare(actual, expected, case):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind in "biu":
        np.testing.assert_array_equal(actual, expected)
        return
    # ONNX's own runner allows bfloat16 as much.
    rtol = max(case.rtol, 2**-6) if expected.dtype.name == "bfloat16" else case.rtol
    wide = np.result_type(np.float64, expected.dtype if expected.dtype.kind == "c" else "f8")
    np.testing.assert_allclose(actual.astype(wide), expected.astype(wide), rtol, case.atol)


def verdict(case, device):
    """Whether it was "passed", "refused" or "mismatched", and why."""
    try:
        prepared = wootz.onnx.Backend.prepare(case.model, device)
        for inputs, outputs in case.data_sets:
            results = prepared.run(list(map(array, inputs)))
            for actual, expected in zip(results, outputs, strict=True):
                compare(actual, array(expected), case)
    except (AssertionError, TypeError, ValueError) as error:
        is_named = re.search(r"not supported: \S|\S is not supported", str(error))
        return "refused" if is_named else "mismatched", str(error)
    return "passed", ""


@pytest.fixture(scope="module")
def cases():
    with warnings.catch_warnings():
        # Generating the expected values overflows on purpose.
        warnings.simplefilter("ignore")
        loaded = loader.load_model_tests(kind="node")
    outdated = CORRECTED_IN_1_24 if Version(onnx.__version__) < Version("1.24") else ()
    return [case for case in loaded if case.name not in outdated]


@pytest.mark.parametrize("device", ["CPU", "CUDA"])
def test_each_case_passes_or_is_refused_by_name(cases, device, capsys):
    if not wootz.onnx.Backend.supports_device(device):
        pytest.skip("there is no GPU")
    with ThreadPoolExecutor() as pool:
        verdicts = list(pool.map(lambda case: verdict(case, device), cases))
    by_kind = {"passed": {}, "refused": {}, "mismatched": {}}
    for case, (kind, reason) in zip(cases, verdicts, strict=True):
        by_kind[kind][case.name] = reason
    with capsys.disabled():
        print(f"\nonnx {onnx.__version__} on {device}:", {k: len(v) for k, v in by_kind.items()})
    mismatched, listed = by_kind["mismatched"], MISMATCHES | (ON_CUDA if device == "CUDA" else {})
    assert {name: mismatched[name] for name in mismatched.keys() - listed.keys()} == {}
    assert len(listed) <= 10
    assert len(by_kind["passed"]) >= FEWEST_PASSES
