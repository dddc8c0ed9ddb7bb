"""The ways in which each library can do a case. Every one delivers a contiguous result.

Libraries are imported only when asked for, so that a process holds one thread pool.
"""

import ctypes
import importlib
import math
from collections.abc import Callable, Sequence
from typing import Any

from cases import Case

# A NumPy array or a PyTorch tensor.
Array = Any
Spellings = dict[str, Callable[[], Array]]
# Letters in groups, each of which becomes one axis.
Groups = list[str]

TORCH_TYPES = {"f16": "float16", "bf16": "bfloat16", "f32": "float32", "f64": "float64"}


def permutation(source: str, target: str) -> list[int]:
    return [source.index(letter) for letter in target]


def wootz_spellings(case: Case, inputs: Sequence[Array], out: Array | None) -> Spellings:
    einsum, subscripts = importlib.import_module("wootz").einsum, case.subscripts
    a, b = inputs[0], inputs[-1]
    # Spelled out, since unpacking the arguments would add a third to the shortest calls.
    if len(inputs) == 1:
        new, into = lambda: einsum(subscripts, a), lambda: einsum(subscripts, a, out=out)
    else:
        new, into = lambda: einsum(subscripts, a, b), lambda: einsum(subscripts, a, b, out=out)
    return {"einsum": new} if out is None else {"einsum": new, "einsum(out=)": into}


def numpy_spellings(case: Case, inputs: Sequence[Array], out: Array) -> Spellings:
    np = importlib.import_module("numpy")
    arguments = (case.subscripts, *inputs)
    contiguous = np.ascontiguousarray
    spellings: Spellings = {}
    if len(inputs) == 2:
        spellings["einsum(optimize=True)"] = lambda: contiguous(
            np.einsum(*arguments, optimize=True)
        )
    elif not case.summed:
        view = inputs[0].transpose(permutation(case.inputs[0], case.output))
        return {"copyto": lambda: np.copyto(out, view) or out}
    else:
        axes, order = summing_axes(case)
        spellings["sum"] = lambda: contiguous(inputs[0].sum(axes).transpose(order))
        spellings |= products_with_ones(np, case, inputs[0], out)
    if case.is_small or len(inputs) == 1:
        spellings["einsum(out=)"] = lambda: np.einsum(*arguments, out=out)
    if case.is_small and (groups := as_matmul(case)):
        a, b, c = matmul_views(case, groups, [*inputs, out], np.transpose)
        spellings["matmul(out=)"] = lambda: (np.matmul(a, b, out=c), out)[1]
        if c.shape == out.shape and c.ndim == 2 and c.flags.c_contiguous:
            spellings["dot(out=)"] = lambda: a.dot(b, out)
    return spellings


def torch_spellings(case: Case, inputs: Sequence[Array], out: Array) -> Spellings:
    torch = importlib.import_module("torch")
    arguments = (case.subscripts, *inputs)
    if len(inputs) == 2:
        spellings: Spellings = {"einsum": lambda: torch.einsum(*arguments).contiguous()}
        if case.is_small and inputs[0].is_cpu and (groups := as_matmul(case)):
            a, b, c = matmul_views(case, groups, [*inputs, out], torch.permute)
            if c.is_contiguous():
                spellings["matmul(out=)"] = lambda: (torch.matmul(a, b, out=c), out)[1]
        return spellings
    if not case.summed:
        view = inputs[0].permute(permutation(case.inputs[0], case.output))
        return {"copy_": lambda: out.copy_(view)}
    axes, order = summing_axes(case)
    return {
        "sum": lambda: inputs[0].sum(axes).permute(order).contiguous(),
        **products_with_ones(torch, case, inputs[0], out),
    }


def tblis_spellings(case: Case, inputs: Sequence[Array], out: Array) -> Spellings:
    pytblis = importlib.import_module("pytblis")
    arguments = (case.subscripts, *inputs)
    if len(inputs) == 2:
        return {"contract(out=)": lambda: pytblis.contract(*arguments, out=out)}
    return {"transpose_add(out=)": lambda: pytblis.transpose_add(*arguments, out=out)}


def hptt_spellings(
    library: ctypes.CDLL, threads: int, case: Case, inputs: Sequence[Array], out: Array
) -> Spellings:
    if len(inputs) == 2 or case.summed:
        return {}
    single = out.itemsize == 4
    transpose = library.sTensorTranspose if single else library.dTensorTranspose
    real, integers = ctypes.c_float if single else ctypes.c_double, ctypes.c_int * out.ndim
    order = integers(*permutation(case.inputs[0], case.output))
    source = (real(1), ctypes.c_void_p(inputs[0].ctypes.data), integers(*inputs[0].shape), None)
    target = (real(0), ctypes.c_void_p(out.ctypes.data), None)
    row_major = 1
    arguments = (order, out.ndim, *source, *target, threads, row_major)
    # The closure holds `inputs`, since the arguments hold only its address.
    return {"TensorTranspose": lambda: (transpose(*arguments), inputs, out)[2]}


def summing_axes(case: Case) -> tuple[tuple[int, ...], list[int]]:
    """The axes that a reduction sums, and the permutation of those that are left."""
    letters = case.inputs[0]
    left = "".join(letter for letter in letters if letter in case.output)
    return tuple(permutation(letters, case.summed)), permutation(left, case.output)


def products_with_ones(library: Any, case: Case, matrix: Array, out: Array) -> Spellings:
    """A 2-D sum as a matrix-vector product, which BLAS does with threads."""
    if len(case.inputs[0]) != 2 or len(case.output) != 1:
        return {}
    rows = matrix if case.inputs[0][0] == case.output else matrix.T
    ones = library.ones(rows.shape[1], dtype=rows.dtype, device=rows.device)
    return {"matmul with ones": lambda: library.matmul(rows, ones, out=out)}


def as_matmul(case: Case) -> list[Groups] | None:
    """The axes of both inputs and the output that make the case one broadcasting matmul."""
    a, b = case.inputs
    k = case.summed
    if k not in a or k not in b:
        return None

    def last_run(own: str, other: str) -> str:
        runs = (case.output[i:j] for j in range(len(case.output), 0, -1) for i in range(j))
        return next((run for run in runs if run in own and not set(run) & set(other)), "")

    m, n = last_run(a, b), last_run(b, a)
    batch = [letter for letter in case.output if letter not in m + n]

    def batch_of(own: str) -> Groups:
        groups = [letter if letter in own else "" for letter in batch]
        return groups if any(groups) else []

    return [[*batch_of(a), m, k], [*batch_of(b), k, n], [*batch, m, n]]


def matmul_views(
    case: Case,
    groups: list[Groups],
    arrays: list[Array],
    permute: Callable[[Array, list[int]], Array],
) -> list[Array]:
    """Views, never copies: each group is a run of neighbouring letters."""
    return [
        permute(array, permutation(letters, "".join(axes))).reshape(
            [math.prod(case.shape(axis)) for axis in axes]
        )
        for array, letters, axes in zip(arrays, (*case.inputs, case.output), groups, strict=True)
    ]
