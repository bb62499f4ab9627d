"""Newton steps with more free coefficients than rows, as ridge and the elastic net have on wide designs.

With S the root of the rows' curvature, a step is found through t = S Z'(new b - b), which has one entry for each
row. Given t, each coefficient is a soft threshold of its own, so t is found by Newton's method as in `dual`.
"""

import numpy as np
from scipy.linalg.blas import dsyrk
from scipy.linalg.lapack import dposv, dsysv
from scipy.optimize import brentq

from fitq_core.arrays import Floats
from fitq_core.solvers.dual_systems import KernelSystem
from fitq_core.solvers.glm_loss import Data
from fitq_core.solvers.glm_newton import evaluate, move_toward
from fitq_core.solvers.glm_step import Fits, worst_miss

MOST_STEPS = 50
# A coefficient with less ridge than this share of its curvature is also tied to its present value.
# The tie vanishes at the optimum.
LEAST_STIFFNESS = 1e-8


class CrowdedFit:
    def __init__(self, data: Data, fits: Fits, fit: int) -> None:
        self.data, self.fits, self.fit = data, fits, fit
        l2 = fits.l2[fit]
        self.system = KernelSystem(data.z, np.divide(1, l2, out=np.zeros(l2.size), where=l2 > 0))

    def solve(self, lam: float, start: Floats, residual: Floats) -> None:
        data, fits, fit = self.data, self.fits, self.fit
        point, everything = evaluate(data, fits, fit, residual), np.arange(len(data.z))
        target = np.clip(start * (start * fits.b[fit] > 0), fits.lower[fit], fits.upper[fit])
        for _ in range(MOST_STEPS):
            moved = move_toward(data, fits, fit, lam, everything, target, point)
            np.matmul(data.z, residual, out=fits.gradient[fit])
            if not moved or worst_miss(fits, fit, lam) <= fits.tolerance[fit] / 2:
                return
            target = self._step(lam, point.curvature)

    def _step(self, lam: float, curvature: Floats) -> Floats:
        z, fits, fit = self.data.z, self.fits, self.fit
        b, lower, upper, l1, l2 = fits.b[fit], fits.lower[fit], fits.upper[fit], lam * fits.l1[fit], lam * fits.l2[fit]
        stiffness = np.maximum(l2, LEAST_STIFFNESS * curvature.sum() * fits.scale[fit] ** 2 + 1e-200)
        tied, roots = stiffness > l2, np.sqrt(curvature)

        def coefficients(scores: Floats) -> Floats:
            new: Floats = np.clip((scores - np.clip(scores, -l1, l1)) / stiffness, lower, upper)
            return new

        def pattern(new: Floats) -> Floats:
            """0 at zero, 1 or -1 where free to move, and 2 or -2 at a bound."""
            return np.where((new == lower) | (new == upper), 2 * np.sign(new), np.where(smooth, 1, np.sign(new)))

        def slope(share: float) -> float:
            return float(step @ (t + share * step) - change @ (coefficients(scores - share * change) - b))

        t, scores, smooth = np.zeros(roots.size), fits.gradient[fit] + (stiffness - l2) * b, l1 == 0
        new = coefficients(scores)
        for _ in range(MOST_STEPS):
            signs = pattern(new)
            free = np.abs(signs) == 1
            matrix = self.system.kernel_of(free & ~tied) / lam
            if (loose := free & tied).any():
                matrix = dsyrk(1.0, (z[loose] / np.sqrt(stiffness[loose, None])).T, 1.0, matrix, lower=1)
            matrix *= roots
            matrix *= roots[:, None]
            np.einsum("ii->i", matrix)[:] += 1
            mismatch = roots * ((new - b) @ z) - t
            _, step, indefinite = dposv(matrix, mismatch, lower=1)
            if indefinite:  # by rounding, beside a tied coefficient
                step = dsysv(matrix, mismatch, lwork=64 * t.size, lower=1)[2]
            change = z @ (roots * step)
            if np.array_equal(pattern(new := coefficients(scores - change)), signs):
                break
            share = brentq(slope, 0, 1, xtol=1e-300, rtol=1e-6, disp=False) if slope(1) > 0 > slope(0) else 1.0
            t, scores = t + share * step, scores - share * change
            new = coefficients(scores)
        return new
