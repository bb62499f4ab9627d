"""A Newton step for a penalised likelihood is a gaussian elastic net, which the active set solves exactly."""

from typing import NamedTuple

import numpy as np

from fitq_core.arrays import Floats, Ints
from fitq_core.solvers.active_set import ActiveSet, descend, empty_set, start_from, step_members, support
from fitq_core.solvers.compiled import inner, kernel
from fitq_core.solvers.objective import Scaling, bounded_violation
from fitq_core.solvers.problem import Problem, refresh_gradient, subtract_rows

# A step's own error, as a share of the violation that it starts from.
STEP_ERROR = 0.003


class Fits(NamedTuple):
    """Each array has a row for each training set. A fit minimises, between its bounds,

        loss(b'z) + lam * sum_j (l1_j |b_j| + l2_j b_j^2 / 2)

    in the data's units. `gradient` is minus the loss's, and divided by `scale` it compares across terms.
    """

    weights: Floats
    l1: Floats
    l2: Floats
    lower: Floats
    upper: Floats
    scale: Floats
    b: Floats
    gradient: Floats
    eta: Floats
    unit: float  # about the root of the null deviance
    tolerance: Floats


class Quadratic(NamedTuple):
    """The loss near a point, on some columns, with b_j times `stretch` so that the Hessian has a unit diagonal."""

    problem: Problem
    state: ActiveSet
    columns: Ints
    stretch: Floats


@inner
def predict(z: Floats, b: Floats, eta: Floats) -> None:
    nonzero, amounts, count = np.empty(b.size, np.int64), np.empty(b.size), 0
    for j in range(b.size):
        if b[j] != 0:
            nonzero[count], amounts[count] = j, -b[j]
            count += 1
    eta.fill(0.0)
    subtract_rows(eta, z, nonzero[:count], amounts)


@inner
def miss(fits: Fits, fit: int, j: int, lam: float, gradient: float) -> float:
    """One coefficient's distance from optimality, were this its gradient."""
    l1, l2 = lam * fits.l1[fit, j], lam * fits.l2[fit, j]
    distance = bounded_violation(gradient, fits.b[fit, j], l1, l2, fits.lower[fit, j], fits.upper[fit, j])
    return distance / fits.scale[fit, j]  # type: ignore[no-any-return]


@kernel
def worst_miss(fits: Fits, fit: int, lam: float) -> float:
    b, gradient, l1, worst = fits.b[fit], fits.gradient[fit], fits.l1[fit], 0.0
    for j in range(b.size):
        if b[j] != 0 or not abs(gradient[j]) <= lam * l1[j]:
            worst = max(worst, miss(fits, fit, j, lam, gradient[j])) if np.isfinite(gradient[j]) else np.inf
    return worst


@kernel
def write_thresholds(fits: Fits, chosen: Ints, lam: float) -> None:
    """In place of each gradient, the size below which its exact value does not matter."""
    for fit in chosen:
        b, l1, gradient = fits.b[fit], fits.l1[fit], fits.gradient[fit]
        for j in range(b.size):
            gradient[j] = lam * l1[j] if b[j] == 0 else 0.0


@inner
def no_quadratic() -> Quadratic:
    nothing, matrix = np.empty(0), np.empty((0, 0))
    scaling = Scaling(nothing, nothing, nothing, nothing, nothing, nothing, 1.0, matrix)
    return Quadratic(Problem(matrix, nothing, scaling, nothing), empty_set(0, matrix), np.empty(0, np.int64), nothing)


@kernel
def worst_misses(fits: Fits, chosen: Ints, lam: float) -> Floats:
    """Each chosen fit's worst miss, over its tolerance."""
    misses = np.empty(chosen.size)
    for k, fit in enumerate(chosen):
        misses[k] = worst_miss(fits, fit, lam) / fits.tolerance[fit]
    return misses


@inner
def quadratic(fits: Fits, fit: int, columns: Ints, lam: float, matrix: Floats) -> Quadratic:
    """`matrix` has the Hessian's upper triangle and one more row, and becomes the problem's own."""
    size = columns.size
    vectors, bounds = np.empty((5, size)), np.empty((2, size))
    stretch, inverse, l1, l2, b = vectors[0], vectors[1], vectors[2], vectors[3], vectors[4]
    bounded = False
    for k, j in enumerate(columns):
        # Where every row is fitted almost exactly, the curvature underflows.
        root = max(np.sqrt(matrix[k, k]), 1e-15 * fits.scale[fit, j])
        stretch[k], inverse[k] = root / fits.unit, 1 / root
        l1[k], l2[k] = fits.l1[fit, j] / (root * fits.unit), fits.l2[fit, j] / root**2
        bounded |= fits.lower[fit, j] > -np.inf or fits.upper[fit, j] < np.inf
    for k, j in enumerate(columns):
        b[k] = fits.b[fit, j] * stretch[k]
        bounds[0, k], bounds[1, k] = fits.lower[fit, j] * stretch[k], fits.upper[fit, j] * stretch[k]
        row, rest, own = matrix[k, k:], inverse[k:], inverse[k]
        for other in range(rest.size):
            row[other] *= own * rest[other]
        for other in range(k):
            matrix[k, other] = matrix[other, k]
        matrix[k, k], matrix[size, k] = 1.0, 0.0
    nothing = b[:0]
    scaling = Scaling(nothing, nothing, nothing, nothing, l1, l2, 1.0, bounds if bounded else bounds[:0])
    problem = Problem(matrix, nothing, scaling, nothing)
    return Quadratic(problem, start_from(problem, lam, b, np.empty((size, size))), columns, stretch)


@inner
def minimise(model: Quadratic, fits: Fits, fit: int, lam: float, at: Floats, gradient: Floats, out: Floats) -> None:
    """Write the optimum of the quadratic that has this gradient at the point `at`."""
    problem, state, columns, stretch = model
    size = columns.size
    c, everything, point = problem.matrix[size], np.arange(size), np.empty(size)
    for k, j in enumerate(columns):
        c[k], point[k] = gradient[j] / (stretch[k] * fits.unit**2), -at[j] * stretch[k]
    subtract_rows(c, problem.matrix, everything, point)
    refresh_gradient(problem, support(problem, state), state.b, everything, state.gradient)
    descend(problem, state, lam, everything)
    _write_solution(model, fits, fit, out)


@inner
def minimise_again(model: Quadratic, fits: Fits, fit: int, lam: float, out: Floats) -> None:
    """`minimise` for a fit that is at the model's last optimum. Unless a column enters, it needs only the factor."""
    problem, state, columns, stretch = model
    b, gradient = fits.b[fit], fits.gradient[fit]
    for k, j in enumerate(columns):
        if not state.is_member[k] and miss(fits, fit, j, lam, gradient[j]) > 0:
            minimise(model, fits, fit, lam, b, gradient, out)
            return
        state.gradient[k] = gradient[j] / (stretch[k] * fits.unit**2)
    step_members(problem, state, lam, STEP_ERROR, np.empty(columns.size))
    _write_solution(model, fits, fit, out)


@inner
def _write_solution(model: Quadratic, fits: Fits, fit: int, out: Floats) -> None:
    problem, state, columns, stretch = model
    bounds = problem.scaling.bounds
    for k, j in enumerate(columns):
        out[j] = min(max(state.b[k] / stretch[k], fits.lower[fit, j]), fits.upper[fit, j])
        if bounds.size and state.b[k] <= bounds[0, k]:
            out[j] = fits.lower[fit, j]
        elif bounds.size and state.b[k] >= bounds[1, k]:
            out[j] = fits.upper[fit, j]
