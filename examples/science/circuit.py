"""The state of 24 qubits after a brick wall of random two-qubit gates."""

import argparse
from typing import Any

import numpy as np
from timing import Einsum, compare


def random_gate(random: np.random.Generator) -> Any:
    unitary = np.linalg.qr(random.normal(size=(4, 4)) + 1j * random.normal(size=(4, 4)))[0]
    return unitary.astype("complex64").reshape(2, 2, 2, 2)


def simulate(einsum: Einsum, qubits: int, gates: list[tuple[int, int, Any]]) -> Any:
    state = np.zeros((2,) * qubits, "complex64")
    state[(0,) * qubits] = 1
    for one, other, gate in gates:
        before = list(range(qubits))
        after = [{one: qubits, other: qubits + 1}.get(qubit, qubit) for qubit in before]
        state = einsum(state, before, gate, [qubits, qubits + 1, one, other], after)
    return state


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--qubits", type=int, default=24)
    parser.add_argument("--depth", type=int, default=4)
    options, random = parser.parse_args(), np.random.default_rng(0)
    qubits = options.qubits
    gates = [
        (first, (first + 1) % qubits, random_gate(random))
        for layer in range(options.depth)
        for first in range(layer % 2, qubits, 2)
    ]
    title = f"{len(gates)} gates on {qubits} qubits"
    compare(title, lambda einsum: simulate(einsum, qubits, gates), 1e-5, rounds=2)


if __name__ == "__main__":
    main()
