"""A self-validated ensemble's mean and spread, gathered from some members at a time, and its permutation test."""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dgeqrf

from fitq_core.arrays import Floats, Ints
from fitq_core.randomness import Uniforms
from fitq_core.solvers.members import Learner, fit_members

CELLS_AT_ONCE = 2**19
# The test's statistic is taken at no more rows than this.
MOST_TEST_ROWS = 2_000
# Members that differ by less than this share of the response's variance agree; statistics this close are tied.
SMALLEST_VARIANCE = 1e-12
TIED_STATISTICS = 1 - 1e-6


class Runs(NamedTuple):
    """`x` is as `sweeps` wants it, `weights` average 1, and rows of one unit share their draws."""

    x: Floats
    weights: Floats
    units: Ints


class Ensemble(NamedTuple):
    """In the units of `x`. spread.T @ spread is the covariance of the members' coefficients: NaN for one member."""

    mean: Floats
    spread: Floats
    selected: Floats
    errors: Floats
    sizes: Ints
    unfinished: int


def _compressed(rows: Floats) -> Floats:
    """A matrix with the same inner products of columns, and no more rows than columns."""
    width = rows.shape[1]
    return rows if len(rows) <= width else np.triu(dgeqrf(rows, lwork=64 * width)[0][:width])


def fit_ensemble(runs: Runs, learner: Learner, samples: int, rng: Uniforms) -> Ensemble:
    width, units = len(runs.x) - 1, int(runs.units.max()) + 1
    step = max(CELLS_AT_ONCE // max(width, units), 1)
    mean, uses, scatter, errors, sizes, unfinished = np.zeros(width), np.zeros(width), [], [], [], 0
    for done in range(0, samples, step):
        count = min(step, samples - done)
        uniforms = rng.random((count, units)).clip(2.0**-53)
        members = fit_members(*runs, -np.log(uniforms), -np.log(1 - uniforms), learner)
        own_mean = members.coefficients.sum(axis=0) / count
        # Chan's update: the scatter about the pooled mean is that of both parts, and of the gap between them.
        gap, share = own_mean - mean, count / (done + count)
        mean += share * gap
        scatter += [members.coefficients - own_mean, *([(done * share) ** 0.5 * gap[None]] if done else [])]
        if sum(map(len, scatter)) > 2 * width:
            scatter = [_compressed(np.concatenate(scatter))]
        uses += (members.coefficients != 0).sum(axis=0)
        errors.append(members.errors)
        sizes.append(members.sizes)
        unfinished += count - int(members.finished.sum())
    spread = np.concatenate(scatter) / ((samples - 1) ** 0.5 or np.nan)
    return Ensemble(mean, spread, uses / samples, np.concatenate(errors), np.concatenate(sizes), unfinished)


def _statistic(runs: Runs, ensemble: Ensemble) -> float:
    """The mean square, over the runs, of (prediction - mean response) / the members' sd."""
    n = runs.weights.size
    x = runs.x[:-1, :: -(-n // MOST_TEST_ROWS)]
    deviations, parts = ensemble.mean @ x - runs.weights @ runs.x[-1] / n, np.nan_to_num(ensemble.spread) @ x
    return float(np.mean(deviations**2 / (np.einsum("ij,ij->j", parts, parts) + SMALLEST_VARIANCE)))


def permutation_p_value(runs: Runs, learner: Learner, observed: Ensemble, permutations: int, rng: Uniforms) -> float:
    """The rank of the observed statistic among those of ensembles fitted to shuffled responses.

    What is exchangeable is shuffled: deviations scaled by their weights, within units and among units of one size.
    """
    y, roots, counts = runs.x[-1].copy(), np.sqrt(runs.weights), np.bincount(runs.units)
    center, to_reach = runs.weights @ y / y.size, _statistic(runs, observed) * TIED_STATISTICS
    scaled, unit_sizes, reached = (y - center) * roots, counts[runs.units], 0
    places = np.lexsort((runs.units, unit_sizes))
    for _ in range(permutations):
        shuffled = np.lexsort((rng.random(y.size), rng.random(counts.size)[runs.units], unit_sizes))
        runs.x[-1, places] = center + scaled[shuffled] / roots[places]
        reached += _statistic(runs, fit_ensemble(runs, learner, observed.sizes.size, rng)) >= to_reach
    runs.x[-1] = y
    return (1 + reached) / (permutations + 1)
