"""A compiled graph, and what it shares with a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from .. import _wootz

Format = Literal["text", "dot"]


@dataclass(frozen=True, kw_only=True)
class Port:
    """An input or an output. A model may leave its type or its shape open, or name an extent."""

    name: str
    dtype: str | None
    shape: tuple[int | str, ...] | None


@dataclass(frozen=True, kw_only=True)
class KernelTime:
    """One kernel's time, with the names of the nodes that it computes."""

    nodes: tuple[str, ...]
    operation: str
    seconds: float


def ports(described: Sequence[Any]) -> list[Port]:
    return [
        Port(name=name, dtype=dtype, shape=None if shape is None else tuple(shape))
        for name, dtype, shape in described
    ]


class Runner:
    """Something with named inputs and outputs."""

    def __init__(self, native: _wootz.Compiled | _wootz.Model) -> None:
        self._runner = native
        self._inputs, self._outputs = map(ports, native.ports())

    @property
    def inputs(self) -> list[Port]:
        return list(self._inputs)

    @property
    def outputs(self) -> list[Port]:
        return list(self._outputs)

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """Computes the outputs, as new arrays. Any number of threads may call it at once.

        If some input is on the GPU, the outputs are of its kind and stay there, and the work goes
        on its library's current stream. Otherwise they are on the host, of the first input's kind.
        """
        return self._runner.run(self._arrays(inputs))

    def profile(self, inputs: Mapping[str, Any]) -> list[KernelTime]:
        """Runs twice, and times each kernel of the second run by itself."""
        return [
            KernelTime(nodes=tuple(nodes), operation=operation, seconds=seconds)
            for nodes, operation, seconds in self._runner.profile(self._arrays(inputs))
        ]

    def _arrays(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """With lists and numbers in the types of their inputs, unless that would change them."""
        if not isinstance(inputs, Mapping):
            raise TypeError(f"the inputs must be a mapping from their names, not {type(inputs)}")
        arrays = dict(inputs)
        for port in self._inputs:
            name, dtype = port.name, port.dtype
            if isinstance(arrays.get(name), list | tuple | int | float) and dtype != "bfloat16":
                given = np.asarray(arrays[name])
                typed = given.astype(dtype or given.dtype)
                fits = typed.dtype.kind in "fc" or np.array_equal(typed, given)
                arrays[name] = typed if fits else given
        return arrays


class Plan(Runner):
    """A graph with its kernels chosen and its weights on one device. Printing it explains it."""

    def __init__(self, native: _wootz.Compiled) -> None:
        super().__init__(native)
        self._compiled = native

    @property
    def kernel_count(self) -> int:
        return self._compiled.sizes()[0]

    @property
    def weights_size(self) -> int:
        """In bytes."""
        return self._compiled.sizes()[1]

    @property
    def arena_size(self) -> int:
        """The bytes that one run needs for its values."""
        return self._compiled.sizes()[2]

    def explain(self, format: Format = "text") -> str:
        """The kernels, the nodes that each computes, and the memory: as text, or for Graphviz."""
        if format not in ("text", "dot"):
            raise ValueError(f"unknown format {format!r}; the choices are text and dot")
        return self._compiled.explain(format == "dot")

    def __str__(self) -> str:
        return self.explain()
