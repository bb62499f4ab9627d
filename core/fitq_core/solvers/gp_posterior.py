"""A Gaussian process given its rows, and the exact way to it. Variances are shares of the signal's."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from fitq_core.arrays import Floats
from fitq_core.solvers.gp_blocks import Blocks
from fitq_core.solvers.gp_covariance import Correlation, factorise, log_determinant, solve
from fitq_core.solvers.gp_observations import JITTER, Observations


class Posterior(NamedTuple):
    """The mean at x is k(x, points) @ weights. With f = inv(factor) k(points, x), the variance is 1 - |f|^2,

    to which inducing points add |inv(precision) f|^2. `Blocks` change both.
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
    blocks: Blocks | None = None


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
