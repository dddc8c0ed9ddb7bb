#!/usr/bin/env python3
"""Draws results of `compare.py --json`: a row for each suite, and a dot for each case."""

import argparse
import importlib
import json
from pathlib import Path

AHEAD, BEHIND = "#1f77b4", "#d95f02"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="from one machine")
    parser.add_argument("--output", "-o", type=Path, required=True, help="an .svg or a .png")
    options = parser.parse_args()
    runs = [json.loads(path.read_text("utf-8")) for path in options.results]
    tables = [table for run in runs for table in run["tables"] if table["summary"].get("ratio")]

    pyplot = importlib.import_module("matplotlib.pyplot")
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "text.parse_math": False})
    figure, axes = pyplot.subplots(figsize=(9, 1.3 + 0.3 * len(tables)), layout="constrained")
    names = []
    for row, table in enumerate(tables):
        ratios = [case["ratio"] for case in table["cases"] if case["ratio"]]
        for color, is_ahead in ((AHEAD, True), (BEHIND, False)):
            own = [ratio for ratio in ratios if (ratio >= 1) == is_ahead]
            axes.plot(own, [row] * len(own), "o", color=color, alpha=0.55, markersize=5)
        axes.plot(table["summary"]["ratio"]["geometric_mean"], row, "k|", markersize=14, mew=2)
        name = Path(table["suite"]).stem
        names.append(name if " " in table["dtype"] else f"{name}, {table['dtype']}")
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.axvline(1, color="gray", linewidth=1)
    axes.set_yticks(range(len(names)), names)
    axes.invert_yaxis()
    axes.set_xlabel("the fastest peer's time over wootz's; a bar marks the geometric mean")
    peers = dict.fromkeys(name for run in runs for name in run["versions"] if name != "wootz")
    axes.set_title(f"{runs[0]['hardware']}\nbeside {', '.join(peers)}", fontsize=10)
    figure.savefig(options.output, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
