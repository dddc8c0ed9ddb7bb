"""The ring terms of the coupled-cluster doubles residual, in spin orbitals.

    R[i,j,a,b] = P(ij) P(ab) sum over m, e of t[i,m,a,e] W[m,b,e,j]
    W[m,b,e,j] = <mb||ej> - 1/2 sum over n, f of t[j,n,f,b] <mn||ef>

P(ij) subtracts the term with i and j exchanged. The integrals are random, with the right symmetry.
"""

import argparse
from typing import Any

import numpy as np
from timing import Einsum, compare


def antisymmetric(x: Any) -> Any:
    x = x - x.transpose(1, 0, 2, 3)
    return x - x.transpose(0, 1, 3, 2)


def ring(einsum: Einsum, t: Any, ovvo: Any, oovv: Any) -> Any:
    dressed = ovvo - 0.5 * einsum("jnfb,mnef->mbej", t, oovv)
    return antisymmetric(einsum("imae,mbej->ijab", t, dressed))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--occupied", type=int, default=16)
    parser.add_argument("--virtual", type=int, default=100)
    options, random = parser.parse_args(), np.random.default_rng(0)
    o, v = options.occupied, options.virtual
    t, oovv = (antisymmetric(random.normal(0, 0.02, (o, o, v, v))) for _ in range(2))
    ovvo = random.normal(0, 0.02, (o, v, v, o))
    title = f"ring terms, {o} occupied and {v} virtual orbitals"
    compare(title, lambda einsum: ring(einsum, t, ovvo, oovv), 1e-12, rounds=3)


if __name__ == "__main__":
    main()
