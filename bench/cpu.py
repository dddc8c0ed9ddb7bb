"""Timing on the CPU: one process for each contender, taking turns."""

import contextlib
import ctypes
import functools
import importlib
import importlib.metadata
import multiprocessing
import os
import platform
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, ClassVar

import array_spellings
import command
import layer_spellings
import onednn
import spellings
from cases import AnyCase, ArrayCase, Case, DisagreementError, LayerCase, Row, Timing
from spellings import Array, Spellings

MODULES = {"wootz": "wootz", "tblis": "pytblis", "torch": "torch", "numpy": "numpy"}
THREAD_VARIABLES = ("OMP", "OPENBLAS", "MKL", "TBLIS", "WOOTZ")
# Huge pages, and no page faults on a contender's temporaries.
MALLOC_TUNABLES = (
    "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=17179869184:glibc.malloc.hugetlb=1"
)
# Large operands repeat this many random numbers, a prime, so that they are quick to make.
PERIOD = 1_000_003
# Results are compared at this many places, and everywhere if they are smaller.
SAMPLES = 1 << 18
# A short call is repeated for this long in each turn.
TURN_SECONDS = 0.03


class CpuBench:
    """The parent's side. Each contender has its own thread pool, hence its own process."""

    CONTENDERS = ("wootz", "tblis", "torch", "numpy", "hptt", "onednn")
    SUITES: ClassVar = {
        "contraction-cpu": ["f32", "f64"],
        "contraction-small": ["f64"],
        "permutation": ["f32"],
        "reduction": ["f32"],
        "array-cpu": [],
        "convolution-cpu": [],
        "convolution-cpu-depthwise": [],
        "convolution-cpu-int8": [],
        "convolution-cpu-gradients": [],
        "layers-cpu": [],
    }
    DTYPES = ("f32", "f64")

    def __init__(
        self, contenders: list[str], threads: int, libraries: dict[str, str], program: Path
    ) -> None:
        """`libraries` has the paths of the contenders that are no Python packages."""
        self.program = program
        # The workers inherit these, and read them as they start.
        os.environ.pop("OPENBLAS_CORETYPE", None)
        os.environ.pop("OPENBLAS_L2_SIZE", None)
        os.environ.update({f"{prefix}_NUM_THREADS": str(threads) for prefix in THREAD_VARIABLES})
        os.environ["GLIBC_TUNABLES"] = MALLOC_TUNABLES
        self.hardware = f"{describe_processor()}, {threads} threads"
        self.versions: dict[str, str] = {}
        self.absent: dict[str, str] = {}
        context = multiprocessing.get_context("spawn")
        self.workers = {name: ProcessPoolExecutor(1, context) for name in contenders}
        starts = {
            name: worker.submit(start, name, threads, libraries.get(name, ""))
            for name, worker in self.workers.items()
        }
        for name, started in starts.items():
            try:
                self.versions[name] = started.result()
            except (ImportError, OSError) as error:
                self.absent[name] = str(error)
                self.workers.pop(name).shutdown()

    def measure(self, case: AnyCase, dtype: str, rounds: int) -> Row:
        samples = {
            name: worker.submit(prepare, case, dtype).result()
            for name, worker in self.workers.items()
        }
        results = [
            (f"{name} {spelling}", sample)
            for name, by_spelling in samples.items()
            for spelling, sample in by_spelling.items()
        ]
        for label, sample in results[1:]:
            if sample.shape != results[0][1].shape:
                raise DisagreementError(f"{label} and {results[0][0]} differ in size")
            difference = float(abs(sample - results[0][1]).max(initial=0))
            scale = abs(results[0][1]).max(initial=0) if isinstance(case, LayerCase) else 1
            if not difference <= case.tolerance(dtype) * scale:
                raise DisagreementError(f"{label} and {results[0][0]} differ by {difference:.3g}")
        row = Row(case, dtype)
        for _ in range(rounds):
            for name, worker in self.workers.items():
                if samples[name]:
                    row.record(name, worker.submit(take_turn).result())
        if isinstance(case, LayerCase) and case.is_native and "wootz" in self.workers:
            row.record("wootz", command.time_case(self.program, case))
        return row


def describe_processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    fields = {key.strip(): value.strip() for key, _, value in (x.partition(":") for x in lines)}
    notable = ("avx2", "fma", "avx512f", "avx512_bf16", "amx_bf16")
    flags = [flag for flag in notable if flag in fields.get("flags", "").split()]
    return " ".join([fields.get("model name", platform.machine()), *flags])


class Worker:
    """The state of a worker's process."""

    name: str
    spell: Callable[[Case, list[Array], Array], Spellings]
    spell_layer: Callable[[LayerCase, list[Array]], Spellings]
    contending: ClassVar[Spellings] = {}


def start(name: str, threads: int, path: str) -> str:
    """Loads this process's library, and returns its version."""
    Worker.name = name
    Worker.spell_layer = functools.partial(layer_spellings.spell, name)
    if name == "onednn":
        library = ctypes.CDLL(path)
        Worker.spell, Worker.spell_layer = lambda *_: {}, functools.partial(onednn.spell, library)
        return onednn.version(library)
    if name == "hptt":
        Worker.spell = functools.partial(spellings.hptt_spellings, ctypes.CDLL(path), threads)
        return Path(path).name
    Worker.spell = getattr(spellings, f"{name}_spellings")
    version = getattr(importlib.import_module(MODULES[name]), "__version__", None)
    return str(version or importlib.metadata.version(MODULES[name]))


def prepare(case: AnyCase, dtype: str) -> dict[str, Array]:
    """Makes the operands, warms every spelling, and returns a sample of each one's result."""
    np = importlib.import_module("numpy")
    Worker.contending.clear()
    wrap = importlib.import_module("torch").from_numpy if Worker.name == "torch" else np.asarray
    if isinstance(case, ArrayCase):
        made = array_spellings.make_inputs(case) if Worker.name in array_spellings.SPELLERS else []
        inputs = [wrap(array) for array in made]
        calls, out = array_spellings.spell(Worker.name, case, inputs), np.empty(0)
    elif isinstance(case, LayerCase):
        if Worker.name not in ("wootz", "torch", "onednn") or (
            Worker.name == "wootz" and case.is_native
        ):
            return {}
        calls, out = Worker.spell_layer(case, layer_spellings.make_inputs(case, "cpu")), np.empty(0)
    else:
        calls, out = spell_einsum(np, case, dtype, wrap)
    if not calls:
        return {}
    samples, seconds = {}, {}
    for spelling, call in calls.items():
        out.fill(np.nan)
        started = time.perf_counter()
        result = call()
        seconds[spelling] = time.perf_counter() - started
        result = np.asarray(result.double() if isinstance(case, LayerCase) else result)
        if not result.flags.c_contiguous and isinstance(case, Case):
            raise DisagreementError(f"{Worker.name} {spelling} gave a strided result")
        drawn = np.random.default_rng(1).choice(max(result.size, 1), SAMPLES)
        places = slice(None) if result.size <= SAMPLES else np.append([0, -1], drawn)
        samples[spelling] = result.reshape(-1)[places].astype(np.float64)
    # One cold call says little about a quick spelling, but enough about a very slow one.
    hopeless = 2 * min(seconds.values()) + TURN_SECONDS
    Worker.contending.update({key: calls[key] for key in calls if seconds[key] < hopeless})
    wait_until_idle()
    return samples


def spell_einsum(
    np: Any, case: Case, dtype: str, wrap: Callable[[Array], Array]
) -> tuple[Spellings, Array]:
    """The worker's spellings on filled operands, and the output that some of them write."""
    random = np.random.default_rng(0)
    out = aligned_array(np, case.shape(case.output), dtype, case.offset)
    inputs = [aligned_array(np, case.shape(letters), dtype, case.offset) for letters in case.inputs]
    calls = Worker.spell(case, [wrap(array) for array in inputs], wrap(out))
    for array in inputs if calls else []:
        fill(array.reshape(-1), random.uniform(-1, 1, min(array.size, PERIOD)).astype(array.dtype))
    return calls, out


def aligned_array(np: Any, shape: tuple[int, ...], dtype: str, offset: int) -> Array:
    element = np.dtype({"f32": np.float32, "f64": np.float64}[dtype])
    size = int(np.prod(shape)) * element.itemsize
    raw = np.empty(size + 128, np.uint8)
    return (
        raw[-raw.ctypes.data % 64 + offset * element.itemsize :][:size].view(element).reshape(shape)
    )


def fill(flat: Array, values: Array) -> None:
    for position in range(0, flat.size, values.size):
        flat[position : position + values.size] = values[: flat.size - position]


def take_turn() -> Timing:
    with threads_apart():
        calls = Worker.contending.items()
        best = min(Timing(time_call(call), spelling) for spelling, call in calls)
    wait_until_idle()
    return best


@contextlib.contextmanager
def threads_apart() -> Iterator[None]:
    """Keeps a pool's threads off the calling thread's core.

    Some schedulers put threads that have been idle on one core, where they spin against each
    other. That has made a threaded product 30 times slower.
    """
    cores = os.sched_getaffinity(0) if sys.platform == "linux" else set()
    if len(cores) < 2:
        yield
        return

    def place(caller: set[int], others: set[int]) -> None:
        for thread in map(int, os.listdir("/proc/self/task")):
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(thread, caller if thread == os.getpid() else others)

    place({min(cores)}, cores - {min(cores)})
    try:
        yield
    finally:
        place(cores, cores)


def time_call(call: Callable[[], Array]) -> float:
    """The best mean of batches that grow until the clock's own cost is negligible."""
    best, calls, deadline = float("inf"), 1, time.perf_counter() + TURN_SECONDS
    while (started := time.perf_counter()) < deadline:
        for _ in range(calls):
            call()
        seconds = time.perf_counter() - started
        best = min(best, seconds / calls)
        calls *= 2 if seconds < TURN_SECONDS / 20 else 1
    return best


def wait_until_idle() -> None:
    """Thread pools spin for a while after a call, which would slow the next contender."""
    for _ in range(50):
        used = time.process_time()
        time.sleep(0.01)
        if time.process_time() - used < 0.002:
            return
