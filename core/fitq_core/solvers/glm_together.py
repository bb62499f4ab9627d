"""A shortcut for many rows: all training sets step together, with Hessians made from one pass over the rows.

Their fits are close, so the first one's curvature serves them all, and for several lambdas. That slows
convergence but does not move the optimum, which the gradient defines. A fit for which it works badly is
put back, and left to `glm_newton`.

The *changes* in eta and in the gradient are small, so single precision gives them to far within a fold's
tolerance. The first fit's last gradient is always computed afresh, in double precision.
"""

from typing import NamedTuple

import numpy as np

from fitq_core.arrays import Flags, Floats, Ints
from fitq_core.solvers.compiled import inner, kernel
from fitq_core.solvers.glm_loss import Data, hessian, loss, residuals
from fitq_core.solvers.glm_step import Fits, minimise, predict, quadratic, worst_miss
from fitq_core.solvers.problem import row_products
from fitq_core.solvers.thin_products import ROWS_AT_ONCE, Matrix, add_combinations, inner_products

SLOWEST_RATE = 0.5
ROWS_PER_BLOCK = 512
# The Hessians are made again once the rows' curvatures have changed by this share.
LARGEST_DRIFT = 0.05


class Anchors(NamedTuple):
    """For each fit, if `known`, the last point at which the rest was computed. `single` is z / scale."""

    single: Matrix
    scale: Floats
    known: Flags
    b: Floats
    eta: Floats
    residual: Floats
    gradient: Floats


class Together:
    """`starts` cuts the rows into blocks, and shares[fit, block] scales a block's weights to that fit's."""

    def __init__(self, data: Data, fits: Fits, weights: Floats, starts: Ints, shares: Floats) -> None:
        self.data, self.weights, self.starts, self.shares = data, weights, starts, shares
        self.curvature, self.hessians = np.zeros(weights.size), np.empty(0)
        scale, single = fits.scale[0], np.empty(data.z.shape, np.float32)
        with np.errstate(over="ignore"):
            np.divide(data.z, scale[:, None], out=single, casting="same_kind")
        arrays = (np.empty(like.shape) for like in (fits.b, fits.eta, fits.eta, fits.b))
        self.anchors = Anchors(single, scale, np.zeros(len(fits.b), bool), *arrays)

    def solve(self, fits: Fits, chosen: Ints, lam: float, start: Floats, guess: Floats) -> None:
        eta, curvature, width = fits.eta[0], np.empty(self.weights.size), len(self.data.z)
        loss(self.data, self.weights, eta, np.empty(eta.size), curvature)
        if np.abs(curvature - self.curvature).sum() >= LARGEST_DRIFT * self.curvature.sum():
            # Taken a little ahead, they serve twice as long.
            ahead = eta + np.clip(2 * (start[0] @ self.data.z - eta), -0.5, 0.5)
            loss(self.data, self.weights, ahead, np.empty(eta.size), curvature)
            blocks = np.zeros((self.starts.size - 1, width, width))
            for block, first, last in zip(blocks, self.starts, self.starts[1:], strict=False):
                if first < last:
                    hessian(self.data.z, np.arange(width), curvature, first, last, block)
            self.curvature, self.hessians = curvature, np.tensordot(self.shares, blocks, 1)
        solve_together(self.data, fits, self.anchors, chosen, lam, self.hessians, start, guess)


@inner
def _anchor(data: Data, fits: Fits, anchors: Anchors, fit: int) -> None:
    predict(data.z, fits.b[fit], anchors.eta[fit])
    residuals(data.family, data.y, fits.weights[fit], anchors.eta[fit], anchors.residual[fit])
    row_products(data.z, anchors.residual[fit], np.arange(len(data.z)), anchors.gradient[fit])
    anchors.known[fit] = True


@inner
def _move_anchors(data: Data, fits: Fits, anchors: Anchors, moving: Ints) -> None:
    """Bring eta and the gradient up to date, a block of rows at a time so that both products find it in the cache."""
    (width, n), count = data.z.shape, moving.size
    columns, moves = np.zeros(width + ROWS_AT_ONCE, np.int64), np.zeros((count, width + ROWS_AT_ONCE), np.float32)
    used = 0
    for j in range(width):
        columns[used], changed = j, False
        for k, fit in enumerate(moving):
            moves[k, used] = (fits.b[fit, j] - anchors.b[fit, j]) * anchors.scale[j]
            changed |= moves[k, used] != 0
        used += changed
    columns, places = columns[: -(-used // ROWS_AT_ONCE) * ROWS_AT_ONCE], np.arange(count)
    block, products = np.empty((count, ROWS_PER_BLOCK), np.float32), np.empty((count, width), np.float32)
    fresh, eta, residual, gradient = np.empty(ROWS_PER_BLOCK), anchors.eta, anchors.residual, anchors.gradient
    for first in range(0, n, ROWS_PER_BLOCK):
        last = min(first + ROWS_PER_BLOCK, n)
        block.fill(0)
        add_combinations(moves, anchors.single, columns, first, last, block)
        for k, fit in enumerate(moving):
            own, old = eta[fit, first:last], residual[fit, first:last]
            for i in range(own.size):
                own[i] += block[k, i]
            residuals(data.family, data.y[first:last], fits.weights[fit, first:last], own, fresh)
            for i in range(own.size):
                block[k, i], old[i] = fresh[i] - old[i], fresh[i]
        inner_products(anchors.single, first, last, block, places, products)
        for k, fit in enumerate(moving):
            for j in range(width):
                gradient[fit, j] += products[k, j] * anchors.scale[j]


@inner
def _copy(source: Floats, target: Floats) -> None:
    for i in range(source.size):
        target[i] = source[i]


@kernel
def solve_together(
    data: Data, fits: Fits, anchors: Anchors, chosen: Ints, lam: float, hessians: Floats, at: Floats, guess: Floats
) -> int:
    """Start from a guess of the gradient at the points `at`. Return how many gradients were computed."""
    width, pending, moving = len(data.z), chosen.copy(), chosen.copy()
    columns, before, old = np.arange(width), np.full(len(at), np.inf), fits.b.copy()
    places, models, work = np.empty(len(at), np.int64), [], 0
    for place, fit in enumerate(chosen):
        matrix = np.empty((width + 1, width))
        _copy(hessians[fit].reshape(-1), matrix.reshape(-1))
        places[fit] = place
        models.append(quadratic(fits, fit, columns, lam, matrix))
        minimise(models[place], fits, fit, lam, at[fit], guess[fit], fits.b[fit])
    while pending.size:
        count, exact = 0, not anchors.known[0] or before[0] < 100 * fits.tolerance[-1]
        for fit in pending:
            if anchors.known[fit] and (fit or not exact):
                moving[count] = fit
                count += 1
            else:
                _anchor(data, fits, anchors, fit)
        if count:
            _move_anchors(data, fits, anchors, moving[:count])
        count, work = 0, work + pending.size
        for fit in pending:
            b, gradient = fits.b[fit], fits.gradient[fit]
            _copy(b, anchors.b[fit])
            _copy(anchors.gradient[fit], gradient)
            worst = worst_miss(fits, fit, lam)
            if worst <= fits.tolerance[fit] and (fit or exact):
                _copy(anchors.eta[fit], fits.eta[fit])
            elif worst < SLOWEST_RATE * before[fit]:
                minimise(models[places[fit]], fits, fit, lam, b, gradient, b)
                before[fit], pending[count] = worst, fit
                count += 1
            else:
                _copy(old[fit], b)
                gradient.fill(np.inf)
                anchors.known[fit] = False
        pending = pending[:count]
    return work
