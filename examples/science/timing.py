"""What the examples share: one computation through wootz and through NumPy, compared and timed."""

import functools
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import wootz

Einsum = Callable[..., Any]

# Left to itself, NumPy's search for an order allows no intermediate larger than an operand.
NUMPY = functools.partial(np.einsum, optimize=("optimal", 2**40))


def compare(title: str, compute: Callable[[Einsum], Any], tolerance: float, rounds: int) -> None:
    """`compute` takes the `einsum` to use. The error is a share of the largest element."""
    seconds: list[float] = []
    results = []
    for einsum in (wootz.einsum, NUMPY):
        times = []
        for _ in range(rounds):
            start = time.perf_counter()
            result = np.ascontiguousarray(compute(einsum))
            times.append(time.perf_counter() - start)
        seconds.append(min(times))
        results.append(result)
    (ours, theirs), error = seconds, abs(results[0] - results[1]).max() / abs(results[1]).max()
    print(f"{title}: wootz {ours:.3f} s, NumPy {theirs:.3f} s, ratio {theirs / ours:.2f}")
    if not error <= tolerance:
        raise SystemExit(f"the results differ by {error:.1e}")
    print(f"the results agree to {error:.1e}")
