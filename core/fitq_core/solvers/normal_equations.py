"""Least squares from cross-products: quick, and used only where it keeps at least ten digits."""

import numpy as np

from fitq_core.arrays import Flags, Floats, Ints
from fitq_core.solvers import blas
from fitq_core.solvers.compiled import inner, kernel
from fitq_core.solvers.moments import Rows, errors_from_rows, moments_by_group, squared_errors, sum_others

# The worst reciprocal condition number of the scaled cross-products that is trusted.
WELL_CONDITIONED = 2e-6


@kernel
def group_moments(rows: Rows, shift: Floats, groups: Ints, count: int) -> Floats:
    moments = np.empty((count, shift.size + 1, shift.size + 1))
    moments_by_group(rows, shift, groups, moments)
    return moments


@inner
def _varying(moments: Floats, order: Ints) -> Ints:
    """Without the columns that are 0 in every row, as a constant or an absent level is once shifted."""
    kept, count = np.empty_like(order), 0
    for j in order:
        kept[count] = j
        count += moments[j, j] > 0
    return kept[:count]


@inner
def _solve_moments(moments: Floats, order: Ints, root: Floats, fit: Floats) -> bool:
    """Regress y on the columns of Z in `order`, giving R'R = Z'WZ on them and the fit. False if it is not trusted."""
    size, y = order.size, fit.size - 2
    scale, target = np.empty(size), np.empty(size)
    for k, j in enumerate(order):
        scale[k] = np.sqrt(moments[j, j])
    for k, j in enumerate(order):
        target[k] = moments[min(j, y), max(j, y)] / scale[k]
        for other in range(size):
            i = order[other]
            root[k, other] = moments[min(i, j), max(i, j)] / (scale[k] * scale[other]) if other >= k else 0.0
    if not (blas.cholesky(root, size) and blas.inverse_norm(root, size) * WELL_CONDITIONED < 1):
        return False
    blas.solve_upper(root, size, target, True)
    blas.solve_upper(root, size, target, False)
    fit.fill(0.0)
    fit[y] = -1.0
    for k, j in enumerate(order):
        fit[j] = target[k] / scale[k]
        for other in range(k, size):
            root[k, other] *= scale[other]
    return True


@inner
def _squared_error(rows: Rows, shift: Floats, moments: Floats, fit: Floats, members: Flags) -> float:
    fits, error = fit.reshape(1, -1), np.zeros(1)
    if squared_errors(moments, fits, error, 1e-5):
        return float(error[0])
    return float(errors_from_rows(rows, shift, np.flatnonzero(members), fits, False)[0, 0])


@kernel
def solve_whole(rows: Rows, shift: Floats, moments: Floats, order: Ints) -> tuple[Floats, Ints, Floats, float, float]:
    """The fit to all groups, the columns that it uses, its root, and its rss and tss, which are NaN if not trusted."""
    total, y = np.empty(moments.shape[1:]), shift.size - 1
    sum_others(moments, -1, total)
    kept = _varying(total, order)
    root, fit, null = np.empty((kept.size, kept.size)), np.empty(y + 2), np.zeros(y + 2)
    if not (kept.size and _solve_moments(total, kept, root, fit)):
        return fit, kept, root, np.nan, np.nan
    null[y], null[y + 1] = -1.0, total[y, y + 1] / total[y + 1, y + 1] if kept[0] == y + 1 else 0.0
    every = np.ones(rows.y.size, np.bool_)
    rss, tss = _squared_error(rows, shift, total, fit, every), _squared_error(rows, shift, total, null, every)
    return fit, kept, root, rss, tss


@kernel
def solve_folds(
    rows: Rows, shift: Floats, moments: Floats, groups: Ints, order: Ints, in_order: bool
) -> tuple[Floats, Floats, int]:
    """For each group after the first, the fit without it and its squared error, NaN if it is not trusted.

    Last, how many of the trusted fits lack a term.
    """
    folds, lost = len(moments) - 1, 0
    fits, errors = np.zeros((folds, shift.size + 1)), np.full(folds, np.nan)
    training, root = np.empty(moments.shape[1:]), np.empty((order.size, order.size))
    for fold in range(folds):
        sum_others(moments[: fold + 1 if in_order else folds + 1], fold + 1, training)
        own = _varying(training, order)
        if own.size and _solve_moments(training, own, root, fits[fold]):
            lost += own.size < order.size
            errors[fold] = _squared_error(rows, shift, moments[fold + 1], fits[fold], groups == fold + 1)
    return fits, errors, lost


@kernel
def solve_many(
    rows: Rows, shift: Floats, order: Ints, ys: Floats, weights: Floats, groups: Ints, folds: int
) -> tuple[Floats, Floats]:
    """For each row of `ys`, `weights` and `groups`: the fit, and its rss, tss and held-out sum of squares.

    The sums have a NaN if the fit or one of its folds lacks a term or is not trusted.
    """
    fits, sums = np.zeros((len(ys), shift.size + 1)), np.full((len(ys), 3), np.nan)
    for m in range(len(ys)):
        own = Rows(rows.matrix, rows.places, ys[m], weights[m])
        moments = group_moments(own, shift, groups[m], folds + 1)
        fit, kept, _, rss, tss = solve_whole(own, shift, moments, order)
        if kept.size == order.size and not np.isnan(rss):
            _, errors, lost = solve_folds(own, shift, moments, groups[m], order, False)
            sums[m, 0], sums[m, 1], sums[m, 2] = rss, tss, np.nan if lost else 0.0
            for error in errors:
                sums[m, 2] += error
            for j in range(fit.size):
                fits[m, j] = fit[j]
    return fits, sums
