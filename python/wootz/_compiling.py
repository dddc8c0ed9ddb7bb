"""Introduces wootz's functions to `torch.compile`, which takes seconds to import, once it is."""

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

COMPILER = "torch._dynamo"


class Watcher:
    """Finds the compiler as Python would, and calls `then` with it when it has been imported."""

    def __init__(self, then: Callable[[Any], None]) -> None:
        self.then = then

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == COMPILER else None
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def exec_module(module: ModuleType) -> None:
                execute(module)
                self.then(module)

            spec.loader.exec_module = exec_module  # type: ignore[method-assign]
        return spec


def allow_in_graphs(functions: list[Any]) -> None:
    """The compiler then calls them with its stand-ins for tensors, and records their operators."""

    def introduce(compiler: Any) -> None:
        compiler.allow_in_graph(functions)

    if COMPILER in sys.modules:
        introduce(sys.modules[COMPILER])
    else:
        sys.meta_path.insert(0, Watcher(introduce))
