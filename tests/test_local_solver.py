"""The tree and the blocks agree with the dense formula, on data chosen to strain them."""

import numpy as np
import pytest

from fitq_core.solvers.local_regression import Smoother, Window, pool_ties

KERNELS = {
    "gaussian": lambda u: np.exp(-((2.5 * u) ** 2) / 2),
    "tricube": lambda u: np.maximum(1 - u**3, 0) ** 3,
    "epanechnikov": lambda u: np.maximum(1 - u**2, 0),
}
PREDICTORS = {
    "normal": lambda rng, n: rng.standard_normal(n),
    "cauchy": lambda rng, n: rng.standard_cauchy(n),
    "outlier": lambda rng, n: np.append(rng.random(n - 1), 1e6),
    "tied": lambda rng, n: np.round(rng.exponential(size=n) * n / 16),
    "clustered": lambda rng, n: rng.integers(0, 4, n) + rng.standard_normal(n) * 1e-3,
    "timestamps": lambda rng, n: 1.7e9 + rng.random(n) * 100,
    "many scales": lambda rng, n: np.exp(rng.uniform(-20, 20, n)),
}


def dense(x, y, w, z, window, kernel):
    """For each degree: the mean, influence and variance at each z, and whether that fit is well conditioned."""
    distances, q = np.abs(x - z[:, None]), window.neighbours
    if q is None:
        h = np.full(z.size, window.bandwidth)
    else:
        h = np.sort(distances)[:, min(q, x.size) - 1] * max(q / x.size, 1)
    with np.errstate(all="ignore"):
        k = w * KERNELS[kernel](np.where(distances == 0, 0, distances / h[:, None]))
        nearest = x[distances.argmin(axis=1), None]
        # Orthonormal polynomials at each row and, in the last column, at z.
        t, k = np.hstack([x - nearest, z[:, None] - nearest]), np.pad(k, [(0, 0), (0, 1)])
        basis, shares, sound = [], 0, k.max(axis=1) > 1e-20
        for degree in range(3):
            p = t**degree
            before = (k * p**2).sum(axis=1)
            for lower in basis * 2:
                p = p - (k * p * lower).sum(axis=1, keepdims=True) * lower
            after = (k * p**2).sum(axis=1)
            basis.append(p / np.sqrt(after)[:, None])
            shares, sound = shares + basis[-1] * basis[-1][:, -1:], sound & (after > 1e-6 * before)
            sound &= after > 1e-40 * k.sum(axis=1) * h ** (2 * degree)
            row = (k * shares)[:, :-1]
            yield row @ y, shares[:, -1], (row**2 / w).sum(axis=1), sound


def errors(name, kernel, n, seed=0):
    """For each window and degree, the worst errors of mean, influence and variance, and the fits compared."""
    rng = np.random.default_rng([n, seed])
    x = PREDICTORS[name](rng, n)
    y = np.sin(9 * x.argsort().argsort() / n) + rng.standard_normal(n) / 3
    w = np.exp(rng.standard_normal(n) * 1.5)
    low, middle, high = np.quantile(x, [0, 0.5, 1])
    z = np.unique(np.concatenate([x, np.linspace(low - (middle - low), high + (high - middle), 300)]))
    checked = np.sort(rng.choice(z.size, 60, replace=False))
    is_row = np.isin(z[checked], x)
    points, counts, _ = pool_ties(x, y, w)
    smoothers = [Smoother(points, counts, kernel, degree) for degree in range(3)]
    spans = [Window(int(n * span)) for span in (0.01, 0.07, 0.3, 0.9, 1.5)]
    for window in [*spans, *(Window(None, share * (middle - low)) for share in (0.1, 2))]:
        exact = dense(x, y, w, z[checked], window, kernel)
        for smoother, (mean, influence, variance, sound) in zip(smoothers, exact, strict=True):
            found = [values[checked] for values in smoother.at(z, window, with_variance=True)]
            yield (
                (np.abs(found[0] - mean)[sound] / (1 + np.sqrt(variance[sound]))).max(initial=0),
                np.abs(found[1] / influence - 1)[sound & is_row].max(initial=0),
                np.abs(found[2] / variance - 1)[sound].max(initial=0),
                sound.sum(),
            )


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("name", PREDICTORS)
def test_agrees_with_the_dense_formula(name, kernel):
    found = np.array(list(errors(name, kernel, 1500)))
    # The worst are nearly singular fits, such as a parabola through two tight clusters.
    assert (found[:, :3].max(axis=0) < [1e-6, 1e-8, 1e-5]).all()
    assert np.median(found[:, :3]) < 1e-11
    assert found[:, 3].mean() > 40


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("degree", range(3))
def test_reproduces_a_polynomial_of_its_degree_on_many_rows(kernel, degree):
    x = np.random.default_rng(degree).standard_normal(50_000)
    points, counts, _ = pool_ties(x, (x + 2) ** degree, np.ones(x.size))
    for neighbours in (12, 700, 40_000):
        found = Smoother(points, counts, kernel, degree).at(points[0], Window(neighbours))
        np.testing.assert_allclose(found.mean, (points[0] + 2) ** degree, atol=1e-8)
