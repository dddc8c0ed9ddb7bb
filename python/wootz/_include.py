"""Where the package keeps its C++ headers."""

from pathlib import Path


def get_include() -> str:
    """The folder to give a CUDA or HIP compiler, so that `#include <wootz/...>` finds the headers.

    They hold the warp and block collectives that wootz's own kernels are made of.
    """
    return str(Path(__file__).with_name("include"))
