"""What a CUDA device costs besides kernel time: first calls, planning, and rounding error.

Usage: python bench/gpu_costs.py. Needs PyTorch, which holds the data.
"""

import functools
import importlib
import math
import multiprocessing
import os
import statistics
import tempfile
import time
from string import ascii_letters
from typing import Any

import wootz
from cases import Case, load_suite
from events import mean_seconds

torch: Any = importlib.import_module("torch")

SUITES = ("contraction-gpu", "contraction-small", "permutation", "reduction")
# One launch of each engine, a split sum, and a factor that is copied in slabs.
FIRST_CALLS = {
    "mm64": "float32",
    "hptt55": "float32",
    "columns": "float32",
    "tccg22": "float32",
    "tccg17": "bfloat16",
}
PRECISIONS = ("full", "tf32x3", "tf32", "bf16")
SIDE = 4096


def operands(case: Case, dtype: str) -> list[Any]:
    kind = {"dtype": getattr(torch, dtype), "device": "cuda"}
    return [torch.ones(case.shape(letters), **kind) for letters in case.inputs]


def first_call_seconds(case: Case, dtype: str) -> float:
    """In a new process, once PyTorch has made the context and has memory for the result."""
    inputs = operands(case, dtype)
    torch.empty(1 << 30, dtype=torch.uint8, device="cuda")
    torch.cuda.synchronize()
    started = time.perf_counter()
    wootz.einsum(case.subscripts, *inputs)
    return time.perf_counter() - started


def report_first_calls(cases: list[Case]) -> None:
    """Forks, so it must run before this process touches the GPU."""
    # The driver keeps NVRTC's results too.
    os.environ["CUDA_CACHE_DISABLE"] = "1"
    for case in (case for case in cases if case.name in FIRST_CALLS):
        with tempfile.TemporaryDirectory() as folder:
            os.environ["WOOTZ_CACHE_DIR"] = folder
            seconds = []
            for _ in range(2):
                with multiprocessing.get_context("fork").Pool(1) as pool:
                    seconds.append(pool.apply(first_call_seconds, (case, FIRST_CALLS[case.name])))
        print(f"first call, {case.name}: {seconds[0]:.2f} s, cached {seconds[1] * 1e3:.1f} ms")


def report_planning(cases: list[Case]) -> None:
    for dtype in ("float32", "bfloat16"):
        # Planning reads no element, so all the operands can share their memory.
        shapes = {case.name: [case.shape(letters) for letters in case.inputs] for case in cases}
        most = max(math.prod(shape) for own in shapes.values() for shape in own)
        memory = torch.empty(most, dtype=getattr(torch, dtype), device="cuda")
        inputs = {
            name: [memory[: math.prod(shape)].view(shape) for shape in own]
            for name, own in shapes.items()
        }
        seconds: dict[str, list[float]] = {case.name: [] for case in cases}
        # The first round loads the kernels. In the others, each plan follows one of another kind.
        for turn in range(6):
            # Other letters make the problem new to the cache of plans, but not its kernels.
            renaming = str.maketrans(ascii_letters, ascii_letters[turn:] + ascii_letters[:turn])
            for case in cases:
                renamed, started = case.subscripts.translate(renaming), time.perf_counter()
                wootz.plan(renamed, *inputs[case.name])
                seconds[case.name].append(time.perf_counter() - started)
        medians = {name: statistics.median(own[1:]) * 1e6 for name, own in seconds.items()}
        worst = max(medians, key=medians.__getitem__)
        typical = statistics.median(medians.values())
        print(f"planning, {dtype}: median {typical:.0f} us, worst {medians[worst]:.0f} ({worst})")


def report_precisions() -> None:
    torch.manual_seed(0)
    a, b = (torch.randn(SIDE, SIDE, device="cuda") for _ in range(2))
    exact = a.double() @ b.double().T
    for precision in PRECISIONS:
        product = wootz.plan("ik,jk->ij", a, b, precision=precision)
        error = float((product(a, b) - exact).norm() / exact.norm())
        rate = 2 * SIDE**3 / mean_seconds(functools.partial(product, a, b), 10) / 1e12
        print(f"precision {precision}: relative error {error:.1e}, {rate:.0f} TFLOP/s")


def main() -> None:
    cases = [case for suite in SUITES for case in load_suite(suite) if isinstance(case, Case)]
    kernel_folder = os.environ.get("WOOTZ_CACHE_DIR", "")
    report_first_calls(cases)
    os.environ["WOOTZ_CACHE_DIR"] = kernel_folder
    report_precisions()
    report_planning(cases)
    print(f"on {torch.cuda.get_device_name()}")


if __name__ == "__main__":
    main()
