"""What the native half needs to know of PyTorch, CuPy and JAX. It never imports one of them."""

import abc
import functools
import importlib.util
import math
import numbers
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Shape = tuple[int, ...]

# The bits of `Library.check`.
CONJUGATED = 1
NEGATED = 2


class Library(abc.ABC):
    """One library's arrays."""

    # Whether it orders its work, and the reuse of its memory, on `current_stream`. If not, a call
    # on a GPU waits for its own work before it returns.
    has_streams = True

    def check_type(self, kind: Any) -> None:  # noqa: B027
        """Refuses a subclass whose values are not its stored elements."""

    def deputy(self, array: Any) -> Any:
        """A module with the `einsum` and `matmul` to use, if the library must see the call."""
        return None

    def check(self, array: Any, is_out: bool) -> int:
        """Refuses an unfit array, and tells how its values differ from its stored elements."""
        return 0

    def are_plain(self, inputs: tuple[Any, ...], any_complex: bool) -> bool:
        """Whether `check` gives 0 for each. A repeated call asks this instead."""
        return not any(self.check(array, False) for array in inputs)

    def resolve(self, array: Any) -> Any:
        """An array with the same values, for which `check` gives 0."""
        return array

    def realign(self, array: Any) -> Any:
        """A copy of an array whose elements are misaligned, if the library can make one."""
        return array

    @abc.abstractmethod
    def export(self, array: Any) -> object:
        """A DLPack capsule, with elements that are ready for work on `current_stream`."""

    @abc.abstractmethod
    def current_stream(self, ordinal: int) -> int:
        """The driver's handle of this thread's stream on a GPU."""

    @abc.abstractmethod
    def allocator(self, like: Any, shape: Shape, strides: Shape, dtype: str) -> Callable[[], Any]:
        """Makes packed arrays on the device of `like`, which it must not keep alive."""

    def is_out_of_memory(self, error: BaseException) -> bool:
        """Whether an allocator's error should become a `MemoryError`."""
        return False

    @abc.abstractmethod
    def upload(self, like: Any, array: np.ndarray) -> Any:
        """A copy of `array` on the device of `like`."""

    def note_written(self, out: Any) -> None:  # noqa: B027
        """Notes that the elements of `out` have changed."""


class Torch(Library):
    def __init__(self, torch: Any) -> None:
        self.torch = torch
        self.forward_ad = torch.autograd.forward_ad
        self.is_tracing = torch._C._is_tracing
        self.has_modes = torch._C._len_torch_dispatch_stack

    def check_type(self, kind: Any) -> None:
        if kind.__torch_dispatch__ is not self.torch.Tensor.__torch_dispatch__:
            raise TypeError(f"the elements of {kind} cannot be read: it defines __torch_dispatch__")

    def deputy(self, array: Any) -> Any:
        if self.has_modes() or (array.requires_grad and self.torch.is_grad_enabled()):
            return self.recorder
        return None

    @functools.cached_property
    def recorder(self) -> Any:
        return importlib.import_module(".torch._einsum", __package__)

    def check(self, array: Any, is_out: bool) -> int:
        if array.requires_grad and self.torch.is_grad_enabled():
            raise ValueError(
                "a tensor requires grad, but this call records no gradients; "
                "pass tensor.detach(), or call it under torch.no_grad()"
            )
        if self.is_tracing():
            raise TypeError("torch.jit.trace cannot record what wootz computes")
        # Reading the level first spares each call the microsecond that unpacking takes.
        in_dual_level = self.forward_ad._current_level >= 0
        if in_dual_level and self.forward_ad.unpack_dual(array).tangent is not None:
            raise ValueError("a tensor has a tangent, but wootz carries no forward gradients")
        if is_out and array.is_inference() and not self.torch.is_inference_mode_enabled():
            raise ValueError("out is an inference tensor, and read-only outside inference mode")
        return CONJUGATED * array.is_conj() | NEGATED * array.is_neg()  # type: ignore[no-any-return]

    def are_plain(self, inputs: tuple[Any, ...], any_complex: bool) -> bool:
        if self.is_tracing() or self.has_modes() or self.forward_ad._current_level >= 0:
            return False
        for array in inputs:
            if array.requires_grad and self.torch.is_grad_enabled():
                return False
            if array.is_neg() or (any_complex and array.is_conj()):
                return False
        return True

    def resolve(self, array: Any) -> Any:
        return array.resolve_conj().resolve_neg()

    def realign(self, array: Any) -> Any:
        return array.clone() if array.is_cpu else array

    def export(self, array: Any) -> object:
        # Unlike `__dlpack__`, this takes tensors with lazy flags and those that require grad.
        return self.torch.to_dlpack(array)

    def current_stream(self, ordinal: int) -> int:
        return int(self.torch.cuda.current_stream(ordinal).cuda_stream)

    def allocator(self, like: Any, shape: Shape, strides: Shape, dtype: str) -> Callable[[], Any]:
        # What torch.compile's programs allocate with, in under half of `torch.empty`'s time.
        torch, direct = self.torch, self.torch._C._dynamo.guards
        arguments = (shape, strides, getattr(torch, dtype))
        if like.is_cpu:
            return functools.partial(direct._empty_strided_cpu, *arguments)
        on_current_gpu = functools.partial(direct._empty_strided_cuda, *arguments)
        ordinal = like.get_device()

        def on_its_gpu() -> Any:
            if torch._C._cuda_getDevice() == ordinal:
                return on_current_gpu()
            with torch.cuda.device(ordinal):
                return on_current_gpu()

        return on_current_gpu if torch.cuda.device_count() == 1 else on_its_gpu

    def is_out_of_memory(self, error: BaseException) -> bool:
        on_gpu = isinstance(error, self.torch.cuda.OutOfMemoryError)
        return on_gpu or "DefaultCPUAllocator" in str(error)

    def upload(self, like: Any, array: np.ndarray) -> Any:
        return self.torch.as_tensor(array, device=like.device)

    def note_written(self, out: Any) -> None:
        self.torch.autograd.graph.increment_version(out)


class CuPy(Library):
    def __init__(self, cupy: Any) -> None:
        self.cupy = cupy

    def check(self, array: Any, is_out: bool) -> int:
        # CuPy's DLPack export would round such a stride.
        if math.gcd(*array.strides) % array.itemsize:
            raise ValueError(f"strides {array.strides} are not multiples of {array.itemsize} bytes")
        return 0

    def export(self, array: Any) -> object:
        # -1 asks for no ordering: the work goes on CuPy's own stream.
        with array.device:
            return array.__dlpack__(stream=-1)

    def current_stream(self, ordinal: int) -> int:
        return int(self.cupy.cuda.get_current_stream(ordinal).ptr)

    def allocator(self, like: Any, shape: Shape, strides: Shape, dtype: str) -> Callable[[], Any]:
        ordinal, order = like.device.id, sorted(range(len(shape)), key=lambda axis: -strides[axis])
        stored, back = [shape[axis] for axis in order], np.argsort(order).tolist()

        def allocate() -> Any:
            with self.cupy.cuda.Device(ordinal):
                array = self.cupy.empty(stored, dtype)
            return array if order == sorted(order) else array.transpose(back)

        return allocate

    def upload(self, like: Any, array: np.ndarray) -> Any:
        with like.device:
            return self.cupy.asarray(array)


class Jax(Library):
    has_streams = False

    def __init__(self, jax: Any) -> None:
        self.jax = jax
        # A compiled function's result is a buffer of its own, which no other array shares.
        self.zeros = jax.jit(jax.numpy.zeros, static_argnums=(0, 1))

    def check_type(self, kind: Any) -> None:
        if issubclass(kind, self.jax.core.Tracer):
            raise TypeError("wootz needs real arrays, so JAX cannot trace it in jit, grad or vmap")

    def check(self, array: Any, is_out: bool) -> int:
        if is_out:
            raise ValueError("out is a JAX array, which is read-only")
        return 0

    def export(self, array: Any) -> object:
        return array.block_until_ready().__dlpack__()

    def current_stream(self, ordinal: int) -> int:
        return 0

    def allocator(self, like: Any, shape: Shape, strides: Shape, dtype: str) -> Callable[[], Any]:
        """Always in C order, and with at most 32 bits unless JAX has 64 enabled."""
        jax, (device,) = self.jax, like.devices()

        def allocate() -> Any:
            with jax.default_device(device), jax.ensure_compile_time_eval():
                zeros = self.zeros(shape, jax.dtypes.canonicalize_dtype(dtype))
                return jax.device_put(zeros, device).block_until_ready()

        return allocate

    def is_out_of_memory(self, error: BaseException) -> bool:
        return "RESOURCE_EXHAUSTED" in str(error)

    def upload(self, like: Any, array: np.ndarray) -> Any:
        return self.jax.device_put(array, *like.devices())


LIBRARIES = (("torch", "Tensor", Torch), ("cupy", "ndarray", CuPy), ("jax", "Array", Jax))


def adapter_of(operand: object) -> Library | None:
    for name, array_type, adapter in LIBRARIES:
        module = sys.modules.get(name)
        if module is not None and isinstance(operand, getattr(module, array_type)):
            return adapt(adapter, module)
    return None


def library_of(operand: object) -> Library | None:
    if (library := adapter_of(operand)) is not None:
        library.check_type(type(operand))
    return library


def deputy_of(operand: object) -> Any:
    library = adapter_of(operand)
    return library and library.deputy(operand)


@functools.cache
def adapt(adapter: Any, module: Any) -> Library:
    library: Library = adapter(module)
    return library


def compiler_folders() -> list[Path]:
    """Wherever Python would import NVIDIA's wheels from, and the wheels that may hold ROCm."""

    def folders_of(package: str) -> list[Path]:
        spec = importlib.util.find_spec(package)
        return [Path(folder) for folder in (spec and spec.submodule_search_locations) or []]

    rocm = folders_of("_rocm_sdk_core") + folders_of("torch")
    return [folder.parent for folder in folders_of("nvidia")] + rocm


def to_numpy(operand: Any) -> np.ndarray:
    """A view of anything with DLPack or a buffer, or else a copy."""
    if hasattr(operand, "__dlpack__") and not hasattr(operand, "__array__"):
        try:
            return np.from_dlpack(operand)
        except (BufferError, RuntimeError) as error:
            raise TypeError(f"the elements of {type(operand)} cannot be read: {error}") from error
    return np.asarray(operand)


def to_number(number: Any, name: str) -> complex:
    """A Python number. A tensor is refused: reading it would wait for a GPU or drop a gradient."""
    if isinstance(number, numbers.Integral):
        return int(number)
    is_numpy = isinstance(number, np.generic | np.ndarray) and number.ndim == 0
    if isinstance(number, numbers.Number) or (is_numpy and np.can_cast(number.dtype, complex)):
        return complex(number)
    raise TypeError(f"{name} must be a number, not {type(number)}")
