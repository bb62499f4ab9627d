"""A shortcut for more rows than terms: all training sets step together, each on a Hessian kept for several lambdas.

An outdated Hessian slows convergence but does not move the optimum, which the gradient defines. While the fits are
close, the first one's curvature gives every Hessian in one pass over the rows; after that, each makes its own. There
is no line search: a fit that does not converge quickly is put back, and left to `glm_newton`.
"""

from typing import NamedTuple

import numpy as np
from numba.typed import List

from fitq_core.arrays import Flags, Floats, Ints
from fitq_core.solvers.compiled import inner, kernel
from fitq_core.solvers.glm_gradients import Anchors, empty_anchors, move, move_exactly
from fitq_core.solvers.glm_loss import Data, hessian, loss
from fitq_core.solvers.glm_step import (
    Fits,
    Quadratic,
    minimise,
    minimise_again,
    no_quadratic,
    predict,
    quadratic,
    worst_miss,
)
from fitq_core.solvers.moments import Rows, moments_by_group

# A step is slow if it leaves this share of the violation. The second gets a new Hessian, and the fourth ends the try.
SLOW = 0.5
USUAL_RATE = 0.03
# Shared Hessians are given up once a lambda takes this many steps more than new ones would cost.
SPARE_STEPS = 4
# Shared Hessians are made again once the rows' curvatures have changed by this share.
LARGEST_DRIFT = 0.05
# A fit's own Hessian has the columns whose gradient reaches this share of their threshold.
NEAR = 0.5
# It costs about as much as one step for this many columns.
COLUMNS_PER_STEP = 12
# A Hessian that is taken a little ahead serves twice as long. This is the most, in eta.
FURTHEST_AHEAD = 0.5


class Models(NamedTuple):
    """Each fit's quadratic, the lambdas that it has served (negative once it has expired), and its steps at them."""

    quadratics: list[Quadratic]
    ages: Ints
    steps: Ints


class Blocks(NamedTuple):
    """Each row's weight and block. shares[fit, block] scales a block's weights to that fit's."""

    weights: Floats
    of_row: Ints
    shares: Floats


def empty_models(count: int) -> Models:
    return Models(_no_quadratics(count), np.zeros(count, np.int64), np.zeros(count, np.int64))


@kernel
def _no_quadratics(count: int) -> list[Quadratic]:
    quadratics: list[Quadratic] = List()
    for _ in range(count):
        quadratics.append(no_quadratic())
    return quadratics


class Together:
    """With `blocks`, the fits begin by sharing their curvature. A `loose` fit's last gradient need not be exact."""

    def __init__(self, data: Data, fits: Fits, blocks: Blocks | None, loose: Flags) -> None:
        self.data, self.blocks, self.anchors = data, blocks, empty_anchors(data.z, fits, loose)
        self.curvature, self.hessians = np.zeros(data.y.size), np.empty((0, 0, 0))

    def solve(self, fits: Fits, models: Models, chosen: Ints, lam: float, start: Floats, guess: Floats) -> Ints:
        """Return the fits that are left unsolved."""
        if self.blocks and self._renew_hessians(self.blocks, fits.eta[0], start[0]):
            models.ages[:] = 0
        # Inside a tuple, the list's type would take longer to find than a small table takes to solve.
        left, steps = _solve(self.data, fits, self.anchors, *models, chosen, lam, self.hessians, start, guess)
        if self.blocks and steps > (SPARE_STEPS + len(self.data.z) / COLUMNS_PER_STEP / 6) * chosen.size:
            self.blocks, self.hessians = None, np.empty((0, 0, 0))
        return left

    def _renew_hessians(self, blocks: Blocks, eta: Floats, start: Floats) -> bool:
        (z, y, _), curvature = self.data, np.empty(eta.size)
        loss(self.data, blocks.weights, eta, np.empty(eta.size), curvature)
        if np.abs(curvature - self.curvature).sum() < LARGEST_DRIFT * self.curvature.sum():
            return False
        ahead = eta + np.clip(2 * (start @ z - eta), -FURTHEST_AHEAD, FURTHEST_AHEAD)
        loss(self.data, blocks.weights, ahead, np.empty(eta.size), curvature)
        moments = np.empty((blocks.shares.shape[1], len(z) + 2, len(z) + 2))
        moments_by_group(Rows(z, np.arange(len(z)), y, curvature), np.zeros(len(z) + 1), blocks.of_row, moments)
        self.curvature, self.hessians = curvature, np.tensordot(blocks.shares, moments, 1)
        return True


@inner
def _copy(source: Floats, target: Floats) -> None:
    for i in range(target.size):
        target[i] = source[i]


@inner
def _own_curvature(data: Data, fits: Fits, fit: int, at: Floats, lambdas_ahead: float) -> Floats:
    (eta, unused, curvature), last = np.empty((3, data.y.size)), fits.eta[fit]
    predict(data.z, at, eta)
    for i in range(eta.size):
        eta[i] += min(max(lambdas_ahead * (eta[i] - last[i]), -FURTHEST_AHEAD), FURTHEST_AHEAD)
    loss(data, fits.weights[fit], eta, unused, curvature)
    return curvature


@inner
def _renew(
    data: Data, fits: Fits, models: Models, fit: int, lam: float, hessians: Floats, at: Floats, guess: Floats
) -> None:
    columns, size = np.empty(at.size, np.int64), 0
    for j in range(at.size):
        near = abs(guess[j]) >= NEAR * lam * fits.l1[fit, j] and fits.lower[fit, j] < fits.upper[fit, j]
        columns[size] = j
        size += near or hessians.size > 0 or fits.b[fit, j] != 0 or at[j] != 0
    matrix = np.empty((size + 1, size))
    if hessians.size:
        for j in range(size):
            _copy(hessians[fit, j], matrix[j])
    else:
        curvature = _own_curvature(data, fits, fit, at, min(max(-models.ages[fit] - 1, 0), 6) / 2)
        hessian(data.z, columns[:size], curvature, matrix)
    models.quadratics[fit] = quadratic(fits, fit, columns[:size], lam, matrix)
    models.ages[fit] = models.steps[fit] = 0


@kernel
def _solve(
    data: Data, fits: Fits, anchors: Anchors, quadratics: list[Quadratic], ages: Ints, served: Ints,
    chosen: Ints, lam: float, hessians: Floats, at: Floats, guess: Floats,
) -> tuple[Ints, int]:  # fmt: skip
    """Start from a guess of the gradient at the points `at`. Return the fits left, and the steps taken."""
    pending, roughly, exactly, unsolved = chosen.copy(), chosen.copy(), chosen.copy(), chosen.copy()
    before, old, slow_steps = np.full(len(at), np.inf), fits.b.copy(), np.zeros(len(at), np.int64)
    models, expected = Models(quadratics, ages, served), np.full(len(at), np.inf)
    is_exact = np.zeros(len(at), np.bool_)
    for fit in chosen:
        if ages[fit] <= 0:
            _renew(data, fits, models, fit, lam, hessians, at[fit], guess[fit])
        minimise(models.quadratics[fit], fits, fit, lam, at[fit], guess[fit], fits.b[fit])
    steps = work = failures = 0
    while pending.size:
        rough_count = exact_count = count = 0
        for fit in pending:
            may_end = expected[fit] < 10 * fits.tolerance[fit] and not anchors.loose[fit]
            is_exact[fit] = may_end or slow_steps[fit] > 0 or not anchors.known[fit] or not anchors.single.size
            roughly[rough_count] = exactly[exact_count] = fit
            rough_count, exact_count = rough_count + (not is_exact[fit]), exact_count + is_exact[fit]
        move(anchors.single, anchors.scale, data, fits, anchors, roughly[:rough_count])
        move_exactly(data, fits, anchors, exactly[:exact_count])
        steps, work = steps + 1, work + pending.size
        for fit in pending:
            _copy(anchors.gradient[fit], fits.gradient[fit])
            worst = worst_miss(fits, fit, lam)
            if worst <= fits.tolerance[fit] and (is_exact[fit] or anchors.loose[fit]):
                _copy(anchors.eta[fit], fits.eta[fit])
                ages[fit], models.steps[fit] = ages[fit] + 1, models.steps[fit] + steps
                # A Hessian expires once a lambda costs more than their mean so far, its own cost included.
                cost = 1 + models.quadratics[fit].columns.size / COLUMNS_PER_STEP
                if not hessians.size and steps * ages[fit] > models.steps[fit] + cost:
                    ages[fit] *= -1
                continue
            is_slow, b = not worst < SLOW * before[fit], fits.b[fit]
            slow_steps[fit] += is_slow
            if slow_steps[fit] < 4 and worst < 10 * before[fit]:
                if is_slow and slow_steps[fit] == 2:
                    _renew(data, fits, models, fit, lam, hessians[:0], b, fits.gradient[fit])
                minimise_again(quadratics[fit], fits, fit, lam, b)
                expected[fit] = worst * (worst / before[fit] or USUAL_RATE)
                before[fit], pending[count] = min(worst, before[fit]), fit
                count += 1
            else:
                _copy(old[fit], fits.b[fit])
                anchors.known[fit], ages[fit], unsolved[failures] = False, 0, fit
                failures += 1
        pending = pending[:count]
    return unsolved[:failures], work
