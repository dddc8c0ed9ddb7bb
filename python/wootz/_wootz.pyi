from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import (
    Any,
    Literal,
    Self,
    SupportsComplex,
    SupportsFloat,
    SupportsIndex,
    TypeAlias,
    final,
)

_Number: TypeAlias = complex | SupportsComplex | SupportsFloat
_Optimize: TypeAlias = bool | str | Sequence[Any]
_Path: TypeAlias = str | PathLike[str]
_Profile: TypeAlias = list[tuple[list[str], str, float]]

__all__ = [
    "Algorithm",
    "Builder",
    "Compiled",
    "Handle",
    "Layer",
    "Model",
    "Node",
    "Options",
    "Packs",
    "Plan",
    "__version__",
    "describe",
    "devices",
    "einsum",
    "engines",
    "get_num_threads",
    "matmul",
    "outline",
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
    @property
    def checks_indices(self) -> bool: ...
    def for_gradient(self) -> Layer: ...
    def trusting(self) -> Layer: ...
    def to_json(self) -> str: ...
    @staticmethod
    def from_json(text: str) -> Layer: ...
    def outputs(
        self, inputs: Sequence[tuple[Any, Sequence[int], Sequence[int]]]
    ) -> list[tuple[str, list[int], list[int]]]: ...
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
class Node:
    def __new__(cls, name: str, attributes: str) -> Node: ...

class Handle:
    def __new__(cls, other: Handle) -> Self: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> str: ...

@final
class Options:
    def __new__(
        cls,
        device: str,
        precision: str | None,
        check_indices: bool | None,
        plugins: Sequence[_Path],
        engine: str | None,
        knobs: list[tuple[str, str]],
    ) -> Options: ...

@final
class Builder:
    @staticmethod
    def load(path: _Path) -> Builder: ...
    def save(self, path: _Path) -> None: ...
    def input(
        self, name: str, shape: tuple[int, ...], dtype: Any, strides: Sequence[int] | None
    ) -> Handle: ...
    def constant(self, name: str, data: Any) -> Handle: ...
    def scalar(self, number: complex, dtype: Any) -> Handle: ...
    def add(self, node: Node, inputs: Sequence[Handle], name: str | None) -> list[Handle]: ...
    def output(self, name: str, value: Handle, strides: Sequence[int] | None) -> None: ...
    def ports(self) -> list[list[Any]]: ...
    def compile(self, options: Options) -> Compiled: ...

@final
class Compiled:
    def run(self, inputs: dict[str, Any]) -> dict[str, Any]: ...
    def profile(self, inputs: dict[str, Any]) -> _Profile: ...
    def explain(self, as_dot: bool) -> str: ...
    def ports(self) -> list[list[Any]]: ...
    def sizes(self) -> list[int]: ...

@final
class Model:
    def __new__(cls, source: _Path | bytes, options: Options, cache_size: int) -> Model: ...
    def run(self, inputs: dict[str, Any]) -> dict[str, Any]: ...
    def profile(self, inputs: dict[str, Any]) -> _Profile: ...
    def plan(self, inputs: dict[str, Any]) -> Compiled: ...
    def cached_plans(self) -> int: ...
    def ports(self) -> list[list[Any]]: ...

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
def outline(
    describe: Callable[[Any], tuple[tuple[int, ...], Any]],
    subscripts: Any,
    /,
    *operands: Any,
    precision: str | None = None,
    dtype: Any = None,
    optimize: _Optimize | None = None,
    memory_limit: SupportsIndex | None = None,
) -> list[tuple[list[int], str, str]]: ...
def reduce(op: str, subscripts: str, x: Any, /) -> Any: ...
def describe(x: Any, /) -> tuple[str, bool]: ...
def promoted(a: Any, b: Any, /) -> str: ...
def engines(options: Options) -> list[tuple[str, int, Path | None, list[list[str]]]]: ...
def devices() -> list[str]: ...
def set_num_threads(n: SupportsIndex, /) -> None: ...
def get_num_threads() -> int: ...
