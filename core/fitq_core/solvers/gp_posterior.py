"""A Gaussian process given its rows: exactly, or through inducing points. Variances are shares of the signal's."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from fitq_core.arrays import Floats, Ints
from fitq_core.solvers.gp_covariance import Correlation, blocks, log_determinant, solve, whiten
from fitq_core.solvers.gp_observations import JITTER, Observations

CANDIDATES = 6_000
POOL = 256
# Below this share of the prior variance, what is left unexplained is mostly rounding.
RESOLUTION = 1e-12


class Posterior(NamedTuple):
    """The mean at x is k(x, points) @ weights. With f = inv(factor) k(points, x), the variance is 1 - |f|^2,

    to which inducing points add |inv(precision) f|^2.
    """

    points: Floats
    diagonal: Floats
    factor: Floats  # of k(points, points) + diag(diagonal)
    weights: Floats
    fitted: Floats
    quadratic: float  # y' inv(C) y
    log_determinant: float
    precision: Floats | None = None
    unexplained: Floats | None = None  # of each observation's prior variance, by the inducing points


def factorise(kernel: Correlation, z: Floats, diagonal: Floats, room: Floats | None = None) -> tuple[Floats, Floats]:
    """The factor of k(z, z) + diag(diagonal), and the diagonal, which is raised if there is none."""
    room = np.zeros((diagonal.size, diagonal.size), order="F") if room is None else room
    jitter = JITTER
    while not kernel.factor(z, diagonal, room) and jitter < 1:
        diagonal, jitter = np.maximum(diagonal, jitter), 10 * jitter
    return room, diagonal


def exact(correlation: Correlation, data: Observations, ratio: float, factor: Floats | None, ready: bool) -> Posterior:
    """`factor` is room for the factor or, if `ready`, the one that the search ended with."""
    diagonal, z = ratio / data.weights, correlation.embed(data.x)
    if factor is None or not ready or diagonal.min() < JITTER:
        factor, diagonal = factorise(correlation, z, diagonal, factor)
    # Jitter is added only where rounding would swamp the least eigenvalue.
    if diagonal.min() < JITTER and lapack.dpocon(factor, 1.0, uplo="L")[0] < JITTER:
        factor, diagonal = factorise(correlation, z, np.maximum(diagonal, JITTER), factor)
    a = solve(factor, data.y)
    return Posterior(data.x, diagonal, factor, a, data.y - diagonal * a, float(data.y @ a), log_determinant(factor))


def _candidates(z: Floats, uniforms: Floats) -> Ints:
    """A sample that favours rows with few neighbours, which a plain one would leave without an inducing point."""
    cells = np.zeros(z.shape[1])
    for place, term in enumerate(z):
        cells += np.floor(2 * term) * np.log(place + np.pi)
    _, cell, crowds = np.unique(cells, return_inverse=True, return_counts=True)
    return np.sort(np.argsort(uniforms * crowds[cell])[:CANDIDATES])


def _pivots(correlation: Correlation, z: Floats, most: int, tolerance: float) -> Ints:
    """Pivoted Cholesky: take the points that the others explain least, many at a time for the speed of BLAS."""
    rng = np.random.Generator(np.random.PCG64(0))
    candidates = _candidates(z, rng.random(len(z[0])))
    z, most = z[:, candidates], min(most, candidates.size)
    features, left, chosen = np.empty((most, candidates.size)), np.ones(candidates.size), np.empty(0, np.int64)
    while chosen.size < most and (worst := left.max()) > tolerance:
        known, keys = features[: chosen.size], left * (1 + rng.random(left.size)) ** 2
        keys[left.argmax()] = np.inf
        pool = np.argsort(-keys)[:POOL]
        own = known[:, pool]
        remainder = correlation.between(z[:, pool], z[:, pool]) - own.T @ own
        lower, order, rank, _ = lapack.dpstrf(remainder, tol=max(tolerance, worst / 4), lower=1)
        if not (rank := min(rank, most - chosen.size)):
            break
        picked = order[:rank] - 1
        new = correlation.between(z[:, pool[picked]], z) - own[:, picked].T @ known
        new = blas.dtrsm(1.0, lower[:rank, :rank], new.T, side=1, lower=1, trans_a=1, overwrite_b=1).T
        features[chosen.size : chosen.size + rank] = new
        left -= np.einsum("ij,ij->j", new, new)
        left[pool[picked]] = 0
        chosen = np.concatenate([chosen, pool[picked]])
    return candidates[chosen]


def approximate(correlation: Correlation, data: Observations, ratio: float, most: int) -> Posterior:
    """The signal is what at most `most` inducing points explain, and the rest of it counts as noise (FITC)."""
    z = correlation.embed(data.x)
    # Below this, all that is left unexplained costs under 0.005 in log likelihood.
    chosen = _pivots(correlation, z, most, max(RESOLUTION, min(0.01 * ratio / data.weights.sum(), 1e-4)))
    m, inducing = chosen.size, z.take(chosen, axis=1)
    factor, diagonal = factorise(correlation, inducing, np.full(m, RESOLUTION / 10))

    precision, projected = np.eye(m, order="F"), np.zeros(m)
    unexplained, noise = np.empty(data.size), np.maximum(ratio / data.weights, JITTER)
    for some in blocks(data.size, m):
        features = whiten(factor, correlation.between(z[:, some], inducing))
        unexplained[some] = np.maximum(1 - np.einsum("ij,ij->i", features, features), 0)
        noise[some] += unexplained[some]
        projected += (data.y[some] / noise[some]) @ features
        features /= np.sqrt(noise[some, None])
        blas.dsyrk(1.0, features.T, beta=1.0, c=precision, lower=1, overwrite_c=1)
    # Rounding in the sum of many nearly noise-free rows must not outweigh the prior's identity.
    np.fill_diagonal(precision, precision.diagonal() * (1 + 1e-13))
    lapack.dpotrf(precision, lower=1, overwrite_a=1)
    coefficients = solve(precision, projected)
    weights = blas.dtrsv(factor, coefficients, lower=1, trans=1)
    fitted = correlation.times(z, inducing, weights)
    # As a sum of squares, which cannot cancel.
    quadratic = float(((data.y - fitted) ** 2 / noise).sum() + coefficients @ coefficients)
    determinant = log_determinant(precision) + float(np.log(noise).sum())
    points = data.x.take(chosen, axis=1)
    return Posterior(points, diagonal, factor, weights, fitted, quadratic, determinant, precision, unexplained)
