"""A Gaussian process on many rows, through inducing points.

What they leave unexplained is modelled exactly within blocks of neighbours, and as independent between blocks (PIC).
Where it is too little to matter, each row is a block of its own, so that it counts as noise (FITC).
"""

import numpy as np
from scipy.linalg import blas, lapack

from fitq_core.arrays import Floats, Ints, row_blocks
from fitq_core.randomness import Uniforms
from fitq_core.solvers.gp_blocks import KEPT_CELLS, Blocks
from fitq_core.solvers.gp_covariance import Correlation, factorise, log_determinant, solve, squares, whiten
from fitq_core.solvers.gp_observations import JITTER, Observations
from fitq_core.solvers.gp_partition import partition
from fitq_core.solvers.gp_posterior import Posterior

CANDIDATES = 6_000
POOL = 256
# Below this share of the prior variance, what is left unexplained is mostly rounding.
RESOLUTION = 1e-12
# In log likelihood, what the unexplained variance may cost: before more points are taken, and before blocks are used.
NEGLIGIBLE_GAP, SMALL_GAP = 0.005, 1.0
# Blocks are as large as lets their factors be kept, within this range.
BLOCK_RANGE = 256, 500


def _candidates(z: Floats, uniforms: Floats) -> Ints:
    """A sample that favours rows with few neighbours, which a plain one would leave without an inducing point."""
    cells = np.zeros(z.shape[1])
    for place, term in enumerate(z):
        cells += np.floor(2 * term) * np.log(place + np.pi)
    _, cell, crowds = np.unique(cells, return_inverse=True, return_counts=True)
    return np.sort(np.argsort(uniforms * crowds[cell])[:CANDIDATES])


def _pivots(correlation: Correlation, z: Floats, most: int, tolerance: float) -> tuple[Ints, float]:
    """Pivoted Cholesky: take the points that the others explain least, many at a time for the speed of BLAS.

    Also gives the mean variance that they leave unexplained.
    """
    rng = Uniforms(0)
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
        left -= squares(new.T)
        left[pool[picked]] = 0
        chosen = np.concatenate([chosen, pool[picked]])
    return candidates[chosen], float(left.mean())


class _Regression:
    """A Bayesian regression on features whose coefficients are standard normal, gathered from some rows at a time."""

    def __init__(self, width: int) -> None:
        self.precision, self._projected = np.eye(width, order="F"), np.zeros(width)

    def add(self, features: Floats, y: Floats) -> None:
        """Rows whose errors are standard normal."""
        self._projected += y @ features
        blas.dsyrk(1.0, features.T, beta=1.0, c=self.precision, lower=1, overwrite_c=1)

    def solve(self) -> Floats:
        """The coefficients. This turns `precision` into its factor."""
        # Rounding in the sum of many nearly noise-free rows must not outweigh the prior's identity.
        np.fill_diagonal(self.precision, self.precision.diagonal() * (1 + 1e-13))
        lapack.dpotrf(self.precision, lower=1, overwrite_a=1)
        return solve(self.precision, self._projected)


def approximate(correlation: Correlation, data: Observations, ratio: float, most: int) -> Posterior:
    """With at most `most` inducing points."""
    z, noise = correlation.embed(data.x), np.maximum(ratio / data.weights, JITTER)
    gap_per_variance = (1 / noise).sum() / 2
    chosen, left = _pivots(correlation, z, most, float(np.clip(NEGLIGIBLE_GAP / gap_per_variance, RESOLUTION, 1e-4)))
    m, inducing = chosen.size, z.take(chosen, axis=1)
    factor, diagonal = factorise(correlation, inducing, np.full(m, RESOLUTION / 10))
    regression, unexplained, blocks, determinant = _Regression(m), np.empty(data.size), None, 0.0

    def features_of(some: Ints | slice) -> Floats:
        features = whiten(factor, correlation.between(z[:, some], inducing))
        unexplained[some] = np.maximum(1 - squares(features), 0)
        return features

    if left * gap_per_variance > SMALL_GAP:
        planes, order = partition(z, int(np.clip(2 * KEPT_CELLS / data.size, *BLOCK_RANGE)))
        stored = data.x.take(order, axis=1), noise[order], np.empty(data.size), *planes
        blocks = Blocks(correlation, inducing, factor, *stored)
        for block, members in enumerate(blocks.members):
            features = features_of(order[members])
            own = blocks.factor(block, features)
            determinant += log_determinant(own)
            whitened = blas.dtrsm(1.0, own, features.T, side=1, lower=1, trans_a=1, overwrite_b=1).T
            regression.add(whitened, blas.dtrsv(own, data.y[order[members]], lower=1))
    else:
        for some in row_blocks(data.size, m):
            features = features_of(some)
            noise[some] += unexplained[some]
            features /= np.sqrt(noise[some, None])
            regression.add(features, data.y[some] / np.sqrt(noise[some]))
        determinant = float(np.log(noise).sum())

    coefficients = regression.solve()
    weights = blas.dtrsv(factor, coefficients, lower=1, trans=1)
    rest = data.y - correlation.times(z, inducing, weights)
    if blocks is None:
        quadratic = float(rest**2 @ (1 / noise))
    else:
        quadratic = blocks.fit(rest[order])
        rest[order] = blocks.diagonal * blocks.weights
    # As a sum of squares, which cannot cancel.
    quadratic += float(coefficients @ coefficients)
    determinant += log_determinant(regression.precision)
    return Posterior(
        data.x.take(chosen, axis=1), diagonal, factor, weights, data.y - rest, quadratic, determinant,
        regression.precision, unexplained, blocks,
    )  # fmt: skip
