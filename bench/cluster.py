"""Times `wootz.dask.einsum` beside `dask.array.einsum`, on a cluster of this machine."""

import argparse
import functools
import itertools
import math
import statistics
import time
from collections.abc import Callable
from typing import Any

import dask.array as da
import distributed

import wootz.dask

# Subscripts, and each mode's extent and chunk.
CASES = {
    "product": ("ik,kj->ij", {"i": (3000, 1000), "j": (3000, 1000), "k": (3000, 1000)}),
    "gram": ("ki,kj->ij", {"i": (256, 256), "j": (256, 256), "k": (200_000, 10_000)}),
    "batched": ("bik,bjk->bij", {"b": (4000, 500), "i": (64, 64), "j": (64, 64), "k": (64, 64)}),
    "mode_product": (
        "abkc,kd->adbc",
        {"a": (96, 24), "b": (96, 48), "c": (96, 96), "k": (48, 24), "d": (24, 24)},
    ),
    "ring": ("imae,mbej->ijab", dict.fromkeys("ijm", (24, 12)) | dict.fromkeys("abe", (120, 60))),
    "mttkrp": ("ijk,jr,kr->ir", dict.fromkeys("ijk", (384, 128)) | {"r": (32, 32)}),
    "chain": ("ij,jk,kl->il", dict.fromkeys("ijk", (2000, 500)) | {"l": (200, 200)}),
}
CONTENDERS: dict[str, Callable[..., Any]] = {
    "wootz": wootz.dask.einsum,
    # Dask's default is NumPy's plain loops, which are many times slower.
    "dask": functools.partial(da.einsum, optimize="optimal"),
}


def measure(subscripts: str, modes: dict[str, tuple[int, int]], rounds: int) -> list[float]:
    """From operands that lie on the workers to a result that does, building the graph too."""
    random, operands = da.random.default_rng(0), []
    for term in subscripts.split("->")[0].split(","):
        shape, chunks = zip(*(modes[letter] for letter in term), strict=True)
        operands.append(random.standard_normal(shape, chunks=chunks).persist())
    distributed.wait(operands)
    best = dict.fromkeys(CONTENDERS, math.inf)
    results: dict[str, Any] = {}
    for _, (name, einsum) in itertools.product(range(rounds), CONTENDERS.items()):
        # Otherwise the cluster would know the answer.
        results.pop(name, None)
        time.sleep(0.3)
        start = time.perf_counter()
        results[name] = einsum(subscripts, *operands).persist()
        distributed.wait(results[name])
        best[name] = min(best[name], time.perf_counter() - start)
    if not da.allclose(*results.values(), atol=1e-6).compute():
        raise SystemExit(f"the results of {subscripts} disagree")
    return list(best.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    options, ratios = parser.parse_args(), []
    layout = {"n_workers": options.workers, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.LocalCluster(host="127.0.0.1", **layout) as cluster, cluster.get_client():
        for name, (subscripts, modes) in CASES.items():
            ours, theirs = measure(subscripts, modes, options.rounds)
            ratios.append(theirs / ours)
            print(f"{name:14} wootz {ours:6.3f} s, dask {theirs:6.3f} s, ratio {ratios[-1]:.2f}")
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}, worst {min(ratios):.2f}")


if __name__ == "__main__":
    main()
