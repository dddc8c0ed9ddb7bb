"""Times `opt_einsum.contract` with wootz as its back end, beside its default, NumPy."""

import argparse
import functools
import math
import statistics
import time
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np
import opt_einsum

from cases import Case, load_suite

NETWORKS = {
    "chain": ("ij,jk,kl,lm->im", dict.fromkeys("ijklm", 300)),
    "integrals": ("pi,qj,ijkl,rk,sl->pqrs", dict.fromkeys("pqrsijkl", 40)),
    "environment": (
        "awb,asc,wxst,btd->cxd",
        dict.fromkeys("abcd", 200) | {"w": 5, "x": 5, "s": 2, "t": 2},
    ),
    "mttkrp": ("ijk,jr,kr->ir", dict.fromkeys("ijk", 160) | {"r": 32}),
    "ring": ("aib,bjc,ckd,dla->ijkl", dict.fromkeys("abcd", 24) | dict.fromkeys("ijkl", 16)),
    "tiny": ("ab,bc,cd,de,ea->", dict.fromkeys("abcde", 8)),
}
ROUTES: dict[str, dict[str, Any]] = {
    "numpy": {},
    "wootz": {"backend": "wootz"},
    "whole": {"backend": "wootz", "use_blas": False},
}
SUMMARIES: dict[str, Any] = {"geometric mean": statistics.geometric_mean, "worst": min}


def seconds(run: Callable[[], Any]) -> float:
    # Lets the last contender's threads stop spinning.
    time.sleep(0.15)
    count = math.ceil(0.02 / timeit.timeit(run, number=1))
    return min(timeit.repeat(run, number=count, repeat=2)) / count


def measure(subscripts: str, extents: dict[str, int], rounds: int) -> list[float]:
    """NumPy's time over that of each other route. Its result may stay a strided view."""
    random, terms = np.random.default_rng(0), subscripts.split("->")[0].split(",")
    arrays = [random.random([extents[letter] for letter in term]) for term in terms]
    contract = functools.partial(opt_einsum.contract, subscripts, *arrays)
    runs = [functools.partial(contract, **options) for options in ROUTES.values()]
    for run in runs[1:]:
        np.testing.assert_allclose(run(), runs[0](), rtol=1e-10)
    theirs, *ours = np.min([[seconds(run) for run in runs] for _ in range(rounds)], axis=0)
    return [theirs / own for own in ours]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=2)
    rounds, suites = parser.parse_args().rounds, {"networks": NETWORKS}
    for suite in ("contraction-small", "contraction-cpu"):
        cases = [case for case in load_suite(suite) if isinstance(case, Case)]
        suites[suite] = {case.name: (case.subscripts, case.extents) for case in cases}
    for suite, problems in suites.items():
        print(f"{suite}: ratios of the default route, and of use_blas=False")
        rows = []
        for name, (subscripts, extents) in problems.items():
            rows.append(measure(subscripts, extents, rounds))
            print(f"  {name:14} {rows[-1][0]:5.2f} {rows[-1][1]:5.2f}", flush=True)
        for label, summary in SUMMARIES.items():
            print(
                f"  {label:14}", *(f"{summary(column):5.2f}" for column in zip(*rows, strict=True))
            )


if __name__ == "__main__":
    main()
