"""The cross-validated path from cross-products, for designs with not many more terms than rows."""

import numpy as np

from fitq_core.arrays import Floats, Ints
from fitq_core.solvers import blas
from fitq_core.solvers.active_set import descend, largest_lambda, start_from
from fitq_core.solvers.compiled import inner, kernel
from fitq_core.solvers.homotopy import follow_path
from fitq_core.solvers.moments import (
    Rows,
    errors_from_rows,
    moments_by_group,
    sort_by_group,
    squared_errors,
    sum_others,
    typical_values,
)
from fitq_core.solvers.objective import (
    MAE,
    MSE,
    REFINEMENTS,
    Options,
    Path,
    count_nonzero,
    grid_from,
    is_optimal,
    path_length,
    scaling_from,
    to_data_units,
    to_shifted_units,
    tolerance,
    violation,
    worst_violation,
)
from fitq_core.solvers.problem import Problem
from fitq_core.solvers.ridge import ridge_path

MOST_FOLDS_AT_ONCE = 32
# Below this share of its terms' size, u'Mu has lost too many digits.
CANCELLED = 1e-7
# A fold is subtracted from the total only if it holds at most this share of every column's sum of squares.
LARGEST_SHARE = 0.9
TILE = 16


def folds_at_once(p: int, options: Options) -> int:
    """How many folds' moments fit in memory beside the other folds', their total, G, and a solver's own matrices."""
    others = 8 if options.alpha == 0 else 4
    return min(MOST_FOLDS_AT_ONCE, options.spare_bytes // (8 * (p + 2) ** 2) - others)


@inner
def _standardize(moments: Floats, shift: Floats, options: Options) -> Problem:
    """Turn a training set's moments into its G and c, in place."""
    width = shift.size
    share = 1 / moments[width, width]
    means, squares, offsets = np.empty(width), np.empty(width), np.empty(width)
    for j in range(width):
        means[j], squares[j] = moments[j, width] * share, moments[j, j] * share
    scaling = scaling_from(means, squares, shift, options)
    inverse = scaling.inverse
    for j in range(width):
        offsets[j] = means[j] - scaling.center[j]
    for j in range(width):
        row, mean, offset, own = moments[j], means[j], offsets[j], inverse[j]
        for k in range(np.uint64(j // TILE * TILE), np.uint64(width)):
            row[k] = (row[k] * share - mean * means[k] + offset * offsets[k]) * (own * inverse[k])
        row[j] = 1.0 if own else 0.0
    for top in range(0, width, TILE):
        for j in range(top, width):
            for k in range(np.uint64(top), np.uint64(min(top + TILE, j))):
                moments[j, k] = moments[k, j]
    return Problem(moments, means[:0], scaling, means[:0])


@inner
def _subtract(total: Floats, part: Floats, out: Floats) -> bool:
    """The upper triangle of total - part, unless too many digits would cancel."""
    for j in range(len(total)):
        if part[j, j] > LARGEST_SHARE * total[j, j]:
            return False
    for j in range(len(total)):
        for k in range(np.uint64(j // TILE * TILE), np.uint64(len(total))):
            out[j, k] = total[j, k] - part[j, k]
    return True


@inner
def _count_optimal(problem: Problem, lambdas: Floats, solutions: Floats) -> int:
    """How many of the first solutions meet the optimality conditions."""
    (count, p), scaling, matrix = solutions.shape, problem.scaling, problem.matrix
    gradients, l1, l2 = np.empty((count, p)), scaling.l1, scaling.l2
    blas.multiply(gradients[:, :], 0.0, -1.0, solutions, matrix[:p, :p], False, False)
    # Nearly every point passes even the least tolerance of the path, in a loop that calls nothing.
    least = tolerance(scaling, lambdas[-1], l1[:0]) if not scaling.bounds.size else -np.inf
    for m in range(count):
        lam, misses = lambdas[m], 0
        for j in range(p):
            b, gradient = solutions[m, j], gradients[m, j] + matrix[p, j]
            gradients[m, j] = gradient
            misses += not violation(gradient, b, lam * l1[j], lam * l2[j]) <= least
        if misses and not is_optimal(scaling, lam, solutions[m], gradients[m]):
            return m
    return len(solutions)


@inner
def _solve_path(problem: Problem, alpha: float, lambdas: Floats, spare: Floats) -> tuple[Floats, float]:
    """The solutions, and their worst violation. The active set takes over where a shortcut fails."""
    scaling, p = problem.scaling, problem.scaling.l1.size
    solutions, c = np.empty((lambdas.size, p)), problem.matrix[p, :p]
    done, worst = 0, 0.0
    if alpha == 1:
        done = follow_path(problem.matrix, c, scaling.l1, lambdas, spare, solutions)
    elif alpha == 0:
        done = ridge_path(problem.matrix, c, scaling.l2, lambdas, solutions)
    done = _count_optimal(problem, lambdas, solutions[:done])
    if done == lambdas.size:
        return solutions, worst

    state = start_from(problem, lambdas[done], solutions[done - 1] if done else np.zeros(p), spare)
    everything = np.arange(p)
    for m in range(done, lambdas.size):
        for _ in range(REFINEMENTS):
            descend(problem, state, lambdas[m], everything)
            if is_optimal(scaling, lambdas[m], state.b, state.gradient):
                break
        else:
            worst = max(worst, worst_violation(scaling, lambdas[m], state.b, state.gradient))
        for j in range(p):
            solutions[m, j] = state.b[j]
    return solutions, worst


@inner
def _score(rows: Rows, shift: Floats, picked: Ints, moments: Floats, fits: Floats, measure: int) -> Floats:
    """What `add_errors` sums, from the picked rows' moments where they suffice and are quicker."""
    if measure == MSE and 2 * picked.size > fits.shape[1]:
        out = np.zeros((2, fits.shape[0]))
        if squared_errors(moments, fits, out[0], CANCELLED):
            return out
    return errors_from_rows(rows, shift, picked, fits, measure == MAE)


@inner
def _fit_all_rows(rows: Rows, shift: Floats, work: Floats, splits: int, folds: int, options: Options) -> Path:
    total, training, spare = work[0], work[1], work[2]
    sum_others(work[:1], -1, training)
    problem = _standardize(training, shift, options)
    lambdas = grid_from(options, largest_lambda(problem, options) if options.automatic else 0.0)
    solutions, worst = _solve_path(problem, options.alpha, lambdas, spare)

    fits = to_shifted_units(problem.scaling, solutions)
    mse = _score(rows, shift, np.arange(rows.y.size), total, fits, MSE)[0] / total[-1, -1]
    length = lambdas.size
    if options.automatic:
        length = min(length, path_length(mse, problem.scaling.scale[-1] ** 2))
    coefficients = to_data_units(problem.scaling, shift, solutions[:length])
    nonzero, errors = count_nonzero(solutions[:length]), np.zeros((splits, folds, 2, length))
    violations = np.full(splits, worst)
    return Path(lambdas[:length], coefficients, nonzero, mse[:length], errors, problem.scaling.scale, violations)


@inner
def _load_batch(rows: Rows, shift: Floats, assignments: Ints, first: int, others: int, moments: Floats) -> None:
    """From moments[1] on, a fold each from `first`. In moments[0], all other folds before the fold `others`."""
    groups = np.empty(assignments.size, np.int64)
    for i, fold in enumerate(assignments):
        own = fold - first + 1
        groups[i] = own if 0 < own < len(moments) else 0 if fold < others else len(moments)
    moments_by_group(rows, shift, groups, moments)


def cross_validate(rows: Rows, splits: Ints, folds: int, options: Options) -> Path:
    """Fit all rows, then for each split every fold's training set on the same lambdas. `folds` may be 0."""
    p = rows.places.size
    batch = min(folds, folds_at_once(p, options))
    # numpy asks for huge pages, which numba does not: on a square design they save a tenth of the time.
    work = np.empty((4 + batch, p + 2, p + 2))
    return _cross_validate(rows, splits, folds, batch, options, work)


@kernel
def _cross_validate(rows: Rows, splits: Ints, folds: int, batch: int, options: Options, work: Floats) -> Path:
    shift, total, training, spare, moments = typical_values(rows), work[0], work[1], work[2], work[3:]
    # As a literal, a number would make numba compile what it is passed to once more.
    no_fold, every_fold, start = int(np.int64(-1)), folds + 1, int(np.int64(0))
    _load_batch(rows, shift, splits[0], start, every_fold, moments)
    sum_others(moments, -1, total)
    path, others = _fit_all_rows(rows, shift, work, len(splits), folds, options), every_fold
    for split in range(len(splits)):
        order, starts = sort_by_group(splits[split] + 1, folds + 2)
        for fold in range(folds):
            own, first = fold % batch + 1, fold - fold % batch
            if own == 1 and (fold or split):
                others = no_fold if fold else every_fold
                _load_batch(rows, shift, splits[split], first, others, moments)
                if not fold:
                    # With its own total, a split's result is to the last digit what it would be alone.
                    sum_others(moments, -1, total)
            if options.in_order or not _subtract(total, moments[own], training):
                if (needed := first if options.in_order and batch < folds else every_fold) != others:
                    others = needed
                    _load_batch(rows, shift, splits[split], first, others, moments)
                sum_others(moments[: own if options.in_order else len(moments)], own, training)
            problem = _standardize(training, shift, options)
            solutions, missed = _solve_path(problem, options.alpha, path.lambdas, spare)
            path.violations[split] = max(path.violations[split], missed)
            fits, held_out = to_shifted_units(problem.scaling, solutions), order[starts[fold + 1] : starts[fold + 2]]
            errors, out = _score(rows, shift, held_out, moments[own], fits, options.measure), path.fold_errors[split]
            for m in range(path.lambdas.size):
                out[fold, 0, m], out[fold, 1, m] = errors[0, m], errors[1, m]
    return path
