"""One penalised likelihood by proximal Newton steps with a line search: the solver that copes with every design.

It works on the nonzero coefficients and a few that seem about to enter. The caller checks the other columns.
"""

from typing import NamedTuple

import numpy as np

from fitq_core.arrays import Flags, Floats, Ints
from fitq_core.solvers.compiled import inner, kernel
from fitq_core.solvers.glm_loss import Data, hessian, loss
from fitq_core.solvers.glm_step import Fits, minimise, minimise_again, miss, predict, quadratic
from fitq_core.solvers.objective import ROUNDING
from fitq_core.solvers.problem import row_products, subtract_rows

# A Hessian serves again as long as each step cuts the violation by this factor.
SLOWEST_RATE = 0.1
# A column is taken along when its guessed gradient reaches this share of its threshold.
NEAR = 0.985
# As a share of its residual. A row that is fitted very badly pulls without curving, and would leave no finite step.
LEAST_CURVATURE = 1e-8
MOST_HESSIANS = 100
MOST_SHORTENINGS = 100


class Point(NamedTuple):
    """What `loss` gives at a fit's present coefficients."""

    loss: Floats  # and the size of its terms
    residual: Floats
    curvature: Floats


@kernel
def evaluate(data: Data, fits: Fits, fit: int, residual: Floats) -> Point:
    """Compute the fit's eta afresh, and its loss there."""
    eta = fits.eta[fit]
    predict(data.z, fits.b[fit], eta)
    point = Point(np.empty(2), residual, np.empty(eta.size))
    point.loss[0], point.loss[1] = loss(data, fits.weights[fit], eta, residual, point.curvature)
    return point


@kernel
def move_toward(data: Data, fits: Fits, fit: int, lam: float, columns: Ints, target: Floats, point: Point) -> float:
    """Go as far toward the target as lowers the objective, and update the point. Return the share gone."""
    b, eta, weights = fits.b[fit], fits.eta[fit], fits.weights[fit]
    amounts, change, trial = np.empty(columns.size), np.zeros(eta.size), np.empty(eta.size)
    for k, j in enumerate(columns):
        amounts[k] = b[j] - target[j]
    subtract_rows(change, data.z, columns, amounts)
    share = 1.0
    for _ in range(MOST_SHORTENINGS):
        for i in range(eta.size):
            trial[i] = eta[i] + share * change[i]
        value, size = loss(data, weights, trial, point.residual, point.curvature)
        rise = value - point.loss[0]
        for k, j in enumerate(columns):
            moved = b[j] - share * amounts[k]
            rise += lam * (fits.l1[fit, j] * (abs(moved) - abs(b[j])) + fits.l2[fit, j] * (moved**2 - b[j] ** 2) / 2)
        if rise <= ROUNDING * point.loss[1]:
            for k, j in enumerate(columns):
                b[j] = target[j] if share == 1 else b[j] - share * amounts[k]
            for i in range(eta.size):
                eta[i] = trial[i]
            point.loss[0], point.loss[1] = value, size
            return share
        share *= 0.4
    loss(data, weights, eta, point.residual, point.curvature)
    return 0.0


@inner
def _working_set(fits: Fits, fit: int, lam: float, near: float, guess: Floats) -> Ints:
    """The coefficients that are free to move, and the likeliest to join them."""
    b, l1 = fits.b[fit], fits.l1[fit]
    columns, waiting, excess = np.empty(b.size, np.int64), np.empty(b.size, np.int64), np.empty(b.size)
    size = count = 0
    for j in range(b.size):
        if b[j] == 0 and abs(guess[j]) <= near * l1[j]:
            continue
        if b[j] != 0 and fits.lower[fit, j] < b[j] < fits.upper[fit, j]:
            columns[size] = j
            size += 1
        else:
            waiting[count], excess[count] = j, miss(fits, fit, j, lam, guess[j])
            if excess[count] > 0:
                count += 1
            elif b[j] == 0 and miss(fits, fit, j, near, guess[j]) > 0:
                excess[count] = abs(guess[j]) / (lam * l1[j]) - 1
                count += 1
    for _ in range(min(count, 16 + size // 2)):
        worst = 0
        for k in range(count):
            if excess[k] > excess[worst]:
                worst = k
        columns[size], excess[worst] = waiting[worst], -np.inf
        size += 1
    return columns[:size]


@inner
def _refresh(data: Data, fits: Fits, fit: int, lam: float, columns: Ints, residual: Floats) -> float:
    """Bring these columns' gradient up to date, and return their worst violation."""
    products, worst = np.empty(columns.size), 0.0
    row_products(data.z, residual, columns, products)
    for k, j in enumerate(columns):
        fits.gradient[fit, j] = products[k]
        worst = max(worst, miss(fits, fit, j, lam, products[k]))
    return worst


@inner
def _solve_alone(data: Data, fits: Fits, fit: int, lam: float, start: Floats, guess: Floats, residual: Floats) -> None:
    """Solve on the columns that the guess has in, or nearly, trying `start` first. Write the residual."""
    columns, point = _working_set(fits, fit, lam, NEAR * lam, guess), evaluate(data, fits, fit, residual)
    b, target = fits.b[fit], np.empty(guess.size)
    for j in columns:
        target[j] = min(max(start[j], fits.lower[fit, j]), fits.upper[fit, j]) if start[j] * b[j] > 0 else 0.0
    move_toward(data, fits, fit, lam, columns, target, point)
    worst, least, stalls = _refresh(data, fits, fit, lam, columns, residual), np.inf, 0
    # The margin leaves room for the rounding of the caller's check.
    wanted = fits.tolerance[fit] / 2
    for _ in range(MOST_HESSIANS):
        stalls = 0 if worst < 0.9 * least else stalls + 1
        if worst <= wanted or stalls > 8:
            return
        least, matrix = min(least, worst), np.empty((columns.size + 1, columns.size))
        for i in range(residual.size):
            point.curvature[i] = max(point.curvature[i], LEAST_CURVATURE * abs(residual[i]))
        hessian(data.z, columns, point.curvature, matrix)
        model, before, share = quadratic(fits, fit, columns, lam, matrix), np.inf, 0.0
        while wanted < worst < SLOWEST_RATE * before:
            if share == 1:
                minimise_again(model, fits, fit, lam, target)
            else:
                minimise(model, fits, fit, lam, b, fits.gradient[fit], target)
            share = move_toward(data, fits, fit, lam, columns, target, point)
            if not share:
                return
            before, worst = worst, _refresh(data, fits, fit, lam, columns, residual)


@kernel
def solve_each(
    data: Data, fits: Fits, chosen: Ints, skipped: Flags, lam: float, start: Floats, guess: Floats, residuals: Floats
) -> None:
    """Solve the chosen fits that are not skipped. `start` guesses the solutions, and `guess` the gradient there."""
    for k, fit in enumerate(chosen):
        if not skipped[k]:
            _solve_alone(data, fits, fit, lam, start[fit], guess[fit], residuals[k])
