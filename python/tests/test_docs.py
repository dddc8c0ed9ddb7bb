"""The manual's examples run, and its links lead somewhere. The Rust examples are doc tests."""

import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for path in [ROOT / "README.md", ROOT / "bench/README.md", *sorted(ROOT.glob("docs/*.md"))]
}


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if "```python" in text])
def test_the_manuals_examples_run(page, tmp_path, monkeypatch):
    examples = "\n".join(re.findall(r"```python\n(.*?)```", PAGES[page], re.DOTALL))
    for library in re.findall(r"^import (dask|opt_einsum|torch)", examples, re.MULTILINE):
        pytest.importorskip(library)
    shutil.copy(ROOT / "crates/wootz/tests/api/graph/small.onnx", tmp_path / "model.onnx")
    monkeypatch.chdir(tmp_path)
    exec(examples, {})


def test_every_page_with_rust_is_a_doc_test():
    source = (ROOT / "crates/wootz/src/lib.rs").read_text("utf-8")
    assert [page for page, text in PAGES.items() if "```rust" in text and page not in source] == []


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", PAGES[page], flags=re.DOTALL)
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = (ROOT / page).parent / name if name else ROOT / page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]
            assert anchor in anchors, f"{name}#{anchor}"
