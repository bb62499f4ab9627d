"""The cross-validated path from the rows, for designs whose Gram matrix is too large to be worth forming."""

import numpy as np

from fitq_core.arrays import Floats, Ints
from fitq_core.solvers.dual import Dual
from fitq_core.solvers.lockstep import advance, lambda_grid, training_set
from fitq_core.solvers.moments import Rows, add_errors, gather, typical_values
from fitq_core.solvers.objective import MAE, Options, Path, path_length, to_data_units, to_shifted_units

MOST_FITS_AT_ONCE = 32
SPARE_COLUMNS = 16


def _solve_together(
    shifted: Floats, shift: Floats, weights: Floats, options: Options, lambdas: Floats, largest: float,
    stop_early: bool,
) -> tuple[Floats, Floats, float]:  # fmt: skip
    """For each row of `weights`, residuals by lambda; the first one's solutions; the worst violation."""
    (count, n), p = weights.shape, shift.size - 1
    solutions, residuals = np.empty((lambdas.size, p)), np.empty((count, lambdas.size, n))
    done, crowded, worst = 0, True, 0.0
    if options.alpha > 0:
        done, crowded, worst = advance(
            shifted, shift, weights, options, lambdas, largest, _capacity(n, p, options), stop_early,
            solutions, residuals,
        )  # fmt: skip
    if not crowded:
        return residuals[:, :done], solutions[:done], worst

    for fit in range(count):
        problem = training_set(shifted, shift, weights[fit], options)
        rest, missed = Dual(problem).solve(lambdas[done:])
        residuals[fit, done:] = -(to_shifted_units(problem.scaling, rest) @ shifted)
        worst = max(worst, missed)
        if fit == 0:
            solutions[done:] = rest
    return residuals, solutions, worst


def _capacity(n: int, p: int, options: Options) -> int:
    """A lasso needs at most n active columns; past twice that, the elastic net is quicker as a dual."""
    return min(p, (n if options.alpha == 1 else 2 * n) + SPARE_COLUMNS)


def cross_validate(rows: Rows, assignments: Ints, folds: int, options: Options) -> Path:
    """Fit all rows, and each fold's training set on the same lambdas. `folds` may be 0."""
    n, p = rows.y.size, rows.places.size
    shift, shifted = typical_values(rows), np.empty((p + 2, n))
    gather(rows, shift, np.arange(n), False, shifted)
    whole = training_set(shifted, shift, rows.weights / rows.weights.sum(), options)
    lambdas, largest = lambda_grid(whole, options)

    bytes_per_fit = 8 * (_capacity(n, p, options) ** 2 + lambdas.size * n + 12 * p)
    at_once = int(np.clip((options.spare_bytes - shifted.nbytes * 3 // 2) // bytes_per_fit, 1, MOST_FITS_AT_ONCE))
    errors, worst = np.zeros((folds, 2, lambdas.size)), 0.0
    # Fold -1 holds no row out: it is the full fit, and settles the length of the path.
    for first in range(-1, folds, at_once):
        together = np.arange(first, min(first + at_once, folds))
        trains = assignments < together[:, None] if options.in_order else assignments != together[:, None]
        weights = rows.weights * (trains | (together[:, None] < 0))
        weights /= weights.sum(axis=1, keepdims=True)
        stop_early = options.automatic and first < 0
        residuals, solutions, missed = _solve_together(shifted, shift, weights, options, lambdas, largest, stop_early)
        worst = max(worst, missed)
        if first < 0:
            mse = residuals[0] ** 2 @ whole.weights
            if stop_early:
                lambdas = lambdas[: path_length(mse, whole.scaling.scale[p] ** 2)]
            coefficients = to_data_units(whole.scaling, shift, solutions[: lambdas.size])
        for fold, own in zip(together, residuals, strict=True):
            if fold >= 0:
                held_out = np.flatnonzero(assignments == fold)
                absolute = options.measure == MAE
                add_errors(own.take(held_out, axis=1), held_out, rows.weights, absolute, errors[fold])
    length, nonzero = lambdas.size, np.count_nonzero(coefficients[:, 1:], axis=1)
    errors = errors[None, :, :, :length].copy()
    return Path(lambdas, coefficients, nonzero, mse[:length], errors, whole.scaling.scale, np.array([worst]))
