"""The package ships the collectives' headers."""

from pathlib import Path

import wootz

SOURCE = Path(__file__).parents[2] / "crates" / "wootz-gpu" / "include"


def headers(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in (folder / "wootz").iterdir()}


def test_every_header_is_where_get_include_says() -> None:
    assert headers(Path(wootz.get_include())) == headers(SOURCE)
