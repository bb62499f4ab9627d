"""The cross-validated path where cross-products do not suffice: other families, and the relaxed lasso.

Every training set is solved at one lambda and scored on its rows before the next.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fitq_core.arrays import Flags, Floats, Ints
from fitq_core.folds import Folds
from fitq_core.links import inverse_link
from fitq_core.measures import TINY, error, row_errors
from fitq_core.solvers.glm_loss import FAMILIES, Data, loss
from fitq_core.solvers.glm_path import Solver, empty_fits
from fitq_core.solvers.glm_together import Together
from fitq_core.solvers.lockstep import training_set
from fitq_core.solvers.moments import Rows, gather, typical_values
from fitq_core.solvers.objective import (
    LARGEST_R_SQUARED,
    SHORTEST_PATH,
    SMALLEST_GAIN,
    Options,
    Path,
    Scaling,
    grid_from,
    path_length,
)

# The violation allowed, as a share of the empty model's largest gradient; and for folds that step together.
TOLERANCE, FOLD_TOLERANCE = 2e-9, 1e-7
MOST_FITS_AT_ONCE = 32
# With fewer rows for each term, the folds' fits differ too much to share a Hessian.
FEWEST_ROWS_PER_TERM_TO_SHARE = 10
FEWEST_ROWS_TO_SHARE = 400
# glmnet's conventions for the relaxed lasso.
SMALLEST_GAMMA = 1e-5
SPARE_ROWS = 3
# A linear predictor this far out is on its way to infinity.
EXTREME_ETA = 15.0


class Paths(NamedTuple):
    """The lasso's path, and its blends with the refits: the last axis of `mse` and later fields is gamma."""

    lasso: Path
    refits: Floats
    gammas: Floats
    mse: Floats
    deviance: Floats
    fold_errors: Floats
    separated: Flags  # whether the fit classifies every row correctly
    extreme: Flags  # whether some fitted mean is as good as at the end of its range

    def blend(self, place: int) -> Path:
        gamma, coefficients = self.gammas[place], self.lasso.coefficients
        if gamma < 1:
            coefficients = self.refits + gamma * (coefficients - self.refits)
        errors = np.ascontiguousarray(self.fold_errors[..., place])
        return self.lasso._replace(coefficients=coefficients, mse=self.mse[:, place].copy(), fold_errors=errors)


def cross_validate(rows: Rows, folds: Folds, options: Options, family: str, measure: str, gammas: Floats) -> Paths:
    """Without relaxing, `gammas` is the single 1."""
    study = _Study(rows, folds, options, family, np.maximum(gammas, SMALLEST_GAMMA))
    width, count = len(study.data.z), options.lambdas.size
    errors = np.zeros((folds.size, 2, count, gammas.size))
    (mse, deviance), flags = np.empty((2, count, gammas.size)), np.zeros((2, count, gammas.size), bool)
    lasso, refits = np.empty((count, width)), np.empty((count if study.relaxes else 0, width))
    unexplained, worst = np.empty(count), 0.0

    # Fold -1 holds no row out: it is the full fit, and settles the length of the path.
    for together, solver, scaling in study.batches():
        fits, first = solver.fits, bool(together[0] < 0)
        if first:
            null_deviance, scales = study.deviance(fits.eta[0]), scaling.scale
        largest = solver.begin(options, scaling)
        if first:
            lambdas = grid_from(options, largest)
        relaxed = solver.unpenalised() if study.relaxes else solver
        for m in study.follow(solver, relaxed, lambdas, largest):
            errors[together[first:], :, m] = study.score(together, fits.eta, relaxed.fits.eta, measure)
            if not first:
                continue
            lasso[m], refits[m : m + 1] = fits.b[0], relaxed.fits.b[0]
            mse[m], deviance[m], flags[:, m] = study.describe(fits.eta[0], relaxed.fits.eta[0])
            if options.automatic:
                own = deviance[m, 0] if gammas[0] == 1 else study.deviance(fits.eta[0])
                unexplained[m] = own / (null_deviance or 1.0)
                if _has_ended(family, unexplained[: m + 1]):
                    lambdas = lambdas[: m + 1]
                    break
        worst = max(worst, solver.worst, relaxed.worst)

    kept = slice(lambdas.size)
    coefficients, violations = study.in_data_units(lasso[kept]), np.array([worst * TOLERANCE])
    nonzero = np.count_nonzero(coefficients[:, 1:], axis=1)
    path = Path(lambdas, coefficients, nonzero, mse[kept, 0], errors[None, :, :, kept, 0], scales, violations)
    refitted = study.in_data_units(refits[kept])
    return Paths(path, refitted, study.gammas, mse[kept], deviance[kept], errors[None, :, :, kept], *flags[:, kept])


def _has_ended(family: str, deviances: Floats) -> bool:
    """Whether glmnet would end its own grid here, given each deviance as a share of the null one."""
    if family == "gaussian" or deviances.size < SHORTEST_PATH:
        return path_length(deviances, 1.0) <= deviances.size
    explained = 1 - deviances[-1]
    if family == "binomial":
        stalled = deviances[-2] - deviances[-1] < SMALLEST_GAIN
    else:
        stalled = deviances[-SHORTEST_PATH] - deviances[-1] < 10 * SMALLEST_GAIN * explained
    return bool(stalled or explained > LARGEST_R_SQUARED)


class _Study:
    """The rows sorted by fold. Fold k has those from starts[k + 1] to starts[k + 2]."""

    def __init__(self, rows: Rows, folds: Folds, options: Options, family: str, gammas: Floats) -> None:
        self.folds, self.options, self.family, self.gammas = folds, options, family, gammas
        self.relaxes = bool(gammas.min() < 1)
        order = np.argsort(folds.assignments, kind="stable")
        self.fold_of, self.weights = folds.assignments[order], rows.weights[order]
        self.starts = self.fold_of.searchsorted(np.arange(-1, max(folds.size, 1) + 1))
        self.shares = self.weights / self.weights.sum()
        self.shift, shifted = typical_values(rows), np.empty((rows.places.size + 2, order.size))
        gather(rows, self.shift, order, False, shifted)
        self.scalings = [
            training_set(shifted, self.shift, self._training_weights(np.array([fold]))[0], options).scaling
            for fold in range(-1, folds.size)
        ]
        if family != "gaussian":
            self.shift[-1] = 0
        if not options.intercept:
            self.shift[:] = 0
            gather(rows, self.shift, order, False, shifted)
        shifted[-2] = 1
        y = rows.y[order] - self.shift[-1]
        self.data = Data(shifted[:-1], y, FAMILIES.index(family))
        self.saturated = float(self.shares @ (y - y * np.log(np.maximum(y, TINY)))) if family == "poisson" else 0.0

    def _trains(self, together: Ints, folds: Ints) -> Flags:
        trains: Flags = folds < together[:, None] if self.folds.in_order else folds != together[:, None]
        return trains | (together[:, None] < 0)

    def _training_weights(self, together: Ints) -> Floats:
        weights: Floats = self.weights * self._trains(together, self.fold_of)
        weights /= weights.sum(axis=1, keepdims=True)
        return weights

    def batches(self) -> Iterator[tuple[Ints, Solver, Scaling]]:
        """As many folds at a time as memory allows, with their solver and the first one's units."""
        (width, n), options, count = self.data.z.shape, self.options, self.folds.size
        spare = options.spare_bytes - self.data.z.nbytes * 3 // 2 - 8 * 12 * n
        each = 8 * (5 * n + 24 * width + (n * n if options.alpha < 1 and width > 2 * n else 0))
        shares = n >= max(FEWEST_ROWS_TO_SHARE, FEWEST_ROWS_PER_TERM_TO_SHARE * width) and count < MOST_FITS_AT_ONCE
        shares = shares and (count + 2) * 8 * 5 * width**2 < spare
        if shares:
            each += 8 * (2 * n + 4 * width**2)
        at_once = int(np.clip(spare // each, 1, MOST_FITS_AT_ONCE))
        for first in range(-1, count, at_once):
            together = np.arange(first, min(first + at_once, count))
            scalings, shared = [self.scalings[fold + 1] for fold in together], None
            tolerances = np.where(shares & (together >= 0), FOLD_TOLERANCE, TOLERANCE)
            fits = empty_fits(self.data, self._training_weights(together), scalings, options, tolerances)
            if shares:
                blocks = self._trains(together, np.arange(-1, self.starts.size - 2))
                totals = blocks @ np.bincount(self.fold_of + 1, self.shares, blocks.shape[1])
                shared = Together(self.data, fits, self.shares, self.starts, blocks / totals[:, None])
            yield together, Solver(self.data, fits, shared), scalings[0]

    def follow(self, solver: Solver, relaxed: Solver, lambdas: Floats, largest: float) -> Iterator[int]:
        """Follow the path, refitting each support that is new and leaves some rows to spare."""
        fits, refitted = solver.fits, np.zeros(solver.fits.b.shape, bool)
        room = np.count_nonzero(fits.weights, axis=1) - SPARE_ROWS
        for m in solver.follow(lambdas, largest):
            if self.relaxes:
                supports = fits.b != 0
                supports[:, -1] = True
                small = supports.sum(axis=1) - 1 <= room
                relaxed.refit(fits, np.flatnonzero(small & (supports != refitted).any(axis=1)), supports)
                relaxed.fits.b[~small], relaxed.fits.eta[~small] = fits.b[~small], fits.eta[~small]
                refitted = supports & small[:, None]
            yield m

    def _blends(self, eta: Floats, refit: Floats) -> Floats:
        return refit + self.gammas[:, None] * (eta - refit) if self.relaxes else eta[None]

    def score(self, together: Ints, eta: Floats, refit: Floats, measure: str) -> Floats:
        """For each fold and gamma, the weighted sum of its held-out errors, and of their squares."""
        folds = together[together >= 0]
        if not folds.size:
            return np.empty((0, 2, self.gammas.size))
        edges = self.starts[folds[0] + 1 : folds[-1] + 3]
        parts = [*zip(range(together.size - folds.size, together.size), edges, edges[1:], strict=False)]
        held_out = [np.concatenate([each[fit, first:last] for fit, first, last in parts]) for each in (eta, refit)]
        means = inverse_link(self.family, self._blends(*held_out))
        y, weights, edges = self.data.y[edges[0] : edges[-1]], self.weights[edges[0] : edges[-1]], edges - edges[0]
        if measure == "auc":
            own = map(slice, edges, edges[1:])
            areas = [[error(measure, self.family, y[k], mean[k], weights[k]) for mean in means] for k in own]
            totals = np.array(areas) * np.add.reduceat(weights, edges[:-1])[:, None]
            return np.stack([totals, totals * areas], axis=1)
        errors = row_errors(measure, self.family, y, means)
        weighted = weights * errors
        return np.add.reduceat([weighted, weighted * errors], edges[:-1], axis=2).transpose(2, 0, 1)

    def describe(self, eta: Floats, refit: Floats) -> tuple[Floats, list[float], tuple[Flags, Flags]]:
        """For each gamma, the full fit's `mse`, `deviance`, `separated` and `extreme`."""
        y, blends = self.data.y, self._blends(eta, refit)
        mse = (y - inverse_link(self.family, blends)) ** 2 @ self.shares
        separated = extreme = np.zeros(len(blends), bool)
        if self.family == "binomial":
            margins = blends * (2 * y - 1)
            separated, extreme = margins.min(axis=1) > 0, margins.max(axis=1) > EXTREME_ETA
        elif self.family == "poisson":
            extreme = np.ptp(blends, axis=1) > EXTREME_ETA
        return mse, [*map(self.deviance, blends)], (separated, extreme)

    def deviance(self, eta: Floats) -> float:
        half = loss(self.data, self.shares, eta, np.empty(eta.size), np.empty(eta.size))[0] - self.saturated
        return max(2 * half, 0.0)

    def in_data_units(self, solutions: Floats) -> Floats:
        """Each solution as (intercept, slopes)."""
        slopes = solutions[:, :-1]
        return np.column_stack([solutions[:, -1] + self.shift[-1] - slopes @ self.shift[:-1], slopes])
