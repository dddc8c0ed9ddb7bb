"""Fast einsum, sorts, layers and ONNX models for NumPy, PyTorch, CuPy and JAX, on CPUs and GPUs.

>>> import numpy as np, wootz
>>> wootz.einsum("ij,j->i", np.eye(2), np.array([3.0, 4.0]))
array([3., 4.])
>>> wootz.sort(np.array([3, 1, 9, 2]), offsets=[0, 2, 4])
array([1, 3, 2, 9])
"""

import importlib as _importlib
import types as _types

from . import graph, nn, onnx
from ._algorithm import Cpp, workspace_size
from ._axes import tensordot, transpose
from ._compiling import allow_in_graphs as _allow_in_graphs
from ._elementwise import adjacent_difference, copy_ranges, for_each, transform
from ._folds import reduce, reduce_by_key, scan, scan_by_key
from ._histogram import histogram
from ._include import get_include
from ._selection import (
    partition,
    partition3,
    repeated_runs,
    run_length_decode,
    run_length_encode,
    select,
    unique,
    unique_by_key,
    unique_consecutive,
)
from ._sorting import argsort, merge, merge_by_key, searchsorted, sort, sort_by_key, topk
from ._wootz import (
    Plan,
    __version__,
    devices,
    einsum,
    get_num_threads,
    matmul,
    plan,
    set_num_threads,
)
from .graph import Graph

__all__ = [
    "Cpp",
    "Graph",
    "Plan",
    "__version__",
    "adjacent_difference",
    "argsort",
    "copy_ranges",
    "devices",
    "einsum",
    "for_each",
    "get_include",
    "get_num_threads",
    "graph",
    "histogram",
    "matmul",
    "merge",
    "merge_by_key",
    "nn",
    "onnx",
    "partition",
    "partition3",
    "plan",
    "reduce",
    "reduce_by_key",
    "repeated_runs",
    "run_length_decode",
    "run_length_encode",
    "scan",
    "scan_by_key",
    "searchsorted",
    "select",
    "set_num_threads",
    "sort",
    "sort_by_key",
    "tensordot",
    "topk",
    "transform",
    "transpose",
    "unique",
    "unique_by_key",
    "unique_consecutive",
    "workspace_size",
]

_layers = [getattr(nn, name) for name in nn.__all__ if name.islower()]
_allow_in_graphs([einsum, matmul, tensordot, transpose, *_layers])


def __getattr__(name: str) -> _types.ModuleType:
    """The modules that import another library come when they are first named."""
    if name in ("dask", "torch"):
        return _importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
