"""The cross-validated path where cross-products do not suffice: other families, and the relaxed lasso.

Every training set is solved at one lambda before the next, and scored on its rows.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from fitq_core.arrays import Flags, Floats, Ints
from fitq_core.folds import Folds
from fitq_core.links import inverse_link
from fitq_core.measures import TINY, error, row_errors
from fitq_core.solvers.glm_loss import FAMILIES, Data, loss
from fitq_core.solvers.glm_path import Solver, empty_fits
from fitq_core.solvers.glm_together import Blocks, Together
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

# The violation allowed, as a share of the empty model's largest gradient; and a loose one for a long table's folds.
TOLERANCE, FOLD_TOLERANCE = 2e-9, 1e-7
FEWEST_LOOSE_ROWS, FEWEST_LOOSE_ROWS_PER_TERM = 400, 10
MOST_FITS_AT_ONCE = 32
CELLS_AT_ONCE = 2**14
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


class _Points(NamedTuple):
    """A batch's fits at some lambdas. The first axis is lambda; the second is the lasso and, if relaxed, its refit."""

    b: Floats  # of the batch's first fit
    eta: Floats  # likewise
    held_out: Floats  # each row's eta in the fold that holds it out


def cross_validate_by_rows(
    rows: Rows, folds: Folds, options: Options, family: str, measure: str, gammas: Floats
) -> Paths:
    """Without relaxing, `gammas` is the single 1."""
    study = _Study(rows, folds, options, family, np.maximum(gammas, SMALLEST_GAMMA))
    described, errors, worst = [], [], 0.0
    # Fold -1 holds no row out: it is the full fit, and settles the length of the path.
    for batch, solver, scaling in study.batches():
        first, null_deviance = bool(batch[0] < 0), study.deviance(solver.fits.eta[0])
        largest = solver.begin(options, scaling)
        if first:
            lambdas, scales = grid_from(options, largest), scaling.scale
        solvers = [solver, solver.unpenalised()] if study.relaxes else [solver]
        scores = []
        places = study.follow(solvers, lambdas, largest, null_deviance if first and options.automatic else None)
        for points in study.collect(batch, solvers, places):
            scores.append(study.score(batch[first:], points.held_out, measure))
            if first:
                described.append((points.b, *study.describe(points.eta)))
        errors.append(np.concatenate(scores, axis=2))
        lambdas, worst = lambdas[: errors[0].shape[2]], max(worst, *(each.worst for each in solvers))

    b, mse, deviance, separated, extreme = map(np.concatenate, zip(*described, strict=True))
    coefficients, fold_errors = study.in_data_units(b[:, 0]), np.concatenate(errors)[None]
    nonzero, violations = np.count_nonzero(coefficients[:, 1:], axis=1), np.array([worst * TOLERANCE])
    path = Path(lambdas, coefficients, nonzero, mse[:, 0], fold_errors[..., 0], scales, violations)
    refits = study.in_data_units(b[:, 1]) if study.relaxes else coefficients
    return Paths(path, refits, study.gammas, mse, deviance, fold_errors, separated, extreme)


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

    def _trains(self, batch: Ints, folds: Ints) -> Flags:
        trains: Flags = folds < batch[:, None] if self.folds.in_order else folds != batch[:, None]
        return trains | (batch[:, None] < 0)

    def _training_weights(self, batch: Ints) -> Floats:
        weights: Floats = self.weights * self._trains(batch, self.fold_of)
        weights /= weights.sum(axis=1, keepdims=True)
        return weights

    def batches(self) -> Iterator[tuple[Ints, Solver, Scaling]]:
        """As many folds at a time as memory allows, with their solver and the first one's units."""
        (width, n), options, count = self.data.z.shape, self.options, self.folds.size
        spare = options.spare_bytes - self.data.z.nbytes * 3 // 2 - 8 * 12 * n
        each = 8 * (5 * n + 24 * width + (n * n if options.alpha < 1 and width > 2 * n else 0))
        each += 8 * (5 * n * n if options.alpha == 0 and width > n else 0)
        in_step = width < n and 8 * 10 * width**2 < spare
        shares = in_step and count < MOST_FITS_AT_ONCE and (count + 2) * 8 * 5 * width**2 < spare
        is_long = shares and n >= max(FEWEST_LOOSE_ROWS, FEWEST_LOOSE_ROWS_PER_TERM * width)
        if in_step:
            each += 8 * (2 * n + 4 * width**2)
        at_once = int(np.clip(spare // each, 1, MOST_FITS_AT_ONCE))
        for first in range(-1, count, at_once):
            batch = np.arange(first, min(first + at_once, count))
            scalings = [self.scalings[fold + 1] for fold in batch]
            loose = is_long & (batch >= 0)
            tolerances = np.where(loose, FOLD_TOLERANCE, TOLERANCE)
            fits = empty_fits(self.data, self._training_weights(batch), scalings, options, tolerances)
            blocks = self._blocks(batch) if shares else None
            shortcut = Together(self.data, fits, blocks, loose) if in_step else None
            yield batch, Solver(self.data, fits, shortcut), scalings[0]

    def _blocks(self, batch: Ints) -> Blocks:
        trains = self._trains(batch, np.arange(-1, self.starts.size - 2))
        totals = trains @ np.bincount(self.fold_of + 1, self.shares, trains.shape[1])
        return Blocks(self.shares, self.fold_of + 1, trains / totals[:, None])

    def follow(self, solvers: list[Solver], lambdas: Floats, largest: float, null: float | None) -> Iterator[int]:
        """Follow the path, refitting each support that is new and leaves some rows to spare.

        Given the null deviance, end where glmnet would.
        """
        fits, relaxed, refitted = solvers[0].fits, solvers[-1], np.zeros(solvers[0].fits.b.shape, bool)
        room, unexplained = np.count_nonzero(fits.weights, axis=1) - SPARE_ROWS, np.empty(lambdas.size)
        for m in solvers[0].follow(lambdas, largest):
            if self.relaxes:
                supports = fits.b != 0
                supports[:, -1] = True
                small = supports.sum(axis=1) - 1 <= room
                relaxed.refit(fits, np.flatnonzero(small & (supports != refitted).any(axis=1)), supports)
                relaxed.fits.b[~small], relaxed.fits.eta[~small] = fits.b[~small], fits.eta[~small]
                refitted = supports & small[:, None]
            yield m
            if null is not None:
                unexplained[m] = self.deviance(fits.eta[0]) / (null or 1.0)
                if _has_ended(self.family, unexplained[: m + 1]):
                    return

    def collect(self, batch: Ints, solvers: list[Solver], places: Iterator[int]) -> Iterator[_Points]:
        """The fits at many places together, as scoring a small table takes less time than calling numpy."""
        n, folds = self.fold_of.size, batch[batch >= 0]
        held_out = np.flatnonzero(np.isin(self.fold_of, folds))
        cells, every = (self.fold_of[held_out] - batch[0]) * n + held_out, [solver.fits for solver in solvers]
        points = ([(fits.b[0].copy(), fits.eta[0].copy(), fits.eta.take(cells)) for fits in every] for _ in places)
        while some := list(islice(points, max(CELLS_AT_ONCE // (n * self.gammas.size), 1))):
            yield _Points(*(np.array([[fit[part] for fit in point] for point in some]) for part in range(3)))

    def _blends(self, eta: Floats) -> Floats:
        return eta[:, 1:] + self.gammas[:, None] * (eta[:, :1] - eta[:, 1:]) if self.relaxes else eta

    def score(self, folds: Ints, held_out: Floats, measure: str) -> Floats:
        """For each fold, the weighted sums of its held-out errors and of their squares, by lambda and gamma."""
        if not folds.size:
            return np.empty((0, 2, len(held_out), self.gammas.size))
        means, edges = inverse_link(self.family, self._blends(held_out)), self.starts[folds[0] + 1 : folds[-1] + 3]
        y, weights, edges = self.data.y[edges[0] : edges[-1]], self.weights[edges[0] : edges[-1]], edges - edges[0]
        if measure == "auc":
            own, flat = map(slice, edges, edges[1:]), means.reshape(-1, y.size)
            areas = np.array([[error(measure, self.family, y[k], mean[k], weights[k]) for mean in flat] for k in own])
            totals = areas * np.add.reduceat(weights, edges[:-1])[:, None]
            return np.stack([totals, totals * areas], axis=1).reshape(folds.size, 2, *means.shape[:2])
        errors = row_errors(measure, self.family, y, means)
        weighted = weights * errors
        sums = [np.add.reduceat(each, edges[:-1], axis=2) for each in (weighted, weighted * errors)]
        return np.array(sums).transpose(3, 0, 1, 2)

    def describe(self, eta: Floats) -> tuple[Floats, Floats, Flags, Flags]:
        """The full fit's `mse`, `deviance`, `separated` and `extreme`, by lambda and gamma."""
        y, blends = self.data.y, self._blends(eta)
        mse = np.einsum("...i,i", (y - inverse_link(self.family, blends)) ** 2, self.shares)
        separated = extreme = np.zeros(mse.shape, bool)
        if self.family == "binomial":
            margins = blends * (2 * y - 1)
            separated, extreme = margins.min(axis=2) > 0, margins.max(axis=2) > EXTREME_ETA
        elif self.family == "poisson":
            extreme = np.ptp(blends, axis=2) > EXTREME_ETA
        return mse, np.array([[*map(self.deviance, each)] for each in blends]), separated, extreme

    def deviance(self, eta: Floats) -> float:
        half = loss(self.data, self.shares, eta, np.empty(eta.size), np.empty(eta.size))[0] - self.saturated
        return max(2 * half, 0.0)

    def in_data_units(self, solutions: Floats) -> Floats:
        """Each solution as (intercept, slopes)."""
        slopes = solutions[:, :-1]
        return np.column_stack([solutions[:, -1] + self.shift[-1] - slopes @ self.shift[:-1], slopes])
