"""wootz as a contender through `wootz bench`, for what is compared with a peer's native call."""

import json
import subprocess
from pathlib import Path

from cases import BenchError, DisagreementError, LayerCase, Timing


def time_case(program: Path, case: LayerCase) -> Timing:
    """The command makes its own data, verifies the result, and takes its own turns."""
    settings = [f"{name}={value}" for name, value in case.settings.items()]
    options = ["--dtype", case.dtype, "--device", "cpu", "--json"]
    try:
        ran = subprocess.run(
            [program.absolute(), "bench", case.algorithm, *settings, *options],
            capture_output=True,
            text=True,
        )
    except OSError as error:
        raise BenchError(f"{case.name} needs the wootz command, from --wootz: {error}") from error
    if ran.returncode == 1:
        raise DisagreementError(ran.stderr.strip())
    if ran.returncode:
        raise BenchError(f"{program} failed on {case.name}: {ran.stderr.strip()}")
    return Timing(json.loads(ran.stdout)["cases"][0]["seconds"], "wootz bench")
