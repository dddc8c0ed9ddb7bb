"""The scientific examples, which check themselves against NumPy, at small sizes."""

import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    "line",
    ["coupled_cluster.py --occupied 4 --virtual 9", "dmrg.py --bond 12", "circuit.py --qubits 12"],
)
def test_the_example_agrees_with_numpy(line):
    folder = Path(__file__).parents[2] / "examples/science"
    printed = subprocess.check_output([sys.executable, *line.split()], cwd=folder, text=True)
    assert "the results agree" in printed
