"""Minus the log marginal likelihood, with its gradient and curvature.

The covariance is s C, for C = correlation + diag(ratio / weights). With a = inv(C) y, D_j the derivative of C
and u_j = D_j a, the gradient is (tr(inv(C) D_j) - a'u_j / s) / 2. The curvature is the average information
u_i' inv(C) u_j / (2 s), which costs no product of two matrices.
"""

import numpy as np
from scipy.linalg import blas, lapack

from fitq_core.arrays import Floats
from fitq_core.solvers.gp_covariance import log_determinant, solve
from fitq_core.solvers.gp_observations import JITTER, Observations, loss
from fitq_core.solvers.gp_reduced import Reduced, features
from fitq_core.solvers.gp_space import RATIO, Space

# Up to this size the full factor is cheap enough.
ALWAYS_DENSE = 500


class Likelihood:
    """Its one matrix holds in turn C, its factor and its inverse."""

    def __init__(self, space: Space, data: Observations) -> None:
        self.space, self.data = space, data
        # Without noise, a repeated row is no further observation.
        self.rows = data.size if space.given.noise_sd == 0 else data.rows
        self.matrix = np.zeros((data.size, data.size), order="F")
        self._solved_at: Floats | None = None
        self._reduced: Reduced | None = None
        self._pivots: list[int] = []
        self._may_reduce = data.size > ALWAYS_DENSE

    def _is_at(self, theta: Floats) -> bool:
        return self._solved_at is not None and np.array_equal(theta, self._solved_at)

    def holds_factor(self, theta: Floats) -> bool:
        return self._is_at(theta) and self._reduced is None

    def _solve(self) -> tuple[Floats, float] | None:
        """inv(C) y and log|C|."""
        noise = np.maximum(self._ratio / self.data.weights, JITTER)
        if self._may_reduce and (found := features(self._correlation, self._z, noise, self._pivots)) is not None:
            self._reduced = Reduced(found, noise)
            return self._reduced.solve(self.data.y), self._reduced.log_determinant
        self._reduced, self._may_reduce = None, False
        if not self._correlation.factor(self._z, noise, self.matrix):
            return None
        return solve(self.matrix, self.data.y), log_determinant(self.matrix)

    def value(self, theta: Floats) -> float:
        data, values, self._solved_at = self.data, self.space.values(theta), None
        self._correlation, self._ratio = self.space.correlation(values), float(values[RATIO])
        self._z = self._correlation.embed(data.x)
        if (solved := self._solve()) is None:
            return np.inf
        self._a, (self._within, determinant) = solved[0], data.within_points(self._ratio)
        self._quadratic = float(data.y @ self._a) + self._within
        self._variance = self.space.variance(self._ratio, self._quadratic / self.rows)
        if not self._variance > 0:
            return np.inf
        found = loss(self.rows, self._quadratic, determinant + solved[1], self._variance)
        self._solved_at = theta
        return found if np.isfinite(found) else np.inf

    def slopes(self, theta: Floats) -> tuple[Floats, Floats]:
        """The gradient and the curvature, at a point whose value is finite."""
        if not self._is_at(theta):
            self.value(theta)
        self._solved_at, space, data, a, s = None, self.space, self.data, self._a, self._variance
        inverse = self.matrix
        if self._reduced is None:
            lapack.dpotri(inverse, lower=1, overwrite_c=1)
        else:
            self._reduced.invert_into(inverse)
        traces, u = self._correlation.derivatives(data.x, self._z, inverse, a)
        noise = self._ratio / data.weights
        noise[noise < JITTER] = 0
        traces = space.mixing @ np.append(traces, inverse.diagonal() @ noise + data.repeats.sum())
        u = space.mixing @ np.vstack([u, noise * a])
        products, information = u @ a, u @ blas.dsymm(1.0, inverse, u.T, lower=1)
        if space.fits_ratio:
            products[RATIO] += self._within
            information[RATIO, RATIO] += self._within
        if space.is_profiled:
            information -= np.outer(products, products / self._quadratic)
        elif space.is_tied:
            # s falls as the ratio rises, so that the ratio's derivative of s C is s (D - C).
            information[RATIO] -= products
            information[:, RATIO] -= products
            information[RATIO, RATIO] += self._quadratic
            traces[RATIO] -= self.rows
            products[RATIO] -= self._quadratic
        return (traces - products / s) / 2, information / (2 * s)

    def of_pure_noise(self) -> float:
        """The value, had the rows no signal at all."""
        data = self.data
        quadratic, determinant = float(data.weights @ data.y**2 + data.scatter.sum()), -np.log(data.weights).sum()
        return loss(self.rows, quadratic, determinant, quadratic / self.rows) if quadratic else -np.inf
