"""The cross-validated elastic net path, by whichever method suits the design's shape."""

import numpy as np

from fitq_core.arrays import Floats, Ints
from fitq_core.solvers import tall, wide
from fitq_core.solvers.compiled import kernel
from fitq_core.solvers.moments import Rows
from fitq_core.solvers.objective import Options, Path

MOST_TERMS_PER_ROW_FOR_GRAM = 2
# Each of a lasso's sweeps costs p^2, so with this many terms the rows become quicker at fewer terms for each.
MANY_TERMS, MOST_TERMS_PER_ROW_IF_MANY = 1100, 1.6


def gram_suits(rows: Rows, options: Options) -> bool:
    n, p = rows.y.size, rows.places.size
    has_costly_sweeps = p > MANY_TERMS and options.alpha == 1 and not options.bounds.size
    most = MOST_TERMS_PER_ROW_IF_MANY if has_costly_sweeps else MOST_TERMS_PER_ROW_FOR_GRAM
    return p <= most * n and tall.folds_at_once(p, options) > 0


def cross_validate(rows: Rows, splits: Ints, folds: int, options: Options) -> Path:
    """Each row of `splits` assigns the folds. There may be several only where `gram_suits`."""
    if gram_suits(rows, options):
        return tall.cross_validate(rows, splits, folds, options)
    return wide.cross_validate(rows, splits[0], folds, options)


@kernel
def pool_errors(fold_errors: Floats, splits: Ints, weights: Floats, by_row: bool) -> tuple[Floats, Floats, Floats]:
    """For each split: cv.glmnet's cvm and cvsd at each lambda, and each fold's weight.

    The standard error is taken over folds or, `by_row`, over rows.
    """
    _, folds, _, count = fold_errors.shape
    means, spreads = np.zeros((len(splits), count)), np.zeros((len(splits), count))
    fold_weights = np.zeros((len(splits), folds))
    for split in range(len(splits)):
        errors, mean, spread, shares = fold_errors[split], means[split], spreads[split], fold_weights[split]
        scored = 0
        for i in range(weights.size):
            if splits[split, i] >= 0:
                shares[splits[split, i]] += weights[i]
                scored += 1
        total = shares.sum()
        for fold in range(folds):
            for m in range(count):
                mean[m] += errors[fold, 0, m] / total
        for fold in range(folds):
            for m in range(count):
                own = errors[fold, 0, m] / shares[fold]
                spread[m] += shares[fold] * (own - mean[m]) ** 2
                if by_row:
                    spread[m] += max(errors[fold, 1, m] - errors[fold, 0, m] * own, 0.0)
        for m in range(count):
            spread[m] = np.sqrt(spread[m] / total / ((scored if by_row else folds) - 1))
    return means, spreads, fold_weights


@kernel
def choose_lambdas(means: Floats, spreads: Floats) -> tuple[Ints, Ints]:
    """For each split, the places of lambda_min and lambda_1se."""
    best, simplest = np.zeros(len(means), np.int64), np.zeros(len(means), np.int64)
    for split in range(len(means)):
        for m in range(means.shape[1]):
            if means[split, m] < means[split, best[split]]:
                best[split] = m
        while means[split, simplest[split]] > means[split, best[split]] + spreads[split, best[split]]:
            simplest[split] += 1
    return best, simplest
