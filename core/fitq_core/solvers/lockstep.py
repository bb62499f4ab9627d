"""Several training sets of a wide design, advanced along the lambdas together by the active set.

Each looks only at the columns near its threshold. One matrix product with all their residuals then
checks every column for every one of them, and those that missed a column go again.
"""

import numpy as np

from fitq_core.arrays import Floats, Ints
from fitq_core.solvers.active_set import ActiveSet, descend, empty_set, largest_lambda
from fitq_core.solvers.compiled import inner, kernel
from fitq_core.solvers.objective import (
    REFINEMENTS,
    Options,
    grid_from,
    is_optimal,
    path_length,
    scaling_from,
    worst_violation,
)
from fitq_core.solvers.problem import Problem, scaled_term
from fitq_core.solvers.screen import UnitRows, screen, unit_rows

# A column is watched when its gradient is within this many lambda steps of the threshold.
WATCHED_STEPS = 2.0
# Lambda falls by no more than this factor at once: a long jump would have to watch every column.
LONGEST_STEP = 0.8


@kernel
def training_set(shifted: Floats, shift: Floats, weights: Floats, options: Options) -> Problem:
    """The problem for these weights, holding the residual of the empty model."""
    means, squares = np.empty(shift.size), np.empty(shift.size)
    for j in range(shift.size):
        mean = square = 0.0
        for i in range(weights.size):
            mean += weights[i] * shifted[j, i]
            square += weights[i] * shifted[j, i] * shifted[j, i]
        means[j], squares[j] = mean, square
    problem = Problem(shifted, weights, scaling_from(means, squares, shift, options), np.empty(weights.size))
    scaled_term(problem, shift.size - 1, problem.residual)
    return problem


@kernel
def lambda_grid(problem: Problem, options: Options) -> tuple[Floats, float]:
    """The lambdas to solve at, and the one at which the path leaves the empty model."""
    largest = largest_lambda(problem, options)
    return grid_from(options, largest), largest


@inner
def _refresh_gradients(
    problems: list[Problem], states: list[ActiveSet], units: UnitRows, fits: Ints, lam: float, out: Floats
) -> None:
    """Exactly for the members, and for the columns that may reach their threshold at lam."""
    shifted, p = problems[0].matrix, out.shape[1]
    weighted, totals = np.empty((fits.size, shifted.shape[1])), np.zeros(fits.size)
    for k, fit in enumerate(fits):
        weights, residual, total = problems[fit].weights, problems[fit].residual, 0.0
        for i in range(weights.size):
            weighted[k, i] = weights[i] * residual[i]
            total += weighted[k, i]
        totals[k], scaling, is_member = total, problems[fit].scaling, states[fit].is_member
        for j in range(p):
            threshold = lam * scaling.l1[j] * scaling.scale[j] - abs(scaling.center[j] * total)
            out[fit, j] = 0.0 if is_member[j] else threshold
    screen(shifted, units, weighted, fits, out)
    for k, fit in enumerate(fits):
        scaling, gradient = problems[fit].scaling, states[fit].gradient
        for j in range(p):
            gradient[j] = (out[fit, j] - scaling.center[j] * totals[k]) * scaling.inverse[j]


@inner
def _watched(problem: Problem, state: ActiveSet, threshold: float, out: Ints) -> Ints:
    count = 0
    for j in range(out.size):
        if abs(state.gradient[j]) > threshold * problem.scaling.l1[j] or state.is_member[j]:
            out[count] = j
            count += 1
    return out[:count]


@inner
def _solve_all(
    problems: list[Problem],
    states: list[ActiveSet],
    units: UnitRows,
    lam: float,
    previous: float,
    gradients: Floats,
) -> float:
    """Bring every fit to its optimum at lam. Return the worst violation left, or -1 for lack of room."""
    pending, stalls = np.arange(len(problems)), np.zeros(len(problems), np.int64)
    threshold, worst = lam - WATCHED_STEPS * max(previous - lam, 0.0), 0.0
    watched = np.empty(gradients.shape[1], np.int64)
    rounds = 0
    while pending.size:
        for fit in pending:
            candidates = _watched(problems[fit], states[fit], threshold, watched)
            entered = descend(problems[fit], states[fit], lam, candidates)
            if entered < 0:
                return -1.0
            stalls[fit] += entered == 0 or rounds > 50
        _refresh_gradients(problems, states, units, pending, lam, gradients)
        count = 0
        for fit in pending:
            scaling, state = problems[fit].scaling, states[fit]
            if is_optimal(scaling, lam, state.b, state.gradient):
                continue
            if stalls[fit] < REFINEMENTS:
                pending[count] = fit
                count += 1
            else:
                worst = max(worst, worst_violation(scaling, lam, state.b, state.gradient))
        pending, rounds = pending[:count], rounds + 1
    return worst


@kernel
def advance(
    shifted: Floats, shift: Floats, weights: Floats, options: Options, lambdas: Floats, largest: float,
    capacity: int, stop_early: bool, solutions: Floats, residuals: Floats,
) -> tuple[int, bool, float]:  # fmt: skip
    """Solve for each row of `weights`, writing residuals[fit, m] and the first fit's solutions[m].

    Return how many lambdas were solved, whether the rest needs more than `capacity` active columns,
    and the worst violation.
    """
    count, n, p = weights.shape[0], weights.shape[1], shift.size - 1
    problems = [training_set(shifted, shift, weights[fit], options) for fit in range(count)]
    states = [empty_set(p, np.empty((capacity, capacity))) for _ in range(count)]
    gradients, mse = np.empty((count, p)), np.zeros(lambdas.size)
    units, lam, worst = unit_rows(shifted), largest, 0.0
    _refresh_gradients(problems, states, units, np.arange(count), lam, gradients)
    for m, wanted in enumerate(lambdas):
        while True:
            previous, lam = lam, lam * LONGEST_STEP
            if lam < wanted or lam < 1e-6 * largest or largest == 0:
                lam = wanted
            missed = _solve_all(problems, states, units, lam, previous, gradients)
            if missed < 0:
                return m, True, worst
            if lam == wanted:
                break
        worst = max(worst, missed)
        for j in range(p):
            solutions[m, j] = states[0].b[j]
        for fit, problem in enumerate(problems):
            # A response that is constant in training has no scale, yet its held-out rows may differ.
            center, scale = problem.scaling.center[p], problem.scaling.scale[p]
            for i in range(n):
                residuals[fit, m, i] = problem.residual[i] * scale if scale else shifted[p, i] - center
        for i in range(n):
            mse[m] += weights[0, i] * problems[0].residual[i] ** 2
        if stop_early and path_length(mse[: m + 1], 1.0) <= m + 1:
            return m + 1, False, worst
    return lambdas.size, False, worst
