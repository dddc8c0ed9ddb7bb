"""CUB as a contender, through the program that `cub.cu` builds."""

import subprocess
import tempfile
from pathlib import Path

from cases import ArrayCase, BenchError, Timing


def time_case(program: Path, case: ArrayCase) -> Timing | None:
    """The program makes its own data, and takes its own turns. None, if it lacks the case."""
    settings = ",".join(f"{name}={value}" for name, value in case.settings.items())
    with tempfile.TemporaryDirectory() as folder:
        suite = Path(folder) / "case.tsv"
        suite.write_text(f"header\ncase\t{case.algorithm}\t{case.dtype}\t{settings}\n")
        ran = subprocess.run([program.absolute(), suite], capture_output=True, text=True)
    if ran.returncode:
        raise BenchError(f"{program} failed on {case.name}: {ran.stderr.strip()}")
    if not ran.stdout:
        return None
    _, microseconds, _, way = ran.stdout.split()
    return Timing(float(microseconds) / 1e6, way)
