"""The gradients of `einsum` and its kin, against PyTorch's own."""

import numpy as np
import pytest

import wootz
from layers import agree, random, torch
from problems import random_einsum

TYPES = [torch.float64, torch.complex128]


def whole(shape, dtype, seed, device):
    generator = torch.Generator().manual_seed(seed)
    real, imaginary = torch.randint(-2, 3, (2, *shape), generator=generator).double()
    x = torch.complex(real, imaginary) if dtype.is_complex else real
    return x.to(device).requires_grad_(seed % 5 != 4)


def promoting(subscripts):
    def einsum(*operands):
        dtype = TYPES[any(x.is_complex() for x in operands)]
        return torch.einsum(subscripts, *[x.to(dtype) for x in operands])

    return einsum


def test_random_einsums_of_real_and_complex_operands(device):
    # A GPU compiles kernels for nearly every one.
    for seed in range(400 if device == "cpu" else 12):
        subscripts, shapes = random_einsum(seed)
        dtypes = np.random.default_rng(seed).choice(TYPES, len(shapes), p=[0.7, 0.3])
        operands = [
            whole(shape, dtype, seed + at, device)
            for at, (shape, dtype) in enumerate(zip(shapes, dtypes, strict=True))
        ]
        agree(lambda *x, text=subscripts: wootz.einsum(text, *x), promoting(subscripts), *operands)


@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_first_and_second_gradients_match_differences(dtype):
    def function(a, b, c):
        return wootz.einsum("iij,jk,kl->li", a, b.conj(), c, alpha=2)

    operands = [random(*shape, dtype=dtype) for shape in [(2, 2, 3), (3, 1), (2, 2)]]
    assert torch.autograd.gradcheck(function, operands)
    assert torch.autograd.gradgradcheck(function, operands)


def test_the_other_functions_and_forms():
    a, b, v = random(2, 3, 4), random(4, 3), random(4)
    for left, right in [(a, b), (a, v), (v, b), (v, v)]:
        agree(wootz.matmul, torch.matmul, left, right)
    agree(wootz.tensordot, torch.tensordot, a, b, ([1, 2], [1, 0]))
    agree(wootz.transpose, torch.permute, a, (2, 0, 1))
    agree(wootz.einsum, torch.einsum, a, [..., 7], b, [7, 1], [1, ...])
    agree(lambda x: wootz.einsum("i,i,", np.ones(4), x, 0.1), lambda x: x.sum() * 0.1, v)
    assert wootz.einsum("ij", b, order="F").stride() == (1, 4)
    assert wootz.einsum("ij", b, dtype="float32").dtype == torch.float32


def test_a_long_chain_takes_three_contractions_for_each_one():
    matrices = [random(3, 3, seed=seed) for seed in range(30)]
    labelled = [part for at, x in enumerate(matrices) for part in (x, [at, at + 1])]
    calls = []

    class Counter(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args, kwargs=None):
            calls.append(function)
            return function(*args, **kwargs or {})

    with Counter():
        ours = torch.autograd.grad(wootz.einsum(*labelled, [0, 30]).sum(), matrices)
    assert calls.count(torch.ops.wootz.einsum.default) == 3 * 29
    theirs = torch.autograd.grad(torch.linalg.multi_dot(matrices).sum(), matrices)
    torch.testing.assert_close(ours, theirs)


def test_refusals_name_the_cause():
    x = random(3, 4)
    with pytest.raises(ValueError, match="out records no gradients"):
        wootz.einsum("ij", x, out=torch.empty(3, 4))
    with pytest.raises(ValueError, match="cannot multiply shapes"):
        wootz.matmul(x, torch.ones(1, 2))
    with pytest.raises(ValueError, match="3"):
        wootz.einsum("ij,ji", x, x)
