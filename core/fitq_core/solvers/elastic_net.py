"""The cross-validated elastic net path, by whichever method suits the design's shape."""

import numpy as np

from fitq_core.arrays import Floats, Ints
from fitq_core.solvers import tall, wide
from fitq_core.solvers.compiled import kernel
from fitq_core.solvers.moments import Rows
from fitq_core.solvers.objective import Options, Path

MOST_TERMS_PER_ROW_FOR_GRAM = 2


def cross_validate(rows: Rows, assignments: Ints, folds: int, options: Options) -> Path:
    n, p = rows.y.size, rows.places.size
    gram_suits = p <= MOST_TERMS_PER_ROW_FOR_GRAM * n and tall.folds_at_once(p, options) > 0
    method = tall.cross_validate if gram_suits else wide.cross_validate
    return method(rows, assignments, folds, options)


@kernel
def pool_errors(fold_errors: Floats, assignments: Ints, weights: Floats, by_row: bool) -> tuple[Floats, ...]:
    """cv.glmnet's cvm and cvsd at each lambda, and each fold's mean error.

    The standard error is taken over folds or, `by_row`, over rows.
    """
    folds, _, count = fold_errors.shape
    fold_weights = np.zeros(folds)
    for i, fold in enumerate(assignments):
        fold_weights[fold] += weights[i]
    total = fold_weights.sum()
    mean, spread, means = np.zeros(count), np.zeros(count), np.empty((folds, count))
    for fold in range(folds):
        for m in range(count):
            mean[m] += fold_errors[fold, 0, m] / total
            means[fold, m] = fold_errors[fold, 0, m] / fold_weights[fold]
    for fold in range(folds):
        for m in range(count):
            spread[m] += fold_weights[fold] * (means[fold, m] - mean[m]) ** 2
            if by_row:
                spread[m] += max(fold_errors[fold, 1, m] - fold_errors[fold, 0, m] * means[fold, m], 0.0)
    for m in range(count):
        spread[m] = np.sqrt(spread[m] / total / ((assignments.size if by_row else folds) - 1))
    return mean, spread, means
