"""A shortcut for many rows: all training sets step together, with Hessians made from one pass over the rows.

Their fits are close, so the first one's curvature serves them all, and for several lambdas. That slows
convergence but does not move the optimum, which the exact gradient defines. A fit for which it works badly is
put back, and left to `glm_newton`.
"""

import numpy as np

from fitq_core.arrays import Floats, Ints
from fitq_core.solvers import blas
from fitq_core.solvers.compiled import inner, kernel
from fitq_core.solvers.glm_loss import Data, hessian, loss, residuals
from fitq_core.solvers.glm_step import Fits, minimise, quadratic, worst_miss

SLOWEST_RATE = 0.5
BLOCK_CELLS = 2**15
# The Hessians are made again once the rows' curvatures have changed by this share.
LARGEST_DRIFT = 0.05


class SharedHessians:
    """`starts` cuts the rows into blocks, and shares[fit, block] scales a block's weights to that fit's."""

    def __init__(self, data: Data, weights: Floats, starts: Ints, shares: Floats) -> None:
        self.data, self.weights, self.starts, self.shares = data, weights, starts, shares
        self.curvature, self.matrices = np.zeros(weights.size), np.empty(0)

    def near(self, eta: Floats) -> Floats:
        """The upper triangle of each fit's Hessian."""
        curvature, width = np.empty(eta.size), len(self.data.z)
        loss(self.data, self.weights, eta, np.empty(eta.size), curvature)
        if np.abs(curvature - self.curvature).sum() >= LARGEST_DRIFT * self.curvature.sum():
            blocks = np.zeros((self.starts.size - 1, width, width))
            for block, first, last in zip(blocks, self.starts, self.starts[1:], strict=False):
                if first < last:
                    hessian(self.data.z, np.arange(width), curvature, first, last, block)
            self.curvature, self.matrices = curvature, np.tensordot(self.shares, blocks, 1)
        return self.matrices


@inner
def _evaluate(data: Data, fits: Fits, pending: Ints) -> None:
    """Their eta and gradient, a block of rows at a time so that both products find it in the cache."""
    (width, n), count = data.z.shape, pending.size
    step = max(BLOCK_CELLS // width, 128) // 16 * 16 + 8
    b, gradient, block = np.empty((count, width)), np.zeros((count, width)), np.empty((count, step))
    for k, fit in enumerate(pending):
        for j in range(width):
            b[k, j] = fits.b[fit, j]
    for first in range(0, n, step):
        last = min(first + step, n)
        z, own = data.z[:, first:last], block[:, : last - first]
        blas.multiply(own, 0.0, 1.0, b, z, False, False)
        for k, fit in enumerate(pending):
            eta, row = fits.eta[fit, first:last], block[k]
            for i in range(eta.size):
                eta[i] = row[i]
            residuals(data.family, data.y[first:last], fits.weights[fit, first:last], eta, row)
        blas.multiply(gradient[:, :], 1.0, 1.0, own, z, False, True)
    for k, fit in enumerate(pending):
        for j in range(width):
            fits.gradient[fit, j] = gradient[k, j]


@kernel
def solve_together(
    data: Data, fits: Fits, chosen: Ints, lam: float, hessians: Floats, at: Floats, guess: Floats
) -> int:
    """Start from a guess of the gradient at the points `at`. Return how many fits' gradients were computed."""
    width, pending = len(data.z), chosen.copy()
    columns, before, old = np.arange(width), np.full(len(at), np.inf), fits.b.copy()
    places, models, work = np.empty(len(at), np.int64), [], 0
    for place, fit in enumerate(chosen):
        matrix = np.empty((width + 1, width))
        for j in range(width):
            for k in range(width):
                matrix[j, k] = hessians[fit, j, k]
        places[fit] = place
        models.append(quadratic(fits, fit, columns, lam, matrix))
        minimise(models[place], fits, fit, lam, at[fit], guess[fit], fits.b[fit])
    while pending.size:
        _evaluate(data, fits, pending)
        count, work = 0, work + pending.size
        for fit in pending:
            worst, b = worst_miss(fits, fit, lam), fits.b[fit]
            if worst <= fits.tolerance:
                continue
            if worst < SLOWEST_RATE * before[fit]:
                minimise(models[places[fit]], fits, fit, lam, b, fits.gradient[fit], b)
                before[fit], pending[count] = worst, fit
                count += 1
            else:
                for j in range(width):
                    b[j], fits.gradient[fit, j] = old[fit, j], np.inf
        pending = pending[:count]
    return work
