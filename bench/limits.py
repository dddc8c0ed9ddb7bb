#!/usr/bin/env python3
"""What it costs to refuse input past each limit, and how the cost grows with the input below it.

Exits with 1 if a refusal takes a second or 200 MB, or ten times the job costs twenty times more.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

PROGRAM = Path(__file__).parents[1] / "target/release/wootz"
# Writes a job of some size in the current folder, and returns the command's arguments.
Job = Callable[[int], str]


def text_job(arguments: str, text: Callable[[int], str]) -> Job:
    def write(size: int) -> str:
        Path(arguments.replace("=", " ").split()[-1]).write_text(text(size), "utf-8")
        return arguments

    return write


def chain(operands: int) -> str:
    letters = [chr(0x4E00 + number) for number in range(operands + 1)]
    inputs = ",".join(map(str.__add__, letters, letters[1:]))
    extents = " ".join(f"{letter}=2" for letter in letters)
    return f"explain {inputs}->{letters[0]}{letters[-1]} {extents}"


def saved_graph(count: int) -> str:
    step = {"op": "nn.softmax", "attributes": {"axis": 0}}
    nodes = [{"name": f"n{at}", **step, "inputs": [at], "outputs": [at + 1]} for at in range(count)]
    inputs = [{"name": "x", "id": 0, "dtype": "f32", "shape": [2]}]
    parts = {"inputs": inputs, "nodes": nodes, "outputs": [{"name": "y", "id": count}]}
    return json.dumps({"format": "wootz graph", "version": 1, **parts})


def vector(count: int) -> str:
    import numpy as np

    np.save("x.npy", np.ones(count, ">f4"))
    return "einsum i,i->i x.npy x.npy -o y.npy"


def graph(count: int) -> str:
    vector(2)
    return text_job("run --input x=x.npy -o out f.json", saved_graph)(count)


def model(count: int) -> str:
    from onnx import TensorProto, helper, save

    vector(2)
    nodes = [helper.make_node("Softmax", [f"v{at}"], [f"v{at + 1}"]) for at in range(count)]
    x, y = (helper.make_tensor_value_info(f"v{at}", TensorProto.FLOAT, [2]) for at in (0, count))
    save(helper.make_model(helper.make_graph(nodes, "", [x], [y])), "f.onnx")
    return "run --input v0=x.npy -o out f.onnx"


def tuning(count: int) -> str:
    line = "wootz-tuning-1\tdevice\t{:0>200}\tkernel\t0\n"
    Path("f").write_text("".join(map(line.format, range(count))))
    return "explain ij,jk->ik i=64 j=64 k=64 --tuning-file f"


SUITE = "bench --suite f"
DESCRIPTORS = text_job("benchdnn --dry-run --conv --batch=f", lambda n: "ic1ih1oc1kh1\n" * n)
DRIVER_LINES = text_job("miopen --dry-run --batch f", lambda n: "conv -F 1\n" * n)
PAST: dict[str, tuple[Job, int]] = {
    "modes": (text_job(SUITE, lambda n: f"einsum\textents\n{'i' * n}\ti=1"), 16_000_000),
    "operands": (text_job(SUITE, lambda n: f"einsum\textents\n{'i,' * n}i\ti=1"), 8_000_000),
    "nodes of a saved graph": (graph, 1_000_001),
    "nodes of a model": (model, 1_000_001),
    "bytes of a problem file": (text_job(SUITE, lambda n: "x" * n), 500_000_000),
    "descriptors": (DESCRIPTORS, 1_000_001),
    "driver lines": (DRIVER_LINES, 1_000_001),
}
BELOW: dict[str, tuple[Job, int]] = {
    "operands": (chain, 1_000),
    "nodes of a saved graph": (graph, 20_000),
    "nodes of a model": (model, 20_000),
    "elements of a .npy file": (vector, 10_000_000),
    "descriptors": (DESCRIPTORS, 10_000),
    "driver lines": (DRIVER_LINES, 10_000),
    "lines of a tuning file": (tuning, 20_000),
}


def cost(program: Path, name: str, table: str, factor: int, status: int) -> tuple[float, float]:
    """Seconds and megabytes."""
    # A child's peak starts from its parent's size, so another process makes the large inputs.
    with multiprocessing.Pool(1) as maker:
        arguments = maker.apply(write_job, (os.getcwd(), table, name, factor))
    started = time.perf_counter()
    with tempfile.TemporaryFile() as log:
        command = [str(program), *arguments.split(), "--device=cpu"]
        child = subprocess.Popen(command, stdout=log, stderr=log)
        _, ending, usage = os.wait4(child.pid, 0)
        if os.waitstatus_to_exitcode(ending) != status:
            log.seek(0)
            sys.exit(f"{name}: {log.read(500).decode(errors='replace')}")
    return time.perf_counter() - started, usage.ru_maxrss / 1000


def write_job(folder: str, table: str, name: str, factor: int) -> str:
    os.chdir(folder)
    job, size = (PAST if table == "past" else BELOW)[name]
    return job(size * factor)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wootz", type=Path, default=PROGRAM, help="the command")
    program, worst = parser.parse_args().wootz.resolve(), 0.0
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name, (_, size) in PAST.items():
            seconds, megabytes = cost(program, name, "past", 1, 2)
            print(f"refused {size:11,} {name:24} {seconds:6.2f} s {megabytes:5.0f} MB", flush=True)
            worst = max(worst, seconds, megabytes / 200)
        for name, (_, size) in BELOW.items():
            small, large = (cost(program, name, "below", factor, 0) for factor in (1, 10))
            growth = [after / before for before, after in zip(small, large, strict=True)]
            print(
                f"ran     {10 * size:11,} {name:24} {large[0]:6.2f} s {large[1]:5.0f} MB,"
                f" {growth[0]:4.1f} and {growth[1]:4.1f} times a tenth's",
                flush=True,
            )
            worst = max(worst, *(one / 20 for one in growth))
    return int(worst >= 1)


if __name__ == "__main__":
    sys.exit(main())
