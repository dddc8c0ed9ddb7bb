"""PyTorch's tensors on the CPU."""

import weakref
from typing import Any

import numpy as np
import pytest

import wootz
from problems import DTYPES, assert_same, random_einsum, whole_numbers

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit:DeprecationWarning")


class WithoutExchange(torch.Tensor):  # type: ignore[name-defined,misc]
    """As before PyTorch had DLPack's table of C functions."""

    __dlpack_c_exchange_api__ = None


@pytest.fixture(params=[torch.Tensor, WithoutExchange])
def tensor(request: pytest.FixtureRequest) -> Any:
    return lambda array: torch.from_numpy(array).as_subclass(request.param)


def test_random_einsums_match_numpy(tensor: Any) -> None:
    dtypes = [name for name in DTYPES if name != "float16"]
    for seed in range(260):
        subscripts, shapes = random_einsum(seed)
        arrays = [whole_numbers(shape[::-1], dtypes[seed % 13], seed).T for shape in shapes]
        result = wootz.einsum(subscripts, *map(tensor, arrays))
        assert isinstance(result, torch.Tensor)
        assert result.is_contiguous()
        assert_same(result, np.einsum(subscripts, *arrays))
        assert_same(wootz.einsum(subscripts, *map(tensor, arrays)), result)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_types(dtype: Any) -> None:
    ones = torch.ones(4096, dtype=dtype)
    result = wootz.einsum("i,i", ones, ones)
    assert (result.dtype, result.item()) == (dtype, 4096)
    assert wootz.einsum("i", ones, dtype=torch.float64).dtype == torch.float64


def test_the_result_has_the_kind_of_the_first_array() -> None:
    x, t = np.ones(2), torch.ones(2)
    assert type(wootz.einsum("i,j", x, t)) is np.ndarray
    assert type(wootz.einsum("i,j", t, x)) is torch.Tensor
    assert type(wootz.einsum(",i,j,k", 2, [1], t, x)) is torch.Tensor
    assert wootz.einsum("i", t, out=x, alpha=3) is x
    assert x.tolist() == [3, 3]


def test_the_other_functions() -> None:
    x = torch.from_numpy(whole_numbers((2, 3, 3)))
    assert torch.equal(wootz.matmul(x, x), x @ x)
    assert torch.equal(wootz.tensordot(x, x, (1, 2)), torch.tensordot(x, x, ([1], [2])))
    assert torch.equal(wootz.transpose(x), x.permute(2, 1, 0))
    assert torch.equal(wootz.reduce(x, "max", axis=1), x.amax(1))
    assert torch.equal(wootz.plan("ijk->ki", x)(x), x.sum(1).T)
    assert wootz.einsum("ijk", x, order="F").stride() == (1, 2, 6)


def test_a_conjugated_view_of_the_cube_roots_of_unity(tensor: Any) -> None:
    z = tensor(np.exp(2j * np.pi * np.arange(3) / 3).astype("complex64"))
    assert z.conj().is_conj()
    assert abs(wootz.einsum("i,i->", z, z.conj()).item() - 3) < 1e-6
    assert abs(wootz.plan("i,i->", z, z)(z.conj(), z).item() - 3) < 1e-6


def test_lazy_flags_of_inputs_and_out(tensor: Any) -> None:
    z = whole_numbers((4,), "complex128")
    negated = tensor(z).conj().imag
    assert negated.is_neg()
    assert_same(wootz.einsum("i", negated), -z.imag)
    out = tensor(z.copy()).conj()
    wootz.einsum("i", tensor(z), out=out, alpha=1j, beta=2)
    assert_same(out.resolve_conj(), 1j * z + 2 * z.conj())


@pytest.mark.parametrize("overlapping", [False, True])
def test_autograd_notices_that_out_was_written(overlapping: bool) -> None:
    weight, saved = torch.ones(3, requires_grad=True), torch.ones(3)
    loss = (weight * saved).sum()
    wootz.einsum("i", saved if overlapping else torch.ones(3), out=saved, alpha=2)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_gradient_is_never_lost_silently() -> None:
    weight = torch.nn.Parameter(torch.ones(3))
    with pytest.raises(ValueError, match="requires grad"):
        wootz.reduce(weight)
    with pytest.raises(ValueError, match="requires grad"):
        wootz.einsum("i", torch.ones(3), out=weight)
    with pytest.raises(TypeError, match="alpha must be a number"):
        wootz.einsum("i", torch.ones(3), alpha=weight[0])
    with torch.no_grad():
        assert wootz.reduce(weight).item() == 3
    forward = torch.autograd.forward_ad
    with forward.dual_level(), pytest.raises(ValueError, match="tangent"):
        wootz.reduce(forward.make_dual(torch.ones(3), torch.ones(3)))


def test_tracing_is_refused() -> None:
    with pytest.raises(TypeError, match="cannot record"):
        torch.jit.trace(lambda x: wootz.matmul(x, x), torch.eye(2))


def test_a_repeated_call_notices_what_dlpack_does_not_show() -> None:
    z = torch.from_numpy(whole_numbers((4,), "complex64"))
    x, out = torch.ones(3), torch.empty_like(z)
    for _ in range(3):
        for source in [z, z.conj(), z.imag, z.conj().imag]:
            assert torch.equal(wootz.einsum("a", source), source.resolve_conj().resolve_neg())
        for target in [out, out.conj()]:
            version = out._version
            assert torch.equal(wootz.einsum("a", z, out=target).resolve_conj(), z)
            assert out._version > version
        assert wootz.einsum("a", x).tolist() == [1, 1, 1]
        assert wootz.einsum("a", x.clone().requires_grad_()).requires_grad
        with pytest.raises(ValueError, match="non-null"):
            wootz.einsum("a", torch._efficientzerotensor(3))
        forward = torch.autograd.forward_ad
        with forward.dual_level(), pytest.raises(ValueError, match="tangent"):
            wootz.einsum("a", forward.make_dual(x, x))


def test_a_remembered_call_keeps_no_tensor_alive() -> None:
    x = torch.ones(5, 7)
    alive = [weakref.ref(tensor) for tensor in (x, wootz.matmul(x, x.T), wootz.matmul(x, x.T))]
    del x
    assert [reference() for reference in alive] == [None] * 3


def test_a_misaligned_input_is_copied_and_a_routed_parameter_only_once() -> None:
    x = torch.frombuffer(bytearray(b"\0" + np.arange(4.0).tobytes()), dtype=torch.float64, offset=1)
    for _ in range(3):
        assert wootz.einsum("i,i", x, x) == 14
        assert wootz.sort(x, descending=True).tolist() == [3, 2, 1, 0]
    weight = torch.nn.Parameter(x.view(2, 2))
    with wootz.torch.route() as report:
        assert torch.nn.functional.linear(x[:2], weight).tolist() == [1, 3]
    assert (report.taken, weight.data_ptr() % 8) == ({"linear": 1}, 0)


def test_inference_tensors() -> None:
    with torch.inference_mode():
        x = torch.ones(3)
        assert wootz.einsum("i", torch.ones(3), out=x, beta=1).tolist() == [2, 2, 2]
    with pytest.raises(ValueError, match="inference"):
        wootz.einsum("i", torch.ones(3), out=x)


def test_tensors_without_plain_elements_are_refused() -> None:
    with torch._subclasses.FakeTensorMode():
        fake = torch.eye(3)[1:]
    for unfit in [torch.eye(2).to_sparse(), torch.eye(2, device="meta"), fake]:
        with pytest.raises(TypeError, match="cannot be read"):
            wootz.einsum("ij", unfit)
    with pytest.raises(TypeError, match="cannot be read"):
        torch.vmap(wootz.reduce)(torch.eye(2))
    with pytest.raises(TypeError, match="unsupported element type"):
        wootz.reduce(torch.eye(2).to(torch.float8_e4m3fn))


def test_a_result_too_large_for_memory() -> None:
    long = torch.ones(1).expand(1 << 26)
    with pytest.raises(MemoryError):
        wootz.einsum("i,j", long, long)
