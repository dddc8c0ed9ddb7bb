"""Timing on a CUDA device: one process, with the data made and compared on the device."""

import functools
import importlib
import itertools
import math
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import array_spellings
import cub
import layer_spellings
import spellings
from cases import AnyCase, ArrayCase, BenchError, Case, DisagreementError, LayerCase, Row, Timing
from events import mean_seconds
from spellings import TORCH_TYPES, Array, Spellings

Call = Callable[[], Array]

# Small calls are timed on the host, over this many queued ones.
QUEUED_CALLS = 200
# Larger ones are queued back to back for about this long.
TURN_SECONDS = 0.004
# Much larger than any L2 cache.
COPY_BYTES = 1 << 29
# A convolution goes round copies of its operands of this size in all, as `wootz bench` does.
ROTATED_BYTES, MOST_COPIES = 128 << 20, 16
# So many calls of a layer are queued while the device waits for so many cycles.
HELD_CALLS, HELD_CYCLES = 16, 10_000_000


class CudaBench:
    """PyTorch holds the data, and is a peer too. JAX is a peer only if asked for."""

    CONTENDERS = ("wootz", "torch", "cudnn", "jax", "cub")
    SUITES: ClassVar = {
        "contraction-gpu": ["f32", "f64", "bf16"],
        "contraction-small": ["f32"],
        "permutation": ["f32"],
        "reduction": ["f32"],
        "array-gpu": [],
        "array-gpu-segments": [],
        "array-gpu-top-k": [],
        "convolution-gpu-forward": [],
        "convolution-gpu-data": [],
        "convolution-gpu-weights": [],
        "attention-gpu": [],
        "layers-gpu": [],
    }
    DTYPES = ("f32", "f64", "bf16")

    def __init__(self, contenders: list[str], cub_program: Path) -> None:
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        try:
            self.torch = importlib.import_module("torch")
        except ImportError as error:
            raise BenchError(f"--device cuda needs PyTorch to hold the data: {error}") from error
        if not self.torch.cuda.is_available():
            raise BenchError(f"PyTorch {self.torch.__version__} finds no CUDA device")
        self.torch.set_float32_matmul_precision("highest")
        self.torch.backends.cudnn.allow_tf32 = False
        self.torch.backends.cudnn.benchmark = True
        self.device = self.torch.device("cuda")
        self.versions: dict[str, str] = {}
        self.absent: dict[str, str] = {}
        self.cub_program = cub_program
        for name in contenders:
            try:
                self.versions[name] = self.version_of(name)
            except (ImportError, OSError) as error:
                self.absent[name] = str(error)
        if "jax" in self.versions:
            importlib.import_module("jax").config.update("jax_enable_x64", True)
        self.bandwidth = self.measure_bandwidth()
        self.hardware = f"{self.torch.cuda.get_device_name()}, copy {self.bandwidth / 1e9:.0f} GB/s"

    def version_of(self, name: str) -> str:
        if name == "cub":
            return str(self.cub_program.resolve(strict=True))
        if name == "cudnn":
            return str(self.torch.backends.cudnn.version())
        return str(getattr(importlib.import_module(name), "__version__", "unknown"))

    def measure(self, case: AnyCase, dtype: str, rounds: int) -> Row:
        if isinstance(case, ArrayCase):
            return self.measure_array(case, rounds)
        if isinstance(case, LayerCase):
            return self.measure_layer(case, rounds)
        torch, element = self.torch, getattr(self.torch, TORCH_TYPES[dtype])

        def empty(letters: str) -> Array:
            flat = torch.empty(case.offset + case.size(letters), dtype=element, device=self.device)
            return flat[case.offset :].view(case.shape(letters))

        torch.manual_seed(0)
        inputs = [empty(letters).uniform_(-1, 1) for letters in case.inputs]
        out = empty(case.output)
        calls = {name: self.spell(name, case, inputs, out) for name in self.versions}
        self.compare(calls, out, case.tolerance(dtype))
        row = Row(case, dtype)
        if len(inputs) == 1:
            row.copy_seconds = case.bytes_moved(dtype) / self.bandwidth
        for _ in range(rounds):
            for name, by_spelling in calls.items():
                clock = self.kernel_seconds if name == "jax" else self.event_seconds
                for spelling, call in by_spelling.items():
                    seconds = self.host_seconds(call) if case.is_small else clock(call)
                    row.record(name, Timing(seconds, spelling))
        return row

    def measure_array(self, case: ArrayCase, rounds: int) -> Row:
        inputs = [
            self.torch.from_numpy(array).to(self.device)
            for array in array_spellings.make_inputs(case)
        ]
        calls = {name: array_spellings.spell(name, case, inputs) for name in self.versions}
        results = (
            (f"{name} {spelling}", call())
            for name, by_spelling in calls.items()
            for spelling, call in by_spelling.items()
        )
        kept = int(inputs[-1].count_nonzero()) if case.algorithm == "select" else None
        first, first_label = None, ""
        for label, result in results:
            values = result.reshape(-1)[:kept].double()
            if first is None:
                first, first_label = values.clone(), label
            if not self.torch.equal(values, first):
                raise DisagreementError(f"{label} and {first_label} differ")
        row = Row(case, case.dtype)
        for _ in range(rounds):
            for name, by_spelling in calls.items():
                for spelling, call in by_spelling.items():
                    row.record(name, Timing(self.event_seconds(call), spelling))
        if "cub" in self.versions and (timing := cub.time_case(self.cub_program, case)):
            row.record("cub", timing)
        return row

    def measure_layer(self, case: LayerCase, rounds: int) -> Row:
        def spell() -> dict[str, Spellings]:
            inputs = layer_spellings.make_inputs(case, "cuda")
            return {name: layer_spellings.spell(name, case, inputs) for name in self.versions}

        copies, row = [spell()], Row(case, case.dtype)
        first, first_label = None, ""
        for name, by_spelling in copies[0].items():
            for spelling, call in by_spelling.items():
                result, label = call().detach(), f"{name} {spelling}"
                if first is None:
                    first, first_label = result, label
                difference = float((result - first).abs_().max() / first.abs().max())
                if not difference <= case.tolerance(case.dtype):
                    raise DisagreementError(f"{label} and {first_label} differ by {difference:.3g}")
        moved = layer_spellings.bytes_moved(case)
        if case.algorithm == "convolution":
            copies += [spell() for _ in range(1, min(-(-ROTATED_BYTES // moved), MOST_COPIES))]
        elif case.algorithm != "attention":
            row.copy_seconds = moved / self.bandwidth
        for _ in range(rounds):
            for name, by_spelling in copies[0].items():
                for spelling in by_spelling:
                    calls = [copy[name][spelling] for copy in copies]
                    row.record(name, Timing(self.held_seconds(calls), spelling))
        return row

    def held_seconds(self, calls: list[Call]) -> float:
        """The calls take turns, and are queued before the first starts: no host time counts."""
        # Results are kept until their turn comes again, so that they rotate too.
        results, turns = [call() for call in calls], itertools.cycle(range(len(calls)))

        def take_turn() -> None:
            turn = next(turns)
            results[turn] = None
            results[turn] = calls[turn]()

        return mean_seconds(take_turn, HELD_CALLS, HELD_CYCLES)

    def spell(self, name: str, case: Case, inputs: list[Array], out: Array) -> Spellings:
        if name == "torch":
            return spellings.torch_spellings(case, inputs, out)
        if name == "wootz":
            # torch.einsum cannot write into a ready output, so in a contraction neither may we.
            return spellings.wootz_spellings(case, inputs, out if len(inputs) == 1 else None)
        # JAX is no faster on small calls, and never finishes compiling some of them.
        if case.is_small or name != "jax":
            return {}
        jax = importlib.import_module("jax")
        self.torch.cuda.synchronize()
        arrays = [jax.dlpack.from_dlpack(tensor) for tensor in inputs]
        einsum = jax.jit(functools.partial(jax.numpy.einsum, case.subscripts, precision="highest"))
        return {"jit(einsum)": lambda: einsum(*arrays).block_until_ready()}

    def compare(self, calls: dict[str, Spellings], out: Array, tolerance: float) -> None:
        """Warms every spelling, and checks every element of its result against the first one's."""
        first, first_label = None, ""
        for name, by_spelling in calls.items():
            for spelling, call in by_spelling.items():
                out.fill_(math.nan)
                result = self.torch.from_dlpack(call()) if name == "jax" else call()
                label = f"{name} {spelling}"
                if result.shape != out.shape or not result.is_contiguous():
                    raise DisagreementError(f"{label} gave a strided or misshapen result")
                if first is None:
                    first, first_label = result.clone(), label
                difference = float((result - first).abs_().max())
                if not difference <= tolerance:
                    raise DisagreementError(f"{label} and {first_label} differ by {difference:.3g}")

    def measure_bandwidth(self) -> float:
        """Bytes read plus bytes written a second."""
        source = self.torch.rand(COPY_BYTES // 4, device=self.device)
        target = self.torch.empty_like(source)
        seconds = min(self.event_seconds(lambda: target.copy_(source)) for _ in range(5))
        return 2 * COPY_BYTES / seconds

    def event_seconds(self, call: Call) -> float:
        def mean_of(count: int) -> float:
            # This call keeps the device busy while the host queues the first timed one.
            call()
            return mean_seconds(call, count)

        once = mean_of(1)
        count = min(int(TURN_SECONDS / once), QUEUED_CALLS)
        return once if count < 2 else mean_of(count)

    def host_seconds(self, call: Call) -> float:
        """Includes the wait for the last call, so that a slow kernel cannot hide in the queue."""
        self.torch.cuda.synchronize()
        started = time.perf_counter()
        for _ in range(QUEUED_CALLS):
            call()
        self.torch.cuda.synchronize()
        return (time.perf_counter() - started) / QUEUED_CALLS

    def kernel_seconds(self, call: Call) -> float:
        """JAX's stream takes no outside events, so this sums its kernels' times from CUPTI.

        PyTorch's profiler is the way to CUPTI: it sees every kernel of the process.
        """
        profiler: Any = importlib.import_module("torch.profiler")
        count = 3
        self.torch.cuda.synchronize()
        with profiler.profile(activities=[profiler.ProfilerActivity.CUDA]) as profile:
            for _ in range(count):
                call()
        on_device = self.torch.autograd.DeviceType.CUDA
        events = [event for event in profile.events() if event.device_type == on_device]
        if not events:
            raise BenchError("CUPTI recorded none of JAX's kernels")
        return float(sum(event.time_range.elapsed_us() for event in events)) / 1e6 / count
