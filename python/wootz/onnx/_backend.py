"""wootz behind ONNX's interface for back ends, which its test suites use."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, defs, helper
from onnx.backend import base

from .. import _wootz
from ._model import Model, load


class Prepared(base.BackendRep):  # type: ignore[misc]
    """A loaded model."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes the inputs by name or in order, and gives outputs that are indexed in both ways."""
        if not isinstance(inputs, Mapping):
            given = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(given) != len(self.model.inputs):
                raise ValueError(
                    f"the model takes {len(self.model.inputs)} inputs, not {len(given)}"
                )
            inputs = {port.name: x for port, x in zip(self.model.inputs, given, strict=True)}
        outputs = self.model.run(inputs)
        kind: type[tuple[Any, ...]] = base.namedtupledict("Outputs", list(outputs))
        return kind(*outputs.values())


class Backend(base.Backend):  # type: ignore[misc]
    """An `onnx.backend.base.Backend`. Its devices are "CPU", "CUDA" and "CUDA:N"."""

    @classmethod
    def is_compatible(cls, model: ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        try:
            cls.prepare(model, device, **kwargs)
        except ValueError:
            return False
        return True

    @classmethod
    def prepare(cls, model: ModelProto, device: str = "CPU", **kwargs: Any) -> Prepared:
        """The keywords are those of `wootz.onnx.load`."""
        return Prepared(load(model.SerializeToString(), device, **kwargs))

    @classmethod
    def run_node(
        cls,
        node: NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        opset = helper.make_opsetid("", kwargs.pop("opset_version", defs.onnx_opset_version()))
        names = [name for name in node.input if name]
        arrays = dict(zip(names, map(np.asarray, inputs), strict=True))
        graph = helper.make_graph(
            [node],
            node.op_type,
            [helper.make_empty_tensor_value_info(name) for name in arrays],
            [helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        model = helper.make_model(graph, opset_imports=[opset])
        return cls.prepare(model, device, **kwargs).run(arrays)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        name = device.strip().lower()
        return name in _wootz.devices() or f"{name}:0" in _wootz.devices()
