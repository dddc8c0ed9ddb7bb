"""The manual's examples run."""

import re
from pathlib import Path

import pytest

MANUAL = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("page", ["python.md", "arrays.md"])
def test_the_manuals_examples_run(page: str) -> None:
    examples = re.findall(r"```python\n(.*?)```", (MANUAL / page).read_text("utf-8"), re.DOTALL)
    assert examples
    exec("\n".join(examples), {})
