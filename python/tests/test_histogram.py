"""Histograms against NumPy's, on samples that lie on the edges and next to them."""

from typing import Any

import numpy as np
import pytest

import wootz
from problems import assert_same


def near(edges: np.ndarray, dtype: Any) -> np.ndarray:
    on = edges.astype(dtype)
    return np.concatenate([on, np.nextafter(on, on.max()), np.nextafter(on, on.min())])


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_even_edges_are_numpys(dtype: str) -> None:
    for seed in range(40):
        random = np.random.default_rng(seed)
        low, high = -random.uniform(1, 9), random.uniform(0.1, 99)
        bins, ends = int(random.integers(1, 60)), np.array([low, high], dtype)
        for bounds in (None, (low, high), (np.float64(low), high), tuple(ends), (-3, 7)):
            x = near(np.histogram_bin_edges(ends, bins, bounds), dtype)
            assert_same(wootz.histogram(x, bins, range=bounds), np.histogram(x, bins, bounds)[0])


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int32", "uint64", "int64"])
def test_integers(dtype: str) -> None:
    x = np.random.default_rng(0).integers(0, 127, (30, 40)).astype(dtype).T
    forms: list[Any] = [(7, None), (126, (0, 126)), (9, (2.5, 90)), ([0, 3, 3, 99], None)]
    for bins, bounds in forms:
        assert_same(wootz.histogram(x, bins, range=bounds), np.histogram(x, bins, bounds)[0])


def test_given_edges() -> None:
    edges = np.array([-np.inf, -0.1, 0.1, 0.1, 0.7, 3])
    x = np.append(near(edges, "float32"), np.float32("nan"))
    assert_same(wootz.histogram(x, edges), np.histogram(x, edges)[0])
    assert_same(wootz.histogram([0, 1, 2], [0, 1, 2], closed=False), [1, 1])


@pytest.mark.parametrize("x", [[], [4.0], [7, 7], np.array([0.1, 0.1], "float32")])
def test_data_with_no_range(x: Any) -> None:
    assert_same(wootz.histogram(x, 4), np.histogram(x, 4)[0])


def test_channels() -> None:
    pixels = np.random.default_rng(0).integers(0, 256, (500, 3), "uint8")
    expected = [np.histogram(channel, 8, (0, 256))[0] for channel in pixels.T]
    assert_same(wootz.histogram(pixels, 8, range=(0, 256), axis=0), expected)
    edges = [[0, 9, 99], [5, 6, 200], [100, 101, 255]]
    expected = [np.histogram(channel, own)[0] for channel, own in zip(pixels.T, edges, strict=True)]
    assert_same(wootz.histogram(pixels, edges, axis=0), expected)
