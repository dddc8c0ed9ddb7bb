"""Bad input to the array functions raises an error that names the cause."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest

import wootz as w

X, M = np.arange(4.0), np.zeros((2, 3))
HUGE = np.broadcast_to(np.float64(0), 1 << 55)
WRONG: Any = "wrong"

VALUE_ERRORS: dict[str, Callable[[], Any]] = {
    "axis 2 is out of bounds": lambda: w.sort(M, axis=2),
    f"axis {2**70} is out": lambda: w.scan(M, axis=2**70),
    'operator "wrong"': lambda: w.scan(X, WRONG),
    "side 'wrong'": lambda: w.searchsorted(X, X, WRONG),
    "k is 5": lambda: w.topk(X, 5),
    "k is -1": lambda: w.topk(X, -1),
    "bits 3..65": lambda: w.sort(X, bits=(3, 65)),
    "reaches past the 4 items": lambda: w.sort(X, offsets=[0, 5]),
    "ends before it starts": lambda: w.reduce(X, offsets=[0, 3, 2]),
    "no offsets": lambda: w.scan(X, offsets=[]),
    "array of one axis": lambda: w.topk(M, 1, offsets=[0, 1]),
    "no least or greatest": lambda: w.reduce(M[:0], "argmax", axis=0),
    "values have shape [4], but the flags [3]": lambda: w.select(X, [True] * 3),
    "has shape [2, 3], but the result has [4]": lambda: w.sort(X, out=M),
    "read-only": lambda: w.sort(X, out=np.broadcast_to(X, 4)),
    "overlaps output 0": lambda: w.sort_by_key(X, X, out=(out := X.copy(), out)),
    "workspace overlaps": lambda: w.sort(x := X.copy(), workspace=x),
    "workspace must be a packed": lambda: w.sort(X, workspace=np.zeros(9)[::2]),
    "needs a GPU": lambda: w.select(X, w.Cpp("x > 1")),
    "at least one array": lambda: w.transform(w.Cpp("i")),
    "must be positive": lambda: w.histogram(X, 0),
    "max must be larger": lambda: w.histogram(X, 2, range=(1, 0)),
    "is not finite": lambda: w.histogram([1, np.nan], 2),
    "must not descend": lambda: w.histogram(X, [0, 2, 1]),
    "Too many bins": lambda: w.histogram(X.astype("float16"), 9999),
}

TYPE_ERRORS: dict[str, Callable[[], Any]] = {
    "not real numbers": lambda: w.sort([1j]),
    "needs real numbers": lambda: w.histogram([1j], 2, range=(0, 1)),
    "unsupported element type": lambda: w.unique(["a"]),
    "32-bit or 64-bit integers": lambda: w.sort(X, offsets=[0.0, 4.0]),
    "axis must be one integer": lambda: w.reduce(M, "argmin", axis=(0, 1)),
    "cannot be interpreted as an integer": lambda: w.topk(X, WRONG),
    "cannot be folded into i32": lambda: w.scan(X, dtype="int32"),
    "0.5 is no i64": lambda: w.scan([1], initial=0.5),
    "are f32, not f64": lambda: w.sort(X, out=X.astype("float32")),
    "must be a pair": lambda: w.topk(X, 1, out=WRONG),
    "must be wootz.Cpp": lambda: w.sort(X, comparator=WRONG),
    "not the rule 'auto'": lambda: w.histogram(X, "auto"),
}


@pytest.mark.parametrize("cause", VALUE_ERRORS | TYPE_ERRORS)
def test_the_cause_is_named(cause: str) -> None:
    with pytest.raises(ValueError if cause in VALUE_ERRORS else TypeError, match=re.escape(cause)):
        (VALUE_ERRORS | TYPE_ERRORS)[cause]()


@pytest.mark.parametrize(
    "call",
    [
        lambda: w.sort(HUGE),
        lambda: w.scan(HUGE),
        lambda: w.run_length_decode([1], [1 << 55]),
        lambda: w.histogram(X, 1 << 70),
    ],
)
def test_what_does_not_fit_is_a_memory_error(call: Callable[[], Any]) -> None:
    with pytest.raises(MemoryError):
        call()


def test_a_refused_call_leaves_out_untouched() -> None:
    out = np.full(4, -1.0)
    with pytest.raises(ValueError, match="segment 1"):
        w.scan(X, offsets=[1, 2, 9], out=out)
    assert (out == -1).all()
