"""The elastic net in the units that the solvers use, its optimality conditions, and its grid.

With terms z and response y scaled to unit weighted length, G = Z'WZ and c = Z'Wy, solvers minimise

    b'Gb / 2 - c'b + lam * sum_j (l1_j |b_j| + l2_j b_j^2 / 2)

so one tolerance suits all data. `gradient` means c - Gb throughout. docs/lasso.md derives l1 and l2.
"""

from typing import NamedTuple

import numpy as np

from fitq_core.arrays import Floats, Ints
from fitq_core.solvers.compiled import inner, kernel

# A variance below this share of the second moment is rounding: the column is constant.
CONSTANT = 1e-13
# A column whose squared distance from the span of others is below this lies in that span.
DEPENDENT = 1e-12
ROUNDING = 1e-14
# How often a solver starts again from its own answer before it reports a violation.
REFINEMENTS = 4
NO_BOUNDS = np.empty((2, 0))

# Measures of held-out error. Plain MSE needs only a fold's total, and leaves its squares at 0.
MSE, MSE_BY_ROW, MAE = range(3)

# glmnet's conventions for its grid.
SMALLEST_GRID_ALPHA = 1e-3
SHORTEST_PATH = 5
SMALLEST_GAIN = 1e-5
LARGEST_R_SQUARED = 0.999


class Options(NamedTuple):
    """With `automatic`, `lambdas` are fractions of the largest lambda, and the path may stop early.

    `in_order`, a fold is trained on the earlier folds alone, the first of which is -1.
    """

    alpha: float
    factors: Floats
    intercept: bool
    standardize: bool
    lambdas: Floats
    automatic: bool
    measure: int
    in_order: bool
    spare_bytes: int
    bounds: Floats = NO_BOUNDS  # each slope's lower bound, and its upper one; 0 lies between them


class Path(NamedTuple):
    """The full-data fit at each lambda, and for each split and fold what `moments.add_errors` sums."""

    lambdas: Floats
    coefficients: Floats  # the intercept, then the slopes, in the data's units
    nonzero: Ints
    mse: Floats
    fold_errors: Floats
    scales: Floats  # of each term and of y; 0 for a constant
    violations: Floats  # for each split, the worst miss of the optimality conditions


class Scaling(NamedTuple):
    """One training set's units. `center`, `scale` and `inverse` end with y; a constant has 0 in both."""

    center: Floats
    scale: Floats
    inverse: Floats
    penalty: Floats  # l1, were alpha 1
    l1: Floats
    l2: Floats
    lightest: float  # the smallest positive penalty
    bounds: Floats  # as in `Options`, or empty


@kernel
def scaling_from(means: Floats, squares: Floats, shift: Floats, options: Options) -> Scaling:
    """`means` and `squares` are the first two weighted moments of the shifted terms and y."""
    p = shift.size - 1
    vectors = np.zeros((6, p + 1))
    center, scale, inverse = vectors[0], vectors[1], vectors[2]
    penalty, l1, l2 = vectors[3, :p], vectors[4, :p], vectors[5, :p]
    lightest = 1e100
    for j in range(p, -1, -1):
        variance = squares[j] - means[j] ** 2
        if variance <= CONSTANT * squares[j]:
            variance = 0.0
        center[j] = means[j] if options.intercept else -shift[j]
        if variance > 0 or j == p:
            scale[j] = np.sqrt(variance + (means[j] - center[j]) ** 2)
        if scale[j] > 0:
            inverse[j] = 1 / scale[j]
        if j < p:
            unit = (np.sqrt(variance) if options.standardize else 1.0) * inverse[j] if variance else 1.0
            penalty[j] = options.factors[j] * unit * (inverse[p] or 1.0)
            l1[j], l2[j] = options.alpha * penalty[j], (1 - options.alpha) * penalty[j] * unit
            if 0 < penalty[j] < lightest:
                lightest = penalty[j]
    bounds = options.bounds.copy()
    for side in range(2):
        for j in range(bounds.shape[1]):
            bounds[side, j] *= scale[j] * inverse[p] or 1.0
    return Scaling(center, scale, inverse, penalty, l1, l2, lightest, bounds)


@kernel
def to_shifted_units(scaling: Scaling, solutions: Floats) -> Floats:
    """Each solution b as a vector u = (slopes, -1, intercept) of `moments`."""
    count, p = solutions.shape
    fits = np.empty((count, p + 2))
    for m in range(count):
        explained = 0.0
        for j in range(p):
            fits[m, j] = solutions[m, j] * (scaling.inverse[j] * scaling.scale[p])
            explained += fits[m, j] * scaling.center[j]
        fits[m, p], fits[m, p + 1] = -1.0, scaling.center[p] - explained
    return fits


@kernel
def to_data_units(scaling: Scaling, shift: Floats, solutions: Floats) -> Floats:
    """Each solution b as (intercept, slopes)."""
    count, p = solutions.shape
    out, means = np.empty((count, p + 1)), np.empty(p + 1)
    for j in range(p + 1):
        means[j] = scaling.center[j] + shift[j]
    for m in range(count):
        explained = 0.0
        for j in range(p):
            out[m, j + 1] = solutions[m, j] * (scaling.inverse[j] * scaling.scale[p])
            explained += out[m, j + 1] * means[j]
        out[m, 0] = means[p] - explained
    return out


@kernel
def count_nonzero(solutions: Floats) -> Ints:
    counts = np.zeros(len(solutions), np.int64)
    for m in range(len(solutions)):
        for j in range(solutions.shape[1]):
            counts[m] += solutions[m, j] != 0
    return counts


@inner
def tolerance(scaling: Scaling, lam: float, b: Floats) -> float:
    """The violation that still counts as optimal: small beside the penalty, yet above rounding."""
    length = 1.0
    for j in range(b.size):
        length += abs(b[j])
    return ROUNDING * length + min(1e-11, 5e-9 * lam * scaling.lightest)


@inner
def violation(gradient: float, b: float, l1: float, l2: float) -> float:
    """One coefficient's distance from optimality; not positive for a zero that should stay zero."""
    if b == 0:
        return abs(gradient) - l1
    return abs(gradient - l2 * b - (l1 if b > 0 else -l1))


@inner
def bounded_violation(gradient: float, b: float, l1: float, l2: float, lower: float, upper: float) -> float:
    """The objective's steepest fall in a direction that the bounds allow."""
    if not lower <= b <= upper:
        return np.inf
    rising = gradient - l2 * b - (l1 if b >= 0 else -l1) if b < upper else 0.0
    falling = l2 * b - gradient - (l1 if b <= 0 else -l1) if b > lower else 0.0
    return max(rising, falling)


@kernel
def worst_violation(scaling: Scaling, lam: float, b: Floats, gradient: Floats) -> float:
    worst, bounds = 0.0, scaling.bounds
    for j in range(b.size):
        lower, upper = (bounds[0, j], bounds[1, j]) if bounds.size else (-np.inf, np.inf)
        own = bounded_violation(gradient[j], b[j], lam * scaling.l1[j], lam * scaling.l2[j], lower, upper)
        worst = max(worst, own)
    return worst


@kernel
def is_optimal(scaling: Scaling, lam: float, b: Floats, gradient: Floats) -> bool:
    allowed, misses = tolerance(scaling, lam, b), 0
    if scaling.bounds.size:
        return worst_violation(scaling, lam, b, gradient) <= allowed
    for j in range(b.size):
        misses += not violation(gradient[j], b[j], lam * scaling.l1[j], lam * scaling.l2[j]) <= allowed
    return misses == 0


@kernel
def grid_from(options: Options, largest: float) -> Floats:
    """The lambdas to solve at. Where no penalty could change the fit, glmnet's grid is the single 0."""
    if not options.automatic:
        return options.lambdas
    return options.lambdas * largest if largest > 0 else np.zeros(1)


@kernel
def path_length(mse: Floats, null_mse: float) -> int:
    """How much of an automatic grid glmnet keeps: one more than is given, if it would go on."""
    for m in range(SHORTEST_PATH - 1, mse.size):
        r_squared = 1 - mse[m] / null_mse
        if (mse[m - 1] - mse[m]) / null_mse < SMALLEST_GAIN * r_squared or r_squared > LARGEST_R_SQUARED:
            return m + 1
    return mse.size + 1
