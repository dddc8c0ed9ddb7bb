"""One step of a two-site DMRG sweep, in the middle of a Heisenberg chain.

From a random state it builds both environments, lowers the energy of two sites by Lanczos's method,
splits them again, and moves the left environment on by a site.
"""

import argparse
import itertools
import math
from typing import Any

import numpy as np
from timing import Einsum, compare

LANCZOS_STEPS = 8
GROW = "awb,asc,wxst,btd->cxd"


def heisenberg() -> Any:
    """The operator of one site: left bond, right bond, and two spins."""
    up, z, one = np.array([[0.0, 1], [0, 0]]), np.diag([0.5, -0.5]), np.eye(2)
    site = np.zeros((5, 5, 2, 2))
    site[:, 0] = one, up, up.T, z, 0 * one
    site[4, 1:] = up.T / 2, up / 2, z, one
    return site


def half_chain(bond: int, random: np.random.Generator) -> list[Any]:
    """Random isometries, from an end of the chain inwards."""
    bonds = [min(2**at, bond) for at in range(math.ceil(math.log2(bond)) + 2)]
    shapes = itertools.pairwise(bonds)
    return [np.linalg.qr(random.normal(size=(2 * a, c)))[0].reshape(a, 2, c) for a, c in shapes]


def environment(einsum: Einsum, sites: list[Any], operator: Any, edge: int) -> Any:
    grown = np.eye(5)[edge].reshape(1, 5, 1)
    for site in sites:
        grown = einsum(GROW, grown, site, operator, site)
    return grown


def step(einsum: Einsum, halves: list[list[Any]], pair: Any) -> Any:
    """The new energy, and what the new environment has that no choice of basis changes."""
    site = heisenberg()
    left = environment(einsum, halves[0], site, 4)
    right = environment(einsum, halves[1], site.transpose(1, 0, 2, 3), 0)

    basis, images = [pair / np.linalg.norm(pair)], []
    for _ in range(LANCZOS_STEPS):
        images.append(einsum("awb,btvd,wxst,xyuv,cyd->asuc", left, basis[-1], site, site, right))
        following = images[-1] - sum(np.vdot(old, images[-1]) * old for old in basis)
        basis.append(following / np.linalg.norm(following))
    energies, vectors = np.linalg.eigh([[np.vdot(a, b) for b in images] for a in basis[:-1]])
    best = sum(weight * old for weight, old in zip(vectors[:, 0], basis, strict=False))

    bond = len(pair)
    density = einsum("asuc,btuc->asbt", best, best).reshape(2 * bond, 2 * bond)
    kept = np.linalg.eigh(density)[1][:, bond:].reshape(bond, 2, bond)
    return [energies[0], *einsum("cxc->x", einsum(GROW, left, kept, site, kept)) / bond]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bond", type=int, default=256)
    bond, random = parser.parse_args().bond, np.random.default_rng(0)
    halves = [half_chain(bond, random) for _ in range(2)]
    pair = random.normal(size=(bond, 2, 2, bond))
    title = f"a DMRG step with bonds of {bond}"
    compare(title, lambda einsum: step(einsum, halves, pair), 1e-9, rounds=3)


if __name__ == "__main__":
    main()
