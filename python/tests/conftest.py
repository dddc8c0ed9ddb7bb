"""Keeps the tests out of the user's cache, and JAX from taking most of a GPU's memory.

The fixtures give a device, or a library whose arrays can lie on a GPU.
"""

import os
import tempfile
from typing import Any

import pytest

import wootz

CACHE = tempfile.TemporaryDirectory()
os.environ["WOOTZ_CACHE_DIR"] = CACHE.name
os.environ.pop("WOOTZ_TUNING_FILE", None)
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"


@pytest.fixture
def torch() -> Any:
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("PyTorch finds no GPU")
    return torch


@pytest.fixture
def cupy() -> Any:
    return pytest.importorskip("cupy")


@pytest.fixture
def jax() -> Any:
    jax = pytest.importorskip("jax")
    if jax.default_backend() != "gpu":
        pytest.skip("JAX finds no GPU")
    return jax


@pytest.fixture(params=["cpu", "cuda"])
def device(request: pytest.FixtureRequest) -> str:
    """Each kind of device, by name."""
    if not any(str(found).startswith(request.param) for found in wootz.devices()):
        pytest.skip("there is no GPU")
    return str(request.param)
