#!/usr/bin/env python3
"""Times wootz beside its peers, on the CPU or on a CUDA device.

Exits with 1 if results disagreed, and with 2 on bad input.
"""

import argparse
import json
import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import report
from cases import AnyCase, BenchError, Case, DisagreementError, Row, load_suite, made_odd
from cpu import CpuBench
from gpu import CudaBench

Bench = CpuBench | CudaBench
PROGRAM = Path(__file__).parents[1] / "target/release/wootz"


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    several: dict[str, Any] = {"action": "extend", "nargs": "+"}
    add("--device", choices=["cpu", "cuda"], default="cpu")
    add("--suite", **several, help="names in suites/, or paths (default: the device's own)")
    add("--dtype", **several, help="of einsums: f32, f64 or, on cuda, bf16")
    add("--filter", **several, help="only the cases whose name contains one of these")
    add("--odd", action="store_true", help="make the even extents odd")
    add("--misaligned", action="store_true", help="start einsums' operands one element late")
    add("--contender", **several, help="wootz, torch, and others that depend on the device")
    add("--rounds", type=positive, default=3, help="turns that each contender takes (default: 3)")
    add("--threads", type=positive, default=2, help="for every CPU contender (default: 2)")
    add("--hptt", default=str(Path(__file__).parent / "libhptt.so"), help="HPTT's library")
    add("--onednn", default=str(Path(__file__).parent / "libonednn.so"), help="from onednn.cpp")
    add("--wootz", type=Path, default=PROGRAM, help="the command, for packed or 8-bit weights")
    add("--cub", type=Path, default=Path(__file__).parent / "cub", help="the program from cub.cu")
    add("--json", type=Path, help="also write the results to this file")
    options = parser.parse_args()
    kind = CudaBench if options.device == "cuda" else CpuBench
    for given, known in ((options.contender, kind.CONTENDERS), (options.dtype, kind.DTYPES)):
        if unknown := sorted(set(given or []) - set(known)):
            parser.error(f"{options.device} has no {unknown[0]}; it has {', '.join(known)}")
    if options.json and not os.access(options.json.parent, os.W_OK):
        parser.error(f"cannot write to the folder of {options.json}")
    wanted = options.contender or set(kind.CONTENDERS) - {"jax"}
    options.contender = [name for name in kind.CONTENDERS if name in wanted]
    options.suite = {name: kind.SUITES.get(name, ["f32"]) for name in options.suite or kind.SUITES}
    return options


def select_tables(options: argparse.Namespace) -> list[tuple[str, str, list[AnyCase]]]:
    tables: list[tuple[str, str, list[AnyCase]]] = []
    for suite, dtypes in options.suite.items():
        parts = options.filter or [""]
        cases = [case for case in load_suite(suite) if any(part in case.name for part in parts)]
        cases = [made_odd(case) if options.odd else case for case in cases]
        if options.misaligned:
            cases = [replace(case, offset=1) if isinstance(case, Case) else case for case in cases]
        arrays = [case for case in cases if not isinstance(case, Case)]
        if arrays:
            tables.append(
                (suite, "each case's type", [case for case in arrays if case.is_comparable])
            )
            if left_out := [case.name for case in arrays if not case.is_comparable]:
                print(f"left out, having no like in Python: {', '.join(left_out)}")
        elif cases:
            tables += [(suite, dtype, cases) for dtype in options.dtype or dtypes]
    if not tables:
        raise BenchError(f"no case of {', '.join(options.suite)} is selected")
    return tables


def run_table(bench: Bench, dtype: str, cases: list[AnyCase], rounds: int) -> dict[str, Any]:
    contenders = list(bench.versions)
    rows: list[Row] = []
    disagreements = {}
    width = max([13, *(len(case.name) for case in cases)]) + 1
    print(report.header_line(contenders, width))
    for case in cases:
        try:
            rows.append(bench.measure(case, dtype, rounds))
            print(report.row_line(rows[-1], contenders, width), flush=True)
        except DisagreementError as error:
            disagreements[case.name] = str(error)
            print(f"{case.name:<{width}}WRONG: {error}", flush=True)
    for line in report.summary_lines(rows, contenders):
        print(line)
    if disagreements:
        print(f"left out, because results disagree: {', '.join(disagreements)}")
    return {
        "cases": [report.row_json(row) for row in rows],
        "summary": report.summaries(rows, contenders),
        "disagreements": disagreements,
    }


def run(options: argparse.Namespace) -> int:
    tables = select_tables(options)
    bench: Bench = (
        CudaBench(options.contender, options.cub)
        if options.device == "cuda"
        else CpuBench(
            options.contender,
            options.threads,
            {"hptt": options.hptt, "onednn": options.onednn},
            options.wootz,
        )
    )
    print(bench.hardware)
    print(", ".join(f"{name} {version}" for name, version in bench.versions.items()))
    for name, reason in bench.absent.items():
        print(f"ABSENT: {name} ({reason})")
    if not bench.versions:
        raise BenchError("no contender is installed")
    results = []
    for suite, dtype, cases in tables:
        print(f"\n{suite}, {dtype}")
        table = run_table(bench, dtype, cases, options.rounds)
        results.append({"suite": suite, "dtype": dtype, **table})
    if options.json:
        setting = {"hardware": bench.hardware, "versions": bench.versions, "absent": bench.absent}
        options.json.write_text(json.dumps({**setting, "tables": results}, indent=1) + "\n")
    return int(any(table["disagreements"] for table in results))


if __name__ == "__main__":
    try:
        sys.exit(run(parse_options()))
    except BenchError as problem:
        print(f"error: {problem}", file=sys.stderr)
        sys.exit(2)
