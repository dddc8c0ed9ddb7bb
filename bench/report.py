"""Tables and JSON. A ratio is the fastest peer's time over wootz's, so above 1 wootz leads."""

import dataclasses
import statistics
from collections.abc import Callable
from typing import Any

from cases import Row

OURS = "wootz"


def fastest_peer(row: Row) -> str | None:
    peers = (name for name in row.timings if name != OURS)
    return min(peers, key=row.timings.__getitem__, default=None)


def ratio(row: Row) -> float | None:
    peer = fastest_peer(row)
    if peer is None or OURS not in row.timings:
        return None
    return row.timings[peer].seconds / row.timings[OURS].seconds


def copy_share(row: Row, contender: str) -> float | None:
    if row.copy_seconds is None or contender not in row.timings:
        return None
    return row.copy_seconds / row.timings[contender].seconds


def summaries(rows: list[Row], contenders: list[str]) -> dict[str, dict[str, Any]]:
    """The geometric mean and the worst case of each figure that the rows have."""

    def summary(figure: Callable[[Row], float | None]) -> dict[str, Any]:
        values = [(value, row.case.name) for row in rows if (value := figure(row)) is not None]
        if not values:
            return {}
        mean = statistics.geometric_mean(value for value, _ in values)
        return {"geometric_mean": mean, "worst": min(values)[0], "worst_case": min(values)[1]}

    def share_of(contender: str) -> Callable[[Row], float | None]:
        return lambda row: copy_share(row, contender)

    figures = {f"{name} share of copy bandwidth": summary(share_of(name)) for name in contenders}
    return {name: one for name, one in {"ratio": summary(ratio), **figures}.items() if one}


def format_seconds(seconds: float) -> str:
    return f"{seconds * 1e6:.2f} us" if seconds < 1e-3 else f"{seconds * 1e3:.2f} ms"


def header_line(contenders: list[str], name_width: int) -> str:
    names = "".join(f"{name:>16}" for name in contenders)
    return f"{'case':<{name_width}}{names}{'ratio':>8}  fastest peer"


def row_line(row: Row, contenders: list[str], name_width: int) -> str:
    def cell(name: str) -> str:
        if name not in row.timings:
            return "-"
        share = copy_share(row, name)
        return format_seconds(row.timings[name].seconds) + (f" {share:4.0%}" if share else "")

    peer, lead = fastest_peer(row), ratio(row)
    cells = "".join(f"{cell(name):>16}" for name in contenders)
    fastest = f"{peer} {row.timings[peer].spelling}" if peer else "-"
    return f"{row.case.name:<{name_width}}{cells}{f'{lead:.2f}' if lead else '-':>8}  {fastest}"


def summary_lines(rows: list[Row], contenders: list[str]) -> list[str]:
    return [
        f"{name}: geometric mean {one['geometric_mean']:.2f}, "
        f"worst {one['worst']:.2f} ({one['worst_case']})"
        for name, one in summaries(rows, contenders).items()
    ]


def row_json(row: Row) -> dict[str, Any]:
    return {
        "name": row.case.name,
        **row.case.describe(),
        "timings": {name: dataclasses.asdict(timing) for name, timing in row.timings.items()},
        "fastest_peer": fastest_peer(row),
        "ratio": ratio(row),
        "copy_seconds": row.copy_seconds,
    }
