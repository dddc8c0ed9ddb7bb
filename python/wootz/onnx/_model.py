"""A loaded model."""

from collections.abc import Mapping
from typing import Any, Unpack

from .. import _wootz
from ..graph._options import Options, StrPath, native
from ..graph._plan import Format, Plan, Runner


class Model(Runner):
    """An ONNX model on one device, with its `inputs` and `outputs`. `load` makes one.

    The first run with given shapes compiles a plan for them. The plans share the weights.
    """

    def __init__(self, native: _wootz.Model) -> None:
        super().__init__(native)
        self._model = native

    @property
    def cached_plans(self) -> int:
        """How many plans it keeps now."""
        return self._model.cached_plans()

    def explain(self, inputs: Mapping[str, Any], format: Format = "text") -> str:
        """As `wootz.graph.Plan.explain`, for the plan of these inputs, which it compiles."""
        return Plan(self._model.plan(self._arrays(inputs))).explain(format)


def load(
    path: StrPath | bytes | bytearray | memoryview,
    device: object = "cpu",
    *,
    cache_size: int = 32,
    **options: Unpack[Options],
) -> Model:
    """Reads a model from a path, or from the bytes of one that has no external data.

    One ValueError lists all the operators and types that are not supported.

    cache_size: how many shapes' plans are kept, those used last.
    The other keywords are those of `wootz.graph.Options`.
    """
    source = bytes(path) if isinstance(path, bytearray | memoryview) else path
    return Model(_wootz.Model(source, native(device, options), cache_size))
