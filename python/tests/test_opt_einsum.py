"""wootz as a back end of opt_einsum."""

import numpy as np
import pytest

from problems import assert_same, random_einsum, whole_numbers

opt_einsum = pytest.importorskip("opt_einsum")


@pytest.mark.parametrize("use_blas", [True, False])
def test_random_contractions_match_numpys_route(use_blas):
    for seed in range(300):
        subscripts, shapes = random_einsum(seed)
        arrays = [whole_numbers(shape, seed=seed) for shape in shapes]
        try:
            expected = opt_einsum.contract(subscripts, *arrays, use_blas=use_blas)
        except ValueError:
            # Its own parser refuses some of NumPy's language.
            continue
        ours = opt_einsum.contract(subscripts, *arrays, backend="wootz", use_blas=use_blas)
        assert_same(ours, expected)


def test_expressions_with_constants_and_out():
    a, b, c = (whole_numbers(shape, seed=1) for shape in [(3, 4), (4, 5), (5, 2)])
    expression = opt_einsum.contract_expression("ij,jk,kl->li", a.shape, b, c, constants=[1, 2])
    out = np.empty((2, 3))
    assert expression(a, backend="wootz", out=out) is out
    assert_same(out, (a @ b @ c).T)
