"""Threads, forks, reference counts and start-up."""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import wootz
from problems import assert_same, whole_numbers


@pytest.fixture
def _restore_threads() -> Iterator[None]:
    before = wootz.get_num_threads()
    yield
    wootz.set_num_threads(before)


def run_python(source: str, **environment: str) -> str:
    command = [sys.executable, "-c", source]
    return subprocess.check_output(command, env=os.environ | environment, text=True, timeout=60)


def test_the_cpu_is_the_first_device() -> None:
    assert wootz.devices()[0] == "cpu"


def test_an_absent_gpu_is_a_clear_error() -> None:
    with pytest.raises((RuntimeError, ValueError), match=r"CUDA|cuda:99|NVIDIA"):
        wootz.plan("i", (1,), device="cuda:99")
    with pytest.raises(RuntimeError, match="HIP runtime"):
        wootz.plan("i", (1,), device="hip:99")


def test_no_other_array_library_is_imported() -> None:
    others = {"torch", "jax", "cupy", "dask"}
    source = f"import sys, wootz; wootz.reduce([1]); print({others} & set(sys.modules))"
    assert run_python(source) == "set()\n"


def test_the_environment_sets_the_thread_count() -> None:
    assert (
        run_python("import wootz; print(wootz.get_num_threads())", WOOTZ_NUM_THREADS="3") == "3\n"
    )


def test_the_log_is_written_only_if_asked_for(capfd: pytest.CaptureFixture[str]) -> None:
    source = "import wootz; wootz.reduce([1])"
    run_python(source, WOOTZ_LOG="")
    assert capfd.readouterr().err == ""
    run_python(source, WOOTZ_LOG="debug")
    assert "planned for cpu" in capfd.readouterr().err


@pytest.mark.usefixtures("_restore_threads")
def test_the_thread_count_does_not_change_the_bits() -> None:
    x = np.random.default_rng(0).standard_normal((200, 700), "f4")
    results = []
    for count in [1, 3]:
        wootz.set_num_threads(count)
        assert wootz.get_num_threads() == count
        results.append((wootz.matmul(x, x.T).tobytes(), wootz.reduce(x).tobytes()))
    assert results[0] == results[1]


def test_many_threads_call_at_once() -> None:
    shared = wootz.plan("ij,jk", (90, 90), (90, 90))

    def work(seed: int) -> None:
        x, y = whole_numbers((90, 90), seed=seed), whole_numbers((90, 1 + seed), seed=seed)
        assert_same(shared(x, x), x @ x)
        assert_same(wootz.einsum("ij,jk", x, y), x @ y)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(60)))


def test_a_long_call_lets_other_threads_run() -> None:
    x, go, ran = np.ones((300, 300)), threading.Event(), threading.Event()

    def run_when_let() -> None:
        go.wait()
        ran.set()

    other = threading.Thread(target=run_when_let)
    other.start()
    wootz.matmul(x, x)
    interval = sys.getswitchinterval()
    # Now only a call that gives up the GIL lets the other thread have it.
    sys.setswitchinterval(1000)
    try:
        go.set()
        assert any(wootz.matmul(x, x).size and ran.is_set() for _ in range(2000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


FORKING = """
import os, signal, threading, numpy as np, wootz
def square(n): return (wootz.matmul(np.ones((n, n)), np.ones((n, n))) == n).all()
def keep_busy():
    while True: square(200)
assert square(8) and square(300)
threading.Thread(target=keep_busy, daemon=True).start()
for _ in range(10):
    if not (child := os.fork()):
        signal.alarm(30)
        os._exit(0 if square(8) and square(300) and square(301) else 1)
    print(os.waitpid(child, 0)[1], end="", flush=True)
os._exit(0)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
def test_a_forked_child_computes() -> None:
    assert run_python(FORKING, WOOTZ_NUM_THREADS="2", PYTHONWARNINGS="ignore") == "0" * 10


def test_calls_leak_no_references() -> None:
    x, out = np.ones((3, 3)), np.empty((3, 3))
    result = wootz.einsum("ij", x)
    assert sys.getrefcount(result) == sys.getrefcount(out)
    before = [sys.getrefcount(item) for item in (x, out, x.dtype)]
    for _ in range(50):
        wootz.einsum("ij,jk", x, x)
        wootz.einsum("ij,jk", x, out, out=out)
        with pytest.raises(ValueError, match="shape"):
            wootz.einsum("ij->i", x, out=out)
    assert [sys.getrefcount(item) for item in (x, out, x.dtype)] == before
