"""A shortcut for ridge on a wide design, whose slopes lie in the span of its n rows.

The penalty does not change when the terms, scaled to equal penalties, are rotated. So n rotated terms, the root of
their n x n kernel, give the same fit. The slopes that come back are checked on the design itself.
"""

import numpy as np

from fitq_core.arrays import Floats, Ints
from fitq_core.solvers.dual_systems import KernelSystem
from fitq_core.solvers.glm_loss import Data, loss
from fitq_core.solvers.glm_newton import evaluate
from fitq_core.solvers.glm_step import Fits, worst_misses
from fitq_core.solvers.glm_together import Together, empty_models
from fitq_core.solvers.objective import ROUNDING

_ONLY = np.zeros(1, np.int64)


class _RotatedFit:
    """The rotated terms come first, and then the `others`, which have no penalty."""

    def __init__(self, data: Data, fits: Fits, fit: int, softness: Floats) -> None:
        self.others = np.flatnonzero((softness == 0) & ((fits.lower[fit] != 0) | (fits.upper[fit] != 0)))
        values, vectors = np.linalg.eigh(KernelSystem(data.z, softness).kernel_of(softness > 0))
        kept = values > ROUNDING * values[-1]
        self.back = vectors[:, kept] / np.sqrt(values[kept])
        rotated = data._replace(z=np.vstack([(self.back * values[kept]).T, data.z[self.others]]).copy())

        def row(of_rotated: float, given: Floats) -> Floats:
            return np.append(np.full(kept.sum(), of_rotated), given[fit, self.others])[None]

        scale = (fits.scale[fit] * np.sqrt(softness))[softness > 0].min()
        self.fits = Fits(
            fits.weights[[fit]], row(0, fits.l1), row(1, fits.l2), row(-np.inf, fits.lower), row(np.inf, fits.upper),
            row(scale, fits.scale), row(0, fits.b), row(0, fits.gradient), fits.eta[[fit]], fits.unit,
            fits.tolerance[[fit]] / 2,
        )  # fmt: skip
        self.fits.gradient[0] = rotated.z @ evaluate(rotated, self.fits, 0, np.empty(data.y.size)).residual
        self.together, self.models = Together(rotated, self.fits, None, np.zeros(1, bool)), empty_models(1)

    def solve(self, lam: float) -> Floats:
        """The weights on the rows that make up the slopes."""
        fits = self.fits
        self.together.solve(fits, self.models, _ONLY, lam, fits.b.copy(), fits.gradient.copy())
        return self.back @ fits.b[0, : self.back.shape[1]]  # type: ignore[no-any-return]


class Rotation:
    def __init__(self, data: Data, fits: Fits) -> None:
        self.data, self.fits, n = data, fits, data.y.size
        penalised, bounded = fits.l2 > 0, np.isfinite(fits.lower) | np.isfinite(fits.upper)
        self.softness = np.divide(1, fits.l2, out=np.zeros_like(fits.l2), where=penalised)
        suited = (penalised.sum(axis=1) > n) & ((~penalised & ~bounded).sum(axis=1) < n)
        suited &= ~(penalised & bounded).any(axis=1)
        self.rotated = {
            fit: _RotatedFit(data, fits, fit, self.softness[fit]) for fit in np.flatnonzero(suited).tolist()
        }

    def solve(self, chosen: Ints, lam: float) -> Ints:
        """Return the fits that are left unsolved. One that fails, as with penalties far apart, is not tried again."""
        data, fits, tried = self.data, self.fits, np.array([fit for fit in chosen if fit in self.rotated], np.int64)
        if not (lam and tried.size):
            return chosen
        trial = fits._replace(b=fits.b.copy(), gradient=fits.gradient.copy())
        trial.b[tried] = np.array([self.rotated[fit].solve(lam) for fit in tried]) @ data.z.T * self.softness[tried]
        for fit in tried:
            own = self.rotated[fit]
            trial.b[fit, own.others] = own.fits.b[0, own.back.shape[1] :]
        eta, residuals = trial.b[tried] @ data.z, np.empty((tried.size, data.y.size))
        for k, fit in enumerate(tried):
            loss(data, fits.weights[fit], eta[k], residuals[k], np.empty(data.y.size))
        trial.gradient[tried] = residuals @ data.z.T
        passed = worst_misses(trial, tried, lam) <= 1
        solved = tried[passed]
        fits.b[solved], fits.gradient[solved], fits.eta[solved] = trial.b[solved], trial.gradient[solved], eta[passed]
        self.rotated = {fit: own for fit, own in self.rotated.items() if fit not in tried[~passed]}
        return np.setdiff1d(chosen, solved, assume_unique=True)
