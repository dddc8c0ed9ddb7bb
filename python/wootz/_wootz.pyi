from collections.abc import Sequence
from typing import Any, Literal, SupportsComplex, SupportsFloat, SupportsIndex, TypeAlias, final

_Number: TypeAlias = complex | SupportsComplex | SupportsFloat
_Optimize: TypeAlias = bool | str | Sequence[Any]

__all__ = [
    "Algorithm",
    "Layer",
    "Packs",
    "Plan",
    "__version__",
    "describe",
    "devices",
    "einsum",
    "get_num_threads",
    "matmul",
    "plan",
    "promoted",
    "reduce",
    "set_num_threads",
]
__version__: str

@final
class Algorithm:
    def __new__(
        cls, name: str, /, *arguments: Any, hosted: int = 0, **options: Any
    ) -> Algorithm: ...
    def run(
        self,
        inputs: tuple[Any, ...],
        out: tuple[Any, ...] | None,
        workspace: Any,
        reads_count: bool = False,
        /,
    ) -> tuple[Any, ...]: ...
    def workspace_size(self, inputs: tuple[Any, ...], out: tuple[Any, ...] | None, /) -> int: ...

@final
class Layer:
    def __new__(cls, name: str, /, *arguments: Any, **options: Any) -> Layer: ...
    def for_gradient(self) -> Layer: ...
    def gradient(self, positions: Sequence[int], /) -> Layer: ...
    def run(
        self,
        inputs: tuple[Any, ...],
        out: tuple[Any, ...] | None = None,
        seed: tuple[int, int] | None = None,
        packs: Packs | None = None,
        /,
    ) -> tuple[Any, ...]: ...

@final
class Packs: ...

@final
class Plan:
    def __call__(
        self, *operands: Any, out: Any = None, alpha: _Number = 1, beta: _Number = 0
    ) -> Any: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def operations(self) -> float: ...
    @property
    def workspace_size(self) -> int: ...

def einsum(
    subscripts: Any,
    /,
    *operands: Any,
    out: Any = None,
    alpha: _Number = 1,
    beta: _Number = 0,
    precision: str | None = None,
    dtype: Any = None,
    order: Literal["C", "F", "A", "K"] | None = "C",
    optimize: _Optimize = True,
    memory_limit: SupportsIndex | None = None,
) -> Any: ...
def plan(
    subscripts: Any,
    /,
    *operands: Any,
    precision: str | None = None,
    tune: bool = False,
    dtype: Any = None,
    device: object = None,
    optimize: _Optimize = True,
    memory_limit: SupportsIndex | None = None,
) -> Plan: ...
def matmul(
    x1: Any, x2: Any, /, out: Any = None, *, dtype: Any = None, precision: str | None = None
) -> Any: ...
def reduce(op: str, subscripts: str, x: Any, /) -> Any: ...
def describe(x: Any, /) -> tuple[str, bool]: ...
def promoted(a: str, b: str, /) -> str: ...
def devices() -> list[str]: ...
def set_num_threads(n: SupportsIndex, /) -> None: ...
def get_num_threads() -> int: ...
