"""Builds a graph."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any, Self, Unpack

import numpy as np

from .. import _wootz
from .._dtypes import unambiguous
from ._options import Options, StrPath, native
from ._plan import Format, Plan, Port, ports
from ._value import Value


class Graph:
    """Tensors of fixed shapes, and the operations between them.

    A node is added by giving a `Value` to an operator, to one of wootz's functions, or to `apply`.
    It is checked at once. An array among its operands is copied, and becomes a constant.
    """

    def __init__(self) -> None:
        self._builder = _wootz.Builder()
        self._plans: dict[str, Plan] = {}

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Reads what `save` wrote, or a graph in hipDNN's JSON.

        A saved array operation may hold C++, which a GPU will run: load only what you trust.
        """
        graph = cls()
        graph._builder = _wootz.Builder.load(path)
        return graph

    def save(self, path: StrPath) -> None:
        """Writes JSON to `path`, and any constants to that name with ".safetensors" added."""
        self._builder.save(path)

    @property
    def inputs(self) -> list[Port]:
        return ports(self._builder.ports()[0])

    @property
    def outputs(self) -> list[Port]:
        return ports(self._builder.ports()[1])

    def input(
        self,
        name: str,
        shape: Sequence[int],
        dtype: Any = "float32",
        *,
        strides: Sequence[int] | None = None,
    ) -> Value:
        """Declares an input. `strides` are in elements; a run may give others, at a copy's cost."""
        self._plans.clear()
        return self._value(self._builder.input(name, tuple(shape), unambiguous(dtype), strides))

    def constant(self, array: Any, *, name: str = "constant") -> Value:
        """A copy of an array, which is saved under this name."""
        detached = array.detach() if hasattr(array, "detach") else array
        return self._value(self._builder.constant(name, detached))

    def output(self, name: str, value: Value, *, strides: Sequence[int] | None = None) -> None:
        """Makes a value an output. The others are virtual, and may never be stored."""
        self._plans.clear()
        self._builder.output(name, value, strides)

    def apply(self, op: str, /, *inputs: Any, name: str | None = None, **attributes: Any) -> Any:
        """Adds an operation by the name and the attributes that it has in a saved graph.

        Gives its output, or a tuple of several. A number takes the type of the first value.
        """
        for key in ("dtype", "output_dtype"):
            unambiguous(attributes.get(key))
        node = _wootz.Node(op, json.dumps(plain(attributes)))
        # A condition says nothing of what it chooses between.
        peers = inputs[1:] if op == "where" else inputs
        outputs = self._add(node, tuple(self._number(x, peers) for x in inputs), name)
        return outputs[0] if len(outputs) == 1 else outputs

    def where(self, condition: Any, a: Any, b: Any) -> Value:
        """`a` where the boolean `condition` is true, and else `b`."""
        return self.apply("where", condition, a, b)  # type: ignore[no-any-return]

    def compile(self, device: object = "cpu", **options: Unpack[Options]) -> Plan:
        """Makes the graph ready to run on a device such as "cuda:0". See `Options`."""
        return Plan(self._builder.compile(native(device, options)))

    def run(self, inputs: Mapping[str, Any], *, device: object = "cpu") -> dict[str, Any]:
        """As `Plan.run`, with a plan of the default options that the graph keeps."""
        if (plan := self._plans.get(str(device))) is None:
            plan = self._plans[str(device)] = self.compile(device)
        return plan.run(inputs)

    def explain(self, format: Format = "text", *, device: object = "cpu") -> str:
        """As `Plan.explain`, with the default options."""
        return self.compile(device).explain(format)

    def _value(self, handle: _wootz.Handle) -> Value:
        value = Value(handle)
        value.graph = self
        return value

    def _number(self, operand: Any, peers: Sequence[Any]) -> Any:
        """A Python number as a constant, whose type follows its peers' as in NumPy."""
        if type(operand) not in (bool, int, float, complex):
            return operand
        dtype: Any = next((peer.dtype for peer in peers if isinstance(peer, Value)), None)
        if dtype is None or not (dtype == "bfloat16" and type(operand) is not complex):
            dtype = np.result_type({"bfloat16": "float32", None: "bool"}.get(dtype, dtype), operand)
        return self._value(self._builder.scalar(operand, dtype))

    def _add(
        self, node: _wootz.Node, inputs: tuple[Any, ...], name: str | None = None
    ) -> tuple[Value, ...]:
        values = [x if isinstance(x, Value) else self.constant(x) for x in inputs]
        return tuple(map(self._value, self._builder.add(node, values, name)))


def plain(value: Any) -> Any:
    """As JSON can hold it."""
    if isinstance(value, dict):
        return {key: plain(entry) for key, entry in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(entry) for entry in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
