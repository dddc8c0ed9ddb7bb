"""Whole ONNX models: wootz beside onnxruntime on the CPU, and beside PyTorch on a CUDA device.

Usage: python bench/models.py [--device cuda] [--model NAME ...]. See README.md.
"""

import argparse
import functools
import importlib
import multiprocessing
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from cpu import THREAD_VARIABLES
from events import mean_seconds
from networks import NETWORKS, Inputs, module, onnx_file, sample

# The largest difference from onnxruntime, as a share of its largest value.
F32_TOLERANCE = 1e-4
# In bfloat16, wootz may be this many times as far from onnxruntime as PyTorch is.
BF16_LEEWAY = 2.0
TURN_SECONDS = 0.5
GPU_RUNS = 20


def difference(result: Any, reference: Any) -> float:
    return float(np.abs(result - reference).max() / np.abs(reference).max())


def first(model: Any, inputs: Inputs) -> Any:
    return next(iter(model.run(inputs).values()))


def session(path: Path, threads: int) -> Callable[[Inputs], Any]:
    runtime: Any = importlib.import_module("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    loaded = runtime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda inputs: loaded.run(None, inputs)[0]


def resident_bytes(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) << 10 for line in lines if line.startswith(field))


@functools.cache
def started(contender: str, path: Path, name: str, batch: int, threads: int) -> dict[str, Any]:
    """Loads the model and runs it once. The time is that less a later run's."""
    inputs, library = sample(NETWORKS[name], batch), importlib.import_module(contender)
    before, start = resident_bytes("VmRSS"), time.perf_counter()
    if contender == "wootz":
        run = functools.partial(first, library.onnx.load(path), inputs)
    else:
        run = functools.partial(session(path, threads), inputs)
    result, took = run(), time.perf_counter() - start
    return {"run": run, "result": result, "first": took, "peak": resident_bytes("VmHWM") - before}


def turn(*arguments: Any) -> dict[str, Any]:
    state, end = started(*arguments), time.perf_counter() + TURN_SECONDS
    times: list[float] = []
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        state["run"]()
        times.append(time.perf_counter() - start)
    # Lets the contender's threads stop spinning.
    time.sleep(0.2)
    return state | {"run": min(times), "start": state["first"] - min(times)}


def on_cpu(path: Path, name: str, batch: int, options: argparse.Namespace) -> bool:
    """Each round has a new process for each contender, so that it loads afresh."""
    turns: dict[str, list[dict[str, Any]]] = {"wootz": [], "onnxruntime": []}
    for _ in range(options.rounds):
        for contender, own in turns.items():
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                own.append(
                    pool.submit(turn, contender, path, name, batch, options.threads).result()
                )
    error = difference(*(own[0]["result"] for own in turns.values()))
    print(f"{name}, batch {batch}: differs by {error:.1e}")
    for key, unit, scale in [("run", "ms", 1e3), ("start", "ms", 1e3), ("peak", "MB", 1e-6)]:
        ours, theirs = (min(one[key] for one in own) * scale for own in turns.values())
        print(
            f"  {key}: wootz {ours:.1f} {unit}, onnxruntime {theirs:.1f}, ratio {theirs / ours:.2f}"
        )
    return error <= F32_TOLERANCE


def on_gpu(path: Path, name: str, batch: int, options: argparse.Namespace) -> bool:
    torch: Any = importlib.import_module("torch")
    wootz: Any = importlib.import_module("wootz")
    torch.backends.cudnn.benchmark = True
    inputs = sample(NETWORKS[name], batch)
    reference = session(path, 0)(inputs)
    full = difference(first(wootz.onnx.load(path, "cuda"), inputs), reference)

    def upload(array: Any) -> Any:
        tensor = torch.from_numpy(array).cuda()
        return tensor.bfloat16() if tensor.is_floating_point() else tensor

    tensors = {key: upload(array) for key, array in inputs.items()}
    model = wootz.onnx.load(path, "cuda", precision="bf16")
    eager = module(NETWORKS[name], options.seeded).cuda().bfloat16()
    eager = eager.to(memory_format=torch.channels_last)
    last = [
        x.contiguous(memory_format=torch.channels_last) if x.ndim == 4 else x
        for x in tensors.values()
    ]
    runs: dict[str, Callable[[], Any]] = {
        "wootz": lambda: first(model, tensors),
        "eager": lambda: eager(*last),
    }
    if options.compiled:
        compiled = torch.compile(eager, mode="reduce-overhead", dynamic=False)
        runs["compiled"] = lambda: compiled(*last)
    with torch.inference_mode():
        errors = {
            key: difference(run().float().cpu().numpy(), reference) for key, run in runs.items()
        }
        rounds = [
            {key: mean_seconds(run, GPU_RUNS) for key, run in runs.items()}
            for _ in range(options.rounds + 1)
        ]
    best = {key: min(times[key] for times in rounds) for key in runs}
    print(f"{name}, batch {batch}, on {torch.cuda.get_device_name()}: f32 differs by {full:.1e}")
    for key, seconds in best.items():
        ratio = seconds / best["wootz"]
        print(f"  {key}: {seconds * 1e3:.3f} ms, ratio {ratio:.2f}, differs by {errors[key]:.1e}")
    return full <= F32_TOLERANCE and errors["wootz"] <= BF16_LEEWAY * errors["eager"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--model", nargs="+", choices=NETWORKS, default=["resnet50", "minilm"])
    parser.add_argument("--batch", nargs="+", type=int, help="1 on the CPU, 1 and 64 on CUDA")
    parser.add_argument("--seeded", action="store_true", help="random weights, and no download")
    parser.add_argument("--compiled", action="store_true", help="also torch.compile, on CUDA")
    parser.add_argument("--folder", type=Path, default=Path("target/models"), help="for exports")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--threads", type=int, default=2)
    options, agree = parser.parse_args(), True
    if options.device == "cpu":
        os.environ |= {f"{name}_NUM_THREADS": str(options.threads) for name in THREAD_VARIABLES}
    measure, batches = (on_cpu, [1]) if options.device == "cpu" else (on_gpu, [1, 64])
    for name in options.model:
        path = onnx_file(name, options.folder, options.seeded)
        for batch in options.batch or batches:
            agree &= measure(path, name, batch, options)
    sys.exit(0 if agree else "some results disagree")


if __name__ == "__main__":
    main()
