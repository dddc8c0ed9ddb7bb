"""`einsum` and `matmul` for autograd and `torch.compile`, one contraction at a time."""

import functools
from typing import Any

import torch

from .._libraries import to_number
from .._outline import Step, contract
from . import _operators
from ._layers import as_tensor
from ._operators import example, is_traced

# By whether the left and the right factor are vectors.
PRODUCTS = [["...ik,...kj->...ij", "...ik,k->...i"], ["k,...kj->...j", "k,k->"]]


def einsum(
    *arguments: Any, out: Any, alpha: Any, beta: Any, order: str | None, **options: Any
) -> Any:
    tensors = [x for x in arguments if isinstance(x, torch.Tensor)]
    if out is not None:
        if torch.is_grad_enabled() and any(x.requires_grad for x in (*tensors, out)):
            raise ValueError("a tensor requires grad, but a call with out records no gradients")
        options["dtype"] = options["dtype"] or out.dtype
    elif beta:
        raise ValueError("beta scales the present values of out, so it needs out")
    if (order := (order or "C").upper()) not in ("C", "F", "A", "K"):
        raise ValueError(f"unknown order {order!r}; the choices are C, F, A and K")

    result = contract(
        arguments,
        options,
        lambda x: as_tensor(x, tensors[0]),
        lambda x: (tuple(map(example, x.shape)), x.dtype),
        lambda step, factors: multiply(step, options["precision"], factors),
    )
    if alpha is not None:
        result = result * factor(alpha, "alpha")
    if out is not None:
        if out.shape != result.shape:
            raise ValueError(f"out has shape {tuple(out.shape)}, not {tuple(result.shape)}")
        return out.copy_(result + factor(beta, "beta") * out if beta else result)
    if order == "F" or (order != "C" and all(reverse(x).is_contiguous() for x in tensors)):
        return reverse(reverse(result).contiguous())
    return result


def matmul(x1: Any, x2: Any, out: Any, dtype: Any, precision: str | None) -> Any:
    like = x1 if isinstance(x1, torch.Tensor) else x2
    x1, x2 = as_tensor(x1, like), as_tensor(x2, like)
    if 0 in (x1.ndim, x2.ndim) or x1.shape[-1] != x2.shape[-min(2, x2.ndim)]:
        raise ValueError(f"matmul cannot multiply shapes {list(x1.shape)} and {list(x2.shape)}")
    subscripts, options = PRODUCTS[x1.ndim == 1][x2.ndim == 1], {"precision": precision}
    return einsum(
        subscripts, x1, x2, out=out, alpha=None, beta=None, order=None, dtype=dtype, **options
    )


def factor(number: Any, name: str) -> Any:
    if isinstance(number, torch.SymInt | torch.SymFloat):
        return number
    value = to_number(number, name)
    return value if value.imag else value.real


def reverse(x: Any) -> Any:
    return x.permute(tuple(reversed(range(x.ndim))))


def multiply(step: Step, precision: str | None, factors: list[Any]) -> Any:
    if torch.is_grad_enabled() and any(x.requires_grad for x in factors):
        return Contraction.apply(step, precision, *factors)
    run = _operators.einsum if is_traced() else _operators.run_einsum
    return run(step.subscripts, factors, step.dtype, precision)


class Contraction(torch.autograd.Function):  # type: ignore[misc]
    """Its gradients are contractions too, so they have gradients of their own."""

    @staticmethod
    def forward(ctx: Any, step: Step, precision: str | None, *factors: Any) -> Any:
        needs = ctx.needs_input_grad[2:]
        # A factor's values are read only for the gradients of the others.
        ctx.save_for_backward(
            *[x if sum(needs) > own else None for x, own in zip(factors, needs, strict=True)]
        )
        ctx.call = step, precision, [(x.shape, x.dtype) for x in factors]
        return multiply(step, precision, list(factors))

    @staticmethod
    def backward(ctx: Any, pull: Any) -> tuple[Any, ...]:
        (step, precision, forms), saved = ctx.call, ctx.saved_tensors
        gradients: list[Any] = [None] * len(saved)
        for at in (at for at, is_needed in enumerate(ctx.needs_input_grad[2:]) if is_needed):
            (shape, dtype), own = forms[at], step.terms[at]
            terms = [step.output, *step.terms[:at], *step.terms[at + 1 :]]
            factors = [pull, *[x.conj() for x in saved[:at] + saved[at + 1 :]]]
            # Along its other modes a gradient is constant, or it is a sum that undoes a broadcast.
            varying = [letter for letter, extent in zip(own, shape, strict=True) if extent != 1]
            output = "".join(dict.fromkeys(x for x in varying if x in "".join(terms)))
            wide = functools.reduce(torch.promote_types, [x.dtype for x in factors], dtype)
            part = multiply(
                Step(terms, output, str(wide).removeprefix("torch.")), precision, factors
            )
            part = part.real if wide.is_complex and not dtype.is_complex else part
            gradients[at] = spread(part.to(dtype), output, own, shape)
        return None, None, *gradients


def spread(part: Any, held: str, term: str, shape: Any) -> Any:
    """`part`, whose modes are `held`, in the shape of `term`. Off its diagonals it is zero."""
    if held == term and part.shape == shape:
        return part
    firsts = [term.index(letter) for letter in term]
    sizes = [
        part.shape[held.index(letter)] if letter in held and first == axis else 1
        for axis, (letter, first) in enumerate(zip(term, firsts, strict=True))
    ]
    whole = part.reshape(sizes).expand(shape)

    def along(axis: int) -> Any:
        return torch.arange(shape[axis], device=part.device).view(-1, *[1] * (len(term) - 1 - axis))

    for axis, first in enumerate(firsts):
        if first != axis:
            whole = torch.where(along(axis) == along(first), whole, 0)
    return whole
