"""The path of a penalised likelihood for several training sets at once, one lambda at a time."""

import math
from collections.abc import Iterator
from itertools import compress

import numpy as np

from fitq_core.arrays import Flags, Floats, Ints
from fitq_core.solvers.glm_dual import CrowdedFit
from fitq_core.solvers.glm_loss import BINOMIAL, GAUSSIAN, Data
from fitq_core.solvers.glm_newton import evaluate, solve_each
from fitq_core.solvers.glm_ridge import Rotation
from fitq_core.solvers.glm_step import Fits, worst_misses, write_thresholds
from fitq_core.solvers.glm_together import Together, empty_models
from fitq_core.solvers.objective import SMALLEST_GRID_ALPHA, Options, Scaling
from fitq_core.solvers.screen import screen, unit_rows

MOST_ROUNDS = 60
LONGEST_STEP = 0.7
# The mean of a training set that has a single class, or no counts.
NEARLY_ZERO = 1e-9


def empty_fits(data: Data, weights: Floats, scalings: list[Scaling], options: Options, tolerances: Floats) -> Fits:
    """Each training set's model of the intercept alone, with its penalties in the data's units.

    `tolerances` are shares of the first one's largest gradient.
    """
    count, width = len(weights), len(data.z)
    l1, l2, lower, upper, scale, b, gradient = np.zeros((7, count, width))
    lower[:], upper[:], scale[:] = -np.inf, np.inf, 1.0
    if options.bounds.size:
        lower[:, :-1], upper[:, :-1] = options.bounds
    for fit, scaling in enumerate(scalings):
        own, spread = scaling.scale[:-1], scaling.scale[-1] or 1.0
        l1[fit, :-1] = scaling.l1 * own * spread
        l2[fit, :-1] = scaling.l2 * own**2 * (1.0 if data.family == GAUSSIAN else spread)
        constant = np.flatnonzero(own == 0)
        scale[fit, :-1] = own
        scale[fit, constant], lower[fit, constant], upper[fit, constant] = 1.0, 0.0, 0.0
        if not options.intercept:
            lower[fit, -1] = upper[fit, -1] = 0.0
        elif data.family == GAUSSIAN:
            b[fit, -1] = weights[fit] @ data.y
        else:
            events, others = weights[fit] @ data.y, weights[fit] @ (1 - data.y) if data.family == BINOMIAL else 1.0
            b[fit, -1] = math.log((events or NEARLY_ZERO) / (others or NEARLY_ZERO))
            if not (events and others):
                lower[fit] = upper[fit] = b[fit]
    fits = Fits(weights, l1, l2, lower, upper, scale, b, gradient, np.empty(weights.shape), 1.0, tolerances)
    residuals = np.empty(weights.shape)
    curvatures = [evaluate(data, fits, fit, residuals[fit]).curvature.sum() for fit in range(count)]
    np.matmul(residuals, data.z.T, out=gradient)
    # A mean near 1e6 is known to 1e-16 of its logarithm, not of itself.
    rounding = 1e-14 * math.sqrt(weights[0] @ data.y**2) * (1 if data.family == GAUSSIAN else 1 + abs(b[0, -1]))
    tolerance = tolerances * np.abs(gradient[0] * (lower[0] < upper[0]) / scale[0]).max() + (rounding or 1e-300)
    return fits._replace(unit=float(scalings[0].scale[-1] / math.sqrt(curvatures[0])) or 1.0, tolerance=tolerance)


class Solver:
    """Keeps its fits optimal as lambda falls. `worst` is the largest violation left, over its tolerance."""

    def __init__(self, data: Data, fits: Fits, together: Together | None) -> None:
        self.data, self.fits, self.together, self.worst = data, fits, together, 0.0
        self.models = together and empty_models(len(fits.b))
        self.everyone = np.arange(len(fits.b))
        self.units = unit_rows(data.z) if len(data.z) > 2 * data.y.size and fits.l1.any() else None
        self.crowded: dict[int, CrowdedFit] = {}
        self.rotation = Rotation(data, fits) if len(data.z) > data.y.size and not fits.l1.any() else None
        self.most_columns = 2 * data.y.size + 16 if fits.l2.any() else math.inf

    def solve(self, lam: float, pending: Ints, start: Floats, guess: Floats) -> None:
        """`start` guesses the solutions, and `guess` the gradient there."""
        data, fits = self.data, self.fits
        if self.together and self.models and pending.size:
            pending = self.together.solve(fits, self.models, pending, lam, start, guess)
        elif self.rotation:
            pending = self.rotation.solve(pending, lam)
        if not pending.size:
            return
        misses, least, stalls = np.zeros(0), np.full(len(start), np.inf), np.zeros(len(start), np.int64)
        for _ in range(MOST_ROUNDS):
            if not pending.size:
                return
            residuals = np.empty((pending.size, data.y.size))
            crowded = np.array([self._is_crowded(fit, lam) for fit in pending.tolist()])
            for fit, residual in compress(zip(pending.tolist(), residuals, strict=True), crowded):
                self.crowded[fit].solve(lam, start[fit], residual)
            solve_each(data, fits, pending, crowded, lam, start, guess, residuals)
            if self.units and lam:
                write_thresholds(fits, pending, lam)
                screen(data.z, self.units, residuals, pending, fits.gradient)
            else:
                fits.gradient[pending] = residuals @ data.z.T
            misses = worst_misses(fits, pending, lam)
            if misses.max() <= 1:
                return
            stalls[pending] = (stalls[pending] + 1) * (misses > 0.9 * least[pending])
            least[pending] = np.minimum(least[pending], misses)
            self.worst = max(self.worst, misses[stalls[pending] > 8].max(initial=0))
            pending, start, guess = pending[(misses > 1) & (stalls[pending] <= 8)], fits.b, fits.gradient
        self.worst = max(self.worst, misses.max())

    def _is_crowded(self, fit: int, lam: float) -> bool:
        b = self.fits.b[fit]
        if b.size <= self.most_columns or np.count_nonzero(b) <= self.most_columns:
            return False
        if lam == 0:
            # Without a penalty, any solution will do, and some have few columns.
            b[:-1] = 0
        elif fit not in self.crowded:
            self.crowded[fit] = CrowdedFit(self.data, self.fits, fit)
        return lam > 0

    def unpenalised(self) -> "Solver":
        """A solver of its own for `refit`."""
        zeros = np.zeros_like(self.fits.l1)
        copies = {name: getattr(self.fits, name).copy() for name in ("lower", "upper", "b", "gradient", "eta")}
        return Solver(self.data, self.fits._replace(l1=zeros, l2=zeros, **copies), self.together)

    def refit(self, penalised: Fits, chosen: Ints, allowed: Flags) -> None:
        """Solve the chosen fits without a penalty on the allowed columns, starting from the penalised ones."""
        fits = self.fits
        fits.lower[chosen] = np.where(allowed[chosen], penalised.lower[chosen], 0.0)
        fits.upper[chosen] = np.where(allowed[chosen], penalised.upper[chosen], 0.0)
        fits.b[chosen] = penalised.b[chosen]
        if self.models:
            self.models.ages[:] = 0
        self.solve(0.0, chosen, penalised.b, penalised.gradient)

    def begin(self, options: Options, scaling: Scaling) -> float:
        """Fit the unpenalised terms, and return the lambda at which the first fit's path begins."""
        fits, penalised = self.fits, options.factors > 0
        if not penalised.all():
            free = self.unpenalised()
            free.refit(fits, self.everyone, np.tile(np.append(~penalised, True), (len(fits.b), 1)))
            fits.b[:], fits.gradient[:], fits.eta[:] = free.fits.b, free.fits.gradient, free.fits.eta
        pulls = np.abs(fits.gradient[0, :-1]) * scaling.inverse[:-1]
        real = penalised & (pulls > 10 * fits.tolerance[0])
        largest = (pulls[real] / scaling.penalty[real]).max(initial=0) / (scaling.scale[-1] or 1.0)
        return float(largest / max(options.alpha, SMALLEST_GRID_ALPHA))

    def follow(self, lambdas: Floats, largest: float) -> Iterator[int]:
        """Yield each lambda's place once the fits are there."""
        fits, lam = self.fits, largest
        history = _History(fits, 3 if self.together else 2)
        for m, wanted in enumerate(lambdas.tolist()):
            while True:
                lam *= LONGEST_STEP
                if lam < wanted or lam <= 1e-6 * largest:
                    lam = wanted
                self.solve(lam, self.everyone, *history.extrapolate(lam))
                history.add(lam)
                if lam == wanted:
                    break
            yield m


class _History:
    """The fits' coefficients and gradients at the last few lambdas."""

    def __init__(self, fits: Fits, length: int) -> None:
        self.fits, self.logs = fits, [math.inf] * length
        self.points = np.zeros((length, 2, *fits.b.shape))

    def add(self, lam: float) -> None:
        if lam and math.log(lam) < min(self.logs):
            oldest = self.logs.index(max(self.logs))
            self.logs[oldest], self.points[oldest, 0] = math.log(lam), self.fits.b
            self.points[oldest, 1] = self.fits.gradient

    def extrapolate(self, lam: float) -> Floats:
        """Lagrange's polynomial in log lambda, through as many of the last points as are far enough apart."""
        used, at = [min(self.logs)], math.log(lam or 1)
        if not lam or used[0] == math.inf:
            return np.array([self.fits.b, self.fits.gradient])
        for log in sorted(self.logs)[1:]:
            if not (used[0] - at) / 2 <= log - used[-1] < math.inf:
                break
            used.append(log)
        shares = [
            math.prod((at - other) / (own - other) for other in used if other != own) if own in used else 0.0
            for own in self.logs
        ]
        return np.dot(shares, self.points.reshape(len(shares), -1)).reshape(self.points.shape[1:])  # type: ignore[no-any-return]
