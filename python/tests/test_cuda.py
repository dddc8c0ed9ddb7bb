"""PyTorch's, CuPy's and JAX's arrays on a GPU. Few kinds of kernel, since each must be compiled."""

import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import wootz
from problems import assert_same, whole_numbers

pytestmark = pytest.mark.skipif(wootz.devices() == ["cpu"], reason="wootz finds no GPU")

A, B = whole_numbers((64, 48), "float32"), whole_numbers((48, 32), "float32", seed=1)
# About 50 ms of a GPU's clock: work on another stream would be done long before.
DELAY_CYCLES = 100_000_000


@pytest.fixture
def gpu(torch: Any) -> Callable[[np.ndarray], Any]:
    return lambda array: torch.from_numpy(array).cuda()


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16", "int32"])
def test_torch_products(torch: Any, gpu: Any, dtype: str) -> None:
    a, b = (gpu(array).to(getattr(torch, dtype)) for array in (A, B))
    result = wootz.einsum("ij,jk->ik", a, b)
    assert (result.device, result.dtype, result.is_contiguous()) == (a.device, a.dtype, True)
    assert_same(result.float().cpu(), A @ B)


def test_torch_out_scaling_and_overlap(gpu: Any) -> None:
    a, b, out = gpu(A), gpu(B), gpu(A @ B)
    version = out._version
    assert wootz.einsum("ij,jk->ik", a, b, out=out, alpha=2, beta=3) is out
    assert out._version > version
    assert_same(out.cpu(), 5 * A @ B)
    wootz.matmul(a, b, out=a[:, :32])
    assert_same(a[:, :32].cpu(), A @ B)


def test_torch_permutation_reduction_and_empty_operands(gpu: Any) -> None:
    assert_same(wootz.transpose(gpu(A)[1:, 1:]).cpu(), A[1:, 1:].T)
    assert_same(wootz.reduce(gpu(A), "max", axis=0).cpu(), A.max(0))
    assert_same(wootz.matmul(gpu(A[:, :0]), gpu(B[:0])).cpu(), 0 * (A @ B))
    assert wootz.matmul(gpu(A[:0]), gpu(B)).shape == (0, 32)


def test_torch_repeated_calls_and_order(gpu: Any) -> None:
    a, b, out = gpu(A), gpu(B), gpu(0 * (A @ B))
    results = [wootz.einsum("ij,jk", a, b, alpha=factor) for factor in range(4)]
    for _ in range(4):
        wootz.einsum("ij,jk", a, b, out=out, beta=1)
    assert_same(np.stack([result.cpu() for result in results]), [n * A @ B for n in range(4)])
    assert_same(out.cpu(), 4 * A @ B)
    assert wootz.einsum("ij", a, order="F").stride() == (1, 64)


def test_torch_conjugated_view(gpu: Any) -> None:
    z = whole_numbers((100,), "complex64")
    assert_same(wootz.einsum("i,i->", gpu(z), gpu(z).conj()).cpu(), z @ z.conj())


def test_a_number_joins_the_arrays_on_their_device(gpu: Any) -> None:
    assert_same(wootz.einsum(",ij", np.float32(2), gpu(A)).cpu(), 2 * A)


def test_devices_must_agree(gpu: Any) -> None:
    with pytest.raises(ValueError, match=r"operand 0 is on \w+:0, but operand 1 is on cpu"):
        wootz.matmul(gpu(A), B)
    with pytest.raises(ValueError, match="out is on cpu"):
        wootz.matmul(gpu(A), gpu(B), out=A @ B)


def test_running_out_of_device_memory(torch: Any) -> None:
    long = torch.ones(1, device="cuda").expand(1 << 20)
    with pytest.raises(MemoryError):
        wootz.einsum("i,j", long, long)


def test_work_goes_on_torchs_current_stream(torch: Any, gpu: Any) -> None:
    a, b = gpu(A), gpu(B)
    wootz.matmul(a.mul_(-1), b)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(DELAY_CYCLES)
        assert_same(wootz.matmul(a.mul_(-1), b).cpu(), A @ B)


def test_threads_with_streams_of_their_own(torch: Any, gpu: Any) -> None:
    def work(factor: int) -> None:
        with torch.cuda.stream(torch.cuda.Stream()):
            assert_same(wootz.matmul(gpu(factor * A), gpu(B)).cpu(), factor * A @ B)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(16)))


def test_a_plan_takes_its_workspace_from_torch_and_can_be_captured(torch: Any, gpu: Any) -> None:
    a, b, c = gpu(A), gpu(B), gpu(B.T.copy())
    plan = wootz.plan("ij,jk,kl->il", a, b, c)
    out = plan(a, b, c)
    torch.cuda.reset_peak_memory_stats()
    plan(a, b, c, out=out)
    assert torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated() >= plan.workspace_size
    assert plan.workspace_size > 0
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        out = plan(a, b, c)
    a.mul_(2)
    graph.replay()
    assert_same(out.cpu(), 2 * A @ B @ B.T)


def test_a_plan_from_shapes(gpu: Any) -> None:
    device = wootz.devices()[1]
    plan = wootz.plan("ij,jk->ik", A.shape, B.shape, dtype="float32", device=device)
    assert f"on {device}" in str(plan)
    assert_same(plan(gpu(A), gpu(B)).cpu(), A @ B)


@pytest.mark.skipif(
    "cuda:0" not in wootz.devices() or sys.platform != "linux", reason="needs CUDA on Linux"
)
def test_the_compilers_wheel_is_found_with_nothing_to_set(tmp_path: Path) -> None:
    wheel = tmp_path / "nvidia" / "cuda_nvrtc" / "lib"
    wheel.mkdir(parents=True)
    (wheel / "libnvrtc.so.12").touch()
    (tmp_path / "nvidia" / "__init__.py").touch()
    source = f"""
import os, sys, wootz
os.environ.pop("CUDA_PATH", None)
sys.path.insert(0, {str(tmp_path)!r})
wootz.plan("i", (1,), device="cuda")
"""
    failure = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True)
    # The file is empty, so the error that names it shows that it was chosen.
    assert str(wheel) in failure.stderr


def test_cupy(cupy: Any) -> None:
    a, b = cupy.asarray(A), cupy.asarray(B)
    result = wootz.matmul(a, b)
    assert type(result) is cupy.ndarray
    assert_same(result.get(), A @ B)
    assert_same(wootz.einsum("ij,jk->ik", a, b, out=result, alpha=2, beta=3).get(), 5 * A @ B)
    assert_same(wootz.einsum("ij", a[:, ::-1]).get(), A[:, ::-1])


def test_work_goes_on_cupys_current_stream(cupy: Any, torch: Any, gpu: Any) -> None:
    tensor, b = gpu(A), cupy.asarray(B)
    a = cupy.from_dlpack(tensor.mul_(-1))
    wootz.matmul(a, b)
    torch.cuda.synchronize()
    stream = cupy.cuda.Stream(non_blocking=True)
    with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
        torch.cuda._sleep(DELAY_CYCLES)
        tensor.mul_(-1)
    with stream:
        assert_same(wootz.matmul(a, b).get(), A @ B)


def test_two_libraries_on_different_streams(cupy: Any, torch: Any, gpu: Any) -> None:
    a, b = cupy.asarray(A), gpu(B)
    wootz.matmul(a, b.mul_(-1))
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(DELAY_CYCLES)
        assert_same(wootz.matmul(a, b.mul_(-1)).get(), A @ B)


def test_jax(jax: Any) -> None:
    a, b = jax.numpy.asarray(A), jax.numpy.asarray(B)
    result = wootz.matmul(a + 1, b)
    assert isinstance(result, jax.Array)
    assert result.devices() == a.devices()
    assert_same(result + 1, (A + 1) @ B + 1)
    assert_same(wootz.einsum("ij,jk,kl->il", a, b, b.T), A @ B @ B.T)


def test_jax_is_ordered_with_its_own_stream_before_and_after(jax: Any) -> None:
    @jax.jit
    def late(x: Any) -> Any:
        """`-x`, after long work on the stream that JAX keeps to itself."""
        busy = jax.lax.fori_loop(
            0, 200, lambda _, y: jax.numpy.tanh(y @ y), jax.numpy.ones((2048, 2048))
        )
        return -x * busy[0, 0].round()

    b = jax.numpy.asarray(B)
    for factor in range(1, 4):
        a = jax.numpy.asarray(-factor * A)
        assert_same(late(wootz.matmul(late(a), b)), -factor * A @ B)


def test_cupy_reuses_memory_in_the_order_of_its_stream(cupy: Any) -> None:
    wait = cupy.RawKernel(
        'extern "C" __global__ void wait(long long n) {'
        " for (auto t = clock64(); clock64() < t + n;); }",
        "wait",
    )
    pool, (a, b, c) = cupy.get_default_memory_pool(), map(cupy.asarray, (A, B, B.T.copy()))
    wootz.einsum("ij,jk,kl->il", a * 0, b, c)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        before = pool.used_bytes()
        wait((1,), (1,), (np.int64(DELAY_CYCLES),))
        # Each temporary and each workspace is freed, and so reused, before its work has started.
        results = [wootz.einsum("ij,jk,kl->il", a * factor, b, c) for factor in range(4)]
        assert not stream.done
        assert pool.used_bytes() - before == sum(result.data.mem.size for result in results)
        assert_same(cupy.stack(results).get(), [factor * A @ B @ B.T for factor in range(4)])
