"""Seeded random problems, with the features that trouble a lasso solver."""

import numpy as np

SHAPES = {"tall": ((30, 200), (1, 25)), "square": ((15, 60), (15, 70)), "wide": ((6, 30), (70, 250))}
# Enough rows for the folds of a binomial or Poisson fit to share their Hessians.
SIZES = SHAPES | {"long": ((400, 600), (1, 15))}


def correlated(rng, n, p):
    shared = rng.choice([0, 0.5, 0.95])
    return np.sqrt(1 - shared) * rng.standard_normal((n, p)) + np.sqrt(shared) * rng.standard_normal((n, 1))


def tied(rng, n, p):
    return rng.integers(0, rng.choice([2, 3]), (n, p)).astype(float)


def factorial(rng, n, p):
    bits = np.bitwise_count(np.arange(n)[:, None] & rng.integers(1, 256, p))
    return 1.0 - 2 * (bits % 2)


def duplicated(rng, n, p):
    x = correlated(rng, n, p)
    for _ in range(1 + p // 3):
        target, one, other = rng.integers(p, size=3)
        x[:, target] = rng.choice([1, -1, 3]) * x[:, one] + rng.choice([0, 0, 1]) * x[:, other]
    return x


def nearly_duplicated(rng, n, p):
    x = correlated(rng, n, p)
    for _ in range(1 + p // 3):
        target, source = rng.integers(p, size=2)
        x[:, target] = x[:, source] + 10 ** rng.uniform(-9, -5) * rng.standard_normal(n)
    return x


def badly_scaled(rng, n, p):
    return (correlated(rng, n, p) + rng.choice([0, 1e3, 1e9], p)) * 10 ** rng.uniform(-8, 8, p)


def with_outliers(rng, n, p):
    x = correlated(rng, n, p)
    x[rng.integers(n, size=2), rng.integers(p, size=2)] = 1e9
    return x


def mostly_constant(rng, n, p):
    x = correlated(rng, n, p)
    for j in rng.integers(1, p, size=p // 2) if p > 1 else ():
        x[:, j] = 0.1
        x[rng.integers(n), j] = rng.choice([0.1, 0.7])
    return x


FEATURES = [
    correlated,
    tied,
    factorial,
    duplicated,
    nearly_duplicated,
    badly_scaled,
    with_outliers,
    mostly_constant,
]


def random_problem(seed, shape, feature):
    """x, y, weights (or None) and the options of a model."""
    rng = np.random.default_rng([seed, list(SIZES).index(shape), FEATURES.index(feature)])
    n, p = (int(rng.integers(*bounds)) for bounds in SIZES[shape])
    x = feature(rng, n, p)
    discrete = feature in (tied, factorial)
    z = x if discrete else (x - x.mean(axis=0)) / np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), np.inf)
    truth = rng.integers(-2, 3, p) * (rng.random(p) < 5 / p)
    truth[0] = 2
    y = z @ truth + (rng.integers(0, 2, n) if discrete else rng.choice([1e-3, 1]) * rng.standard_normal(n))
    if feature is badly_scaled:
        y = (y + 1e6) * 10 ** rng.uniform(-8, 8)
    weights = rng.exponential(size=n) if rng.random() < 0.4 else None
    model = {"alpha": float(rng.choice([1, 1, 1, 0.999, 0.5, 0.02, 0]))}
    if rng.random() < 0.2:
        model["standardize"] = False
    if rng.random() < 0.15:
        model["intercept"] = False
    if rng.random() < 0.3 and p > 3:
        model["penalty_factors"] = {f"x{j}": float(rng.choice([0, 0.3, 4])) for j in rng.integers(1, p, size=3)}
    return x, y, weights, model


def family_problem(seed, shape, feature, family, bounded):
    """A `random_problem` with this family's response and, perhaps, bounds that bind."""
    x, y, weights, model = random_problem(seed, shape, feature)
    rng = np.random.default_rng(seed)
    signal = (y - y.mean()) / (y.std() or 1)
    if family == "binomial":
        y = (rng.choice([1, 3, 30]) * signal + rng.logistic(size=y.size) > rng.choice([0, 1])).astype(float)
        y[:2] = 0, 1
    elif family == "poisson":
        y = rng.poisson(np.exp(np.clip(signal, -3, 3)) * rng.choice([0.5, 5, 1e4])) + (np.arange(y.size) == 0)
    if bounded:
        sizes = (y.std() if family == "gaussian" else 1) / np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), 1)
        for side, sign in (("lower", -1), ("upper", 1)):
            some = np.flatnonzero(rng.random(sizes.size) < 0.7)
            model[side] = {f"x{j}": float(sign * rng.choice([0, 0.03, 0.3]) * sizes[j]) for j in some}
        if rng.random() < 0.3:
            model["lower"] = 0.0
    return x, y, weights, model | {"family": family}
