"""tensordot, matmul, transpose and reduce, against NumPy's."""

from typing import Any

import numpy as np
import pytest

import wootz
from problems import DTYPES, assert_same, whole_numbers


@pytest.mark.parametrize(
    "axes", [0, 1, np.int8(1), (2, 0), ([0, 2], [2, 0]), ((-1,), (-3,)), [[], []], np.array([1, 1])]
)
def test_tensordot(axes: Any) -> None:
    a, b = whole_numbers((2, 3, 4)), whole_numbers((4, 3, 2), "int8")
    assert_same(wootz.tensordot(a, b, axes), np.tensordot(a, b, axes))


def test_tensordot_sums_two_axes_by_default() -> None:
    a, b = whole_numbers((2, 3, 4)), whole_numbers((3, 4, 5))
    assert_same(wootz.tensordot(a.tolist(), b), np.tensordot(a, b))


@pytest.mark.parametrize("left", [(4,), (3, 4), (0, 4), (5, 3, 4), (2, 1, 1, 4)])
@pytest.mark.parametrize("right", [(4,), (4, 2), (5, 4, 1)])
def test_matmul(left: tuple[int, ...], right: tuple[int, ...]) -> None:
    a, b = whole_numbers(left, "float32"), whole_numbers(right, "complex64")
    out = np.empty(np.shape(a @ b), "complex64")
    assert_same(wootz.matmul(a, b), a @ b)
    assert wootz.matmul(a, b, out) is out
    assert_same(out, a @ b)


@pytest.mark.parametrize("axes", [None, (0, 1, 2), [2, 0, 1], (-1, 1, 0)])
def test_transpose_copies(axes: Any) -> None:
    x = whole_numbers((2, 3, 4))
    result = wootz.transpose(x, axes)
    assert_same(result, np.transpose(x, axes))
    assert result.flags.c_contiguous
    assert not np.shares_memory(result, x)


def test_transpose_takes_64_axes() -> None:
    x = whole_numbers((6,)).reshape(2, *[1] * 62, 3)
    assert_same(wootz.transpose(x).ravel(), x.T.ravel())


@pytest.mark.parametrize("op", ["sum", "prod", "min", "max", "mean"])
def test_reduce(op: Any) -> None:
    for dtype in DTYPES[:-2] if op in ("min", "max") else DTYPES:
        # Halves and quarters are exact.
        x = whole_numbers((2, 4, 2), dtype)
        for axis in [None, 0, -1, (0, 2), ()]:
            assert_same(wootz.reduce(x, op, axis=axis), getattr(np, op)(x, axis=axis))


def test_reduce_widens_narrow_integers() -> None:
    assert_same(wootz.reduce(np.full(1000, 255, "uint8")), np.uint64(255_000))
    assert_same(wootz.reduce(np.full(9, -100, "int8"), "prod"), np.int64(-(100**9)))


@pytest.mark.parametrize("op", ["min", "max"])
def test_nan_propagates(op: Any) -> None:
    assert_same(wootz.reduce([[1, np.nan], [2, 2]], op, axis=1), [np.nan, 2])


def test_a_vectors_one_axis_may_be_a_number():
    assert wootz.transpose(np.arange(3), 0).tolist() == [0, 1, 2]
