"""Compares a layer of `wootz.nn`, and its gradients, with PyTorch's."""

import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

import wootz

torch = pytest.importorskip("torch")
tree = pytest.importorskip("torch.utils._pytree")


def outcome(function: Callable[..., Any], args: Any, kwargs: Any, convert: Any) -> list[Any]:
    """The results, the gradients of the tensors that ask for them, and the other tensors."""
    leaves, structure = tree.tree_flatten((args, kwargs))
    fresh = [
        convert(x.detach().clone()).requires_grad_(x.requires_grad) if torch.is_tensor(x) else x
        for x in leaves
    ]
    args, kwargs = tree.tree_unflatten(fresh, structure)
    results = tree.tree_leaves(function(*args, **kwargs))
    tensors = [x for x in fresh if torch.is_tensor(x)]
    wanted, outputs = ([x for x in some if x.requires_grad] for some in (tensors, results))
    # Whole numbers, which every type holds.
    generator = torch.Generator().manual_seed(0)
    pulls = [torch.randint(-2, 3, y.shape, generator=generator).to(y) for y in outputs]
    gradients = (
        torch.autograd.grad(outputs, wanted, pulls, materialize_grads=True) if wanted else ()
    )
    return [*results, *gradients, *(x for x in tensors if not x.requires_grad)]


def agree(ours: Callable[..., Any], theirs: Callable[..., Any], *args: Any, **kwargs: Any) -> None:
    expected = outcome(theirs, args, kwargs, lambda x: x)
    torch.testing.assert_close(outcome(ours, args, kwargs, lambda x: x), expected, equal_nan=True)


def random(*shape: int, dtype: Any = torch.float64, seed: int = 0) -> Any:
    generator = torch.Generator().manual_seed((hash(shape) + seed) % 2**32)
    return torch.randn(shape, generator=generator, dtype=dtype, requires_grad=True)


def check_training(name: str, device: str) -> None:
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/train.py"))
    train, task = example["train"], example["TASKS"][name]
    ours, theirs = train(wootz.nn, task, 30, device), train(torch.nn.functional, task, 30)
    assert ours == pytest.approx(theirs, rel=1e-2)
    assert ours[-1] < 0.7 * ours[0]
