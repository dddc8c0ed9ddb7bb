"""Too little memory, Ctrl-C and leaks. Each runs in a process of its own."""

import os
import platform
import subprocess
import sys

import pytest

import wootz

pytestmark = pytest.mark.skipif(
    platform.libc_ver()[0] != "glibc", reason="it needs /proc and glibc"
)

PRELUDE = """
import ctypes, os, resource, signal
import numpy as np
import wootz
from wootz import nn

def used(column):
    return int(open("/proc/self/statm").read().split()[column]) * os.sysconf("SC_PAGESIZE")
"""

SHORTAGE = """
rng = np.random.default_rng(0)
matrix, keys = rng.random((700, 700), np.float32), rng.integers(0, 1 << 20, 500_000)
image, weights = rng.random((2, 32, 90, 90), np.float32), rng.random((32, 32, 3, 3), np.float32)
heads = rng.random((1, 8, 600, 64), np.float32)
for job in [
    lambda: wootz.einsum("ij,jk,kl->li", matrix, matrix, matrix),
    lambda: wootz.argsort(keys),
    lambda: wootz.unique(keys),
    lambda: wootz.topk(keys, 100_000)[1],
    lambda: wootz.histogram(keys, 300_000),
    lambda: nn.conv2d(image, weights),
    lambda: nn.scaled_dot_product_attention(heads, heads, heads),
    lambda: nn.interpolate(image, scale_factor=2, mode="bilinear"),
]:
    outcomes = set()
    for megabytes in [0, 0.5, 1, 2, 3, 4, 6, 8, 12, 16, 24, 1000]:
        if not (child := os.fork()):
            resource.setrlimit(resource.RLIMIT_AS, (used(0) + int(megabytes * 2**20), -1))
            try:
                result = job()
            except MemoryError:
                result = None
            resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
            again = job()
            os._exit(2 if result is None else 0 if np.array_equal(result, again) else 1)
        outcomes.add(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    assert outcomes == {0, 2}, (outcomes, job.__code__.co_firstlineno)
"""

INTERRUPT = """
ones = np.ones((600, 600))
signal.signal(signal.SIGALRM, signal.default_int_handler)
for _ in range(5):
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.02)
        while True:
            wootz.einsum("ij,jk,kl->il", ones, ones, ones)
    except KeyboardInterrupt:
        assert (wootz.matmul(ones, ones) == 600).all()
"""

LEAK = """
rng = np.random.default_rng(0)
if DEVICE == "cpu":
    pool, on_device, step = np.ones(1 << 17, np.float32), lambda: 0, 1
else:
    import torch
    pool, on_device = torch.ones(1 << 22, device=DEVICE), lambda: -torch.cuda.mem_get_info()[0]
    # Few kinds of kernel, since each must be compiled.
    step = 8

def ones(*shape):
    return pool[: np.prod(shape)].reshape(shape)

def call(number):
    m, n, k = (int(extent) * step for extent in rng.integers(1, 41, 3))
    match number % 8:
        case 0 | 1: wootz.einsum("ik,kj->ji", ones(m, k), ones(k, n))
        case 2: wootz.transpose(ones(m, n, k // step), (1, 0, 2))
        case 3: wootz.scan(ones(m, n, k // step))
        case 4: wootz.sort(ones(m * k + n * 40 // step + 1600 * (number % 3)))
        case 5: nn.softmax(ones(m * n // step**2, k), dim=-1)
        case 6: nn.max_pool2d(ones(1, k // step, m // step + 1, n // step + 1), 2)
        case 7:
            try:
                wootz.einsum("ik,kj->ij", ones(m, k), ones(k + 1, n))
            except ValueError:
                pass

class Heap(ctypes.Structure):
    _fields_ = [("counts", ctypes.c_size_t * 10)]

heap = ctypes.CDLL(None).mallinfo2
heap.restype = Heap
samples = []
for number in range(CALLS):
    call(number)
    if number % 200 == 0:
        # The bytes in use, in mappings of their own and in the arenas.
        samples.append([heap().counts[4] + heap().counts[7], on_device()])
# The caches fill in the first third, and from then on they rise and fall.
_, earlier, later = (part.max(axis=0) for part in np.array_split(np.array(samples), 3))
host, device = later - earlier
print(f"over {CALLS // 3} calls on {DEVICE}, memory grew by {host} bytes, and {device} on a GPU")
assert host < (1 if DEVICE == "cpu" else 16) << 20 and device < 64 << 20
"""


def run(script):
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    subprocess.run([sys.executable, "-c", PRELUDE + script], env=environment, check=True)


def test_any_shortage_of_memory_gives_the_result_or_an_error():
    run(SHORTAGE)


def test_ctrl_c_leaves_the_library_usable():
    run(INTERRUPT)


@pytest.mark.parametrize("device", wootz.devices())
def test_changing_shapes_leak_nothing(device):
    calls = int(os.environ.get("WOOTZ_TEST_CALLS", "90000"))
    run(f"DEVICE, CALLS = {device!r}, {calls}\n{LEAK}")
