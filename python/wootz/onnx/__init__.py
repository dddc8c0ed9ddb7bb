"""Runs ONNX models, with no other runtime.

model = wootz.onnx.load("resnet50.onnx", device="cuda", precision="bf16")
logits = model.run({"x": images})["y"]
"""

import importlib as _importlib
import typing as _typing

from ._model import Model, load

if _typing.TYPE_CHECKING:
    from ._backend import Backend as Backend

__all__ = ["Model", "load"]


def __getattr__(name: str) -> _typing.Any:
    """`Backend` needs the onnx package, so it is imported on request."""
    if name != "Backend":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _importlib.import_module("._backend", __name__).Backend
