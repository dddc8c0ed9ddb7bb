"""Takes PyTorch's calls as a program makes them."""

import contextlib
import dataclasses
import functools
import types
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.nn import functional

from .. import _axes, _wootz, nn
from ..nn._call import NARROW
from ._layers import autocast

Function = Callable[..., Any]


@dataclasses.dataclass
class Report:
    """The calls so far, by the function's name. Views and queries of shapes are not counted."""

    taken: Counter[str] = dataclasses.field(default_factory=Counter)
    left: Counter[str] = dataclasses.field(default_factory=Counter)
    # Why the last call was left, for the functions of which wootz takes other calls.
    reasons: dict[str, str] = dataclasses.field(default_factory=dict)

    def __str__(self) -> str:
        def listed(calls: Counter[str]) -> str:
            names = ", ".join(f"{name} {count}" for name, count in calls.most_common())
            return f"{calls.total()} calls{': ' if calls else ''}{names}"

        lines = [f"wootz took {listed(self.taken)}", f"PyTorch kept {listed(self.left)}"]
        return "\n".join(lines + [f"  {name}: {reason}" for name, reason in self.reasons.items()])


def factors(*operands: Any) -> tuple[Any, ...]:
    """As autocast has them. PyTorch refuses a mixture of types, which wootz would promote."""
    operands = autocast(operands, NARROW)
    if any(x.dtype != operands[0].dtype for x in operands):
        raise TypeError("the operands' types differ")
    return operands


def einsum(equation: str, *operands: Any) -> Any:
    listed = operands[0] if isinstance(operands[0], list | tuple) else operands
    return _wootz.einsum(equation, *factors(*listed))


def matmul(input: Any, other: Any) -> Any:
    return _wootz.matmul(*factors(input, other))


def of_rank(rank: int) -> Function:
    def product(input: Any, mat2: Any) -> Any:
        if (input.ndim, mat2.ndim) != (rank, rank) or input.shape[:-2] != mat2.shape[:-2]:
            raise ValueError(f"the factors need {rank} axes, and the same batch")
        return matmul(input, mat2)

    return product


def adding(rank: int) -> Function:
    def product(input: Any, mat1: Any, mat2: Any, *, beta: Any = 1, alpha: Any = 1) -> Any:
        input, mat1, mat2 = factors(input, mat1, mat2)
        if (alpha, beta, input.shape, mat1.ndim, mat2.ndim) == (1, 1, mat2.shape[1:], 2, rank):
            return nn.matmul(mat1, mat2, input)
        result = of_rank(rank)(mat1, mat2)
        result = result if alpha == 1 else alpha * result
        return result.add(input.expand_as(result), alpha=beta) if beta else result

    return product


def tensordot(a: Any, b: Any, dims: Any = 2, out: Any = None) -> Any:
    a, b = factors(a, b)
    return _axes.tensordot(a, b, dims, out=out)


def softmax(own: Function) -> Function:
    return lambda input, dim, dtype=None: own(input, dim, dtype=dtype)


def recurrent(own: Function) -> Function:
    def layer(input: Any, hx: Any, params: Any, *options: Any) -> Any:
        if not isinstance(options[0], bool):
            raise ValueError("the sequences are packed")
        return own(input, hx, params, *options)

    return layer


def routes() -> dict[Any, Function]:
    own = {name: getattr(nn, name) for name in nn.__all__}
    table = {getattr(functional, name): own[name] for name in own if hasattr(functional, name)}
    table |= {
        getattr(torch, name): recurrent(own[name])
        for name in ("lstm", "gru", "rnn_tanh", "rnn_relu")
    }
    methods = {name: own[name] for name in ("relu", "sigmoid", "tanh")}
    methods |= {name: softmax(own[name]) for name in ("softmax", "log_softmax")}
    methods |= {"matmul": matmul, "mm": of_rank(2), "bmm": of_rank(3)}
    methods |= {"addmm": adding(2), "baddbmm": adding(3)}
    for owner in (torch, torch.Tensor):
        table |= {getattr(owner, name): method for name, method in methods.items()}
    return table | {
        torch.einsum: einsum,
        torch.tensordot: tensordot,
        torch.Tensor.__matmul__: matmul,
    }


ROUTES = routes()


@functools.cache
def attention_that_does_not_ask() -> Function:
    """Multi-head attention as it is once a mode has had its turn, so that we see its own calls."""
    whole = functional.multi_head_attention_forward
    scope = whole.__globals__ | {"has_torch_function": lambda _: False}
    return types.FunctionType(whole.__code__, scope, whole.__name__, whole.__defaults__)


def realign_parameters(args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    """Weights that are mapped from a file may lie at any byte. Each call would copy those."""
    for x in (*args, *kwargs.values()):
        is_dense = type(x) is torch.nn.Parameter and x.layout is torch.strided
        if is_dense and x.data_ptr() % x.element_size():
            x.data = x.data.clone()


def computes(name: str, arguments: tuple[Any, ...], result: Any) -> bool:
    first = result[0] if isinstance(result, tuple | list) and result else result
    if arguments and first is arguments[0]:
        return name.endswith("_")
    return isinstance(first, torch.Tensor) and not first._is_view()


class Router(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, report: Report) -> None:
        super().__init__()
        self.report = report

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        kwargs, report, name = kwargs or {}, self.report, func.__name__
        if func is functional.multi_head_attention_forward:
            with self:
                return attention_that_does_not_ask()(*args, **kwargs)
        own = ROUTES.get(func)
        if own is not None:
            try:
                if any(kind is not torch.Tensor for kind in types):
                    raise TypeError("a subclass of Tensor has its own way")
                if torch._C._are_functorch_transforms_active():
                    raise TypeError("it is inside a transform of torch.func")
                realign_parameters(args, kwargs)
                result = own(*args, **kwargs)
            # A refused call has changed nothing. If the fault is the program's, PyTorch says so.
            except (TypeError, ValueError) as error:
                report.reasons[name] = str(error)
            else:
                if func is not functional.dropout or result is not args[0]:
                    report.taken[name] += 1
                return result
            report.left[name] += 1
            return func(*args, **kwargs)
        result = func(*args, **kwargs)
        if computes(name, args, result):
            report.left[name] += 1
        return result


@contextlib.contextmanager
def route() -> Iterator[Report]:
    """Within it, this thread's products and layers run on wootz, and so do their gradients.

    A call that wootz refuses, like every other kind of call, is left to PyTorch.
    """
    report = Report()
    with Router(report):
        yield report
