"""The check that smoothers share: it finds what is there, tells its two causes apart, and seldom cries wolf."""

from collections import Counter

import numpy as np
import pytest
from scipy.signal import lfilter

from fitq_core.residual_checks import residual_pattern

RUNS = 100


def verdicts(make, n):
    rng, found = np.random.default_rng(n), Counter()
    for _ in range(RUNS):
        x, residuals, weights = make(rng, np.sort(rng.random(n)), rng.normal(size=n))
        order = rng.permutation(n)
        if pattern := residual_pattern(x[order], residuals[order], (weights * np.ones(n))[order]):
            found[pattern] += 1
    return found


def copied(rng, x, noise):
    rows = rng.integers(0, x.size, x.size)
    return x[rows], noise[rows], 1


INDEPENDENT = {
    "normal": lambda rng, x, noise: (x, noise, 1),
    "heavy tails": lambda rng, x, noise: (x, rng.standard_t(2, x.size), 1),
    "uneven variance": lambda rng, x, noise: (x, noise * np.exp(5 * x), 1),
    "weighted": lambda rng, x, noise: (x, noise / (w := rng.exponential(size=x.size)) ** 0.5, w),
    "tied": lambda rng, x, noise: (np.round(8 * x), noise, 1),
    "one value": lambda rng, x, noise: (0 * x, noise, 1),
    "copies of rows": copied,
}


@pytest.mark.parametrize("n", [30, 300, 3000])
@pytest.mark.parametrize("name", INDEPENDENT)
def test_independent_noise_seldom_gets_a_warning(name, n):
    assert verdicts(INDEPENDENT[name], n).total() <= 2


PATTERNS = {
    "weak wave": (lambda rng, x, noise: (x, noise + np.sin(50 * x), 1), "basis_too_small"),
    "clean wave": (lambda rng, x, noise: (x, np.sin(50 * x), 1), "basis_too_small"),
    "wave with gaps": (lambda rng, x, e: (x, np.where(x < 0.1, np.nan, e + 2 * np.sin(50 * x)), 1), "basis_too_small"),
    "zigzag over ties": (
        lambda rng, x, e: (np.round(23 * x), e + 2 * (np.round(23 * x) % 2) - 1, 1),
        "basis_too_small",
    ),
    "short memory": (lambda rng, x, noise: (x, lfilter([1], [1, -0.4], noise), 1), "correlated_residuals"),
    "long memory": (lambda rng, x, noise: (x, lfilter([1], [1, -0.9], noise), 1), "correlated_residuals"),
}


@pytest.mark.parametrize("n", [500, 5000])
@pytest.mark.parametrize("name", PATTERNS)
def test_a_pattern_is_found_and_named(name, n):
    make, code = PATTERNS[name]
    found = verdicts(make, n)
    assert found.total() >= 98
    assert found[code] >= 90
