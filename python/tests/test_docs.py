"""The manual's examples run."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/python.md",
        "docs/arrays.md",
        "docs/graphs.md",
        "docs/pytorch.md",
        "docs/dask.md",
    ],
)
def test_the_manuals_examples_run(page: str) -> None:
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert examples
    for library in re.findall(
        r"^import (dask|opt_einsum|torch)", "\n".join(examples), re.MULTILINE
    ):
        pytest.importorskip(library)
    exec("\n".join(examples), {})
