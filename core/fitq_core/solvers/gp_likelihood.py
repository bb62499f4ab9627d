"""Minus the log marginal likelihood, with its gradient and curvature.

The covariance is s C, for C = correlation + diag(ratio / weights). With a = inv(C) y, D_j the derivative of C
and u_j = D_j a, the gradient is (tr(inv(C) D_j) - a'u_j / s) / 2. The curvature is the average information
u_i' inv(C) u_j / (2 s), which costs no product of two matrices.
"""

from collections.abc import Sequence
from math import isfinite

import numpy as np
from scipy.linalg import blas, lapack

from fitq_core.arrays import Floats
from fitq_core.solvers.gp_covariance import Correlation, log_determinant, solve
from fitq_core.solvers.gp_observations import JITTER, Observations, loss, within_points
from fitq_core.solvers.gp_reduced import Reduced, features
from fitq_core.solvers.gp_space import RATIO, Space

# Up to this size the full factor is cheap enough.
ALWAYS_DENSE = 500


class _Sample:
    """Points whose covariances all count. Its one matrix holds in turn C, its factor and its inverse."""

    def __init__(self, data: Observations, count: int) -> None:
        self.data, self.count, self.matrix = data, count, np.zeros((data.size, data.size), order="F")
        self.reduced: Reduced | None = None
        self._shares, self._repeats = 1 / data.weights, float(data.repeats.sum())
        self._pivots: list[int] = []
        self._may_reduce = data.size > ALWAYS_DENSE

    def solve(self, correlation: Correlation, ratio: float) -> tuple[float, float]:
        """y' inv(C) y and log|C|; NaN if C has no factor."""
        y, noise = self.data.y, np.maximum(ratio * self._shares, JITTER)
        self._noise = noise
        self._z = correlation.embed(self.data.x)
        if self._may_reduce and (found := features(correlation, self._z, noise, self._pivots)) is not None:
            self.reduced = Reduced(found, noise)
            self._a = self.reduced.solve(y)
            return float(y @ self._a), self.reduced.log_determinant
        self.reduced, self._may_reduce = None, False
        if not correlation.factor(self._z, noise, self.matrix):
            return np.nan, np.nan
        self._a = solve(self.matrix, y)
        return float(y @ self._a), log_determinant(self.matrix)

    def sums(self, correlation: Correlation, space: Space) -> tuple[Floats, Floats, Floats]:
        """After `solve`: tr(inv(C) D_j), a'u_j and u_i' inv(C) u_j, times `count`."""
        data, a, inverse = self.data, self._a, self.matrix
        if self.reduced is None:
            lapack.dpotri(inverse, lower=1, overwrite_c=1)
        else:
            self.reduced.invert_into(inverse)
        traces, u = np.zeros(space.free.size), np.zeros((space.free.size, a.size))
        correlation.add_derivatives(data.x, self._z, inverse, a, space.slots, traces, u)
        if space.fits_ratio:
            noise = self._noise * (self._noise > JITTER)
            traces[RATIO], u[RATIO] = inverse.diagonal() @ noise + self._repeats, noise * a
        return self.count * traces, self.count * (u @ a), u @ blas.dsymm(self.count, inverse, u.T, lower=1)


class Likelihood:
    """Of `data`, times that of each of the `blocks` given the `anchor` rows, as if those were independent."""

    def __init__(
        self, space: Space, data: Observations, blocks: Sequence[Observations] = (), anchor: Observations | None = None
    ) -> None:
        """Each block holds the anchor's rows too."""
        self.space, self.data = space, data
        self._samples = [_Sample(each, 1) for each in (data, *blocks)]
        self._samples += [] if anchor is None else [_Sample(anchor, -len(blocks))]
        # Without noise, a repeated row is no further observation.
        has_noise = space.given.noise_sd != 0
        self.rows = sum(each.count * (each.data.rows if has_noise else each.data.size) for each in self._samples)
        self.points = sum(each.count * each.data.size for each in self._samples)
        self._scatter = sum(each.count * float(each.data.scatter.sum()) for each in self._samples)
        self._repeats = sum(each.count * float(each.data.repeats.sum()) for each in self._samples)
        self._solved_at: Floats | None = None

    def _is_at(self, theta: Floats) -> bool:
        return self._solved_at is not None and theta.tobytes() == self._solved_at.tobytes()

    @property
    def matrix(self) -> Floats:
        return self._samples[0].matrix

    def holds_factor(self, theta: Floats) -> bool:
        return self._is_at(theta) and self._samples[0].reduced is None

    def value(self, theta: Floats) -> float:
        values, self._solved_at = self.space.values(theta), None
        self._correlation, self._ratio = self.space.correlation(values), float(values[RATIO])
        self._within, determinant = within_points(self._scatter, self._repeats, self._ratio)
        self._quadratic = self._within
        for sample in self._samples:
            own_quadratic, own_determinant = sample.solve(self._correlation, self._ratio)
            self._quadratic += sample.count * own_quadratic
            determinant += sample.count * own_determinant
        self._variance = self.space.variance(self._ratio, self._quadratic / self.rows)
        if not self._variance > 0:
            return np.inf
        found = loss(self.rows, self._quadratic, determinant, self._variance)
        if not isfinite(found):
            return np.inf
        self._solved_at = theta
        return found

    def slopes(self, theta: Floats) -> tuple[Floats, Floats]:
        """The gradient and the curvature, at a point whose value is finite."""
        if not self._is_at(theta):
            self.value(theta)
        self._solved_at, space, s = None, self.space, self._variance
        sums = [sample.sums(self._correlation, space) for sample in self._samples]
        traces, products, information = (sum(rest, first) for first, *rest in zip(*sums, strict=True))
        if space.fits_ratio:
            products[RATIO] += self._within
            information[RATIO, RATIO] += self._within
        if space.is_profiled:
            information -= products[:, None] * (products / self._quadratic)
        elif space.is_tied:
            # s falls as the ratio rises, so that the ratio's derivative of s C is s (D - C).
            information[RATIO] -= products
            information[:, RATIO] -= products
            information[RATIO, RATIO] += self._quadratic
            traces[RATIO] -= self.rows
            products[RATIO] -= self._quadratic
        return (traces - products / s) / 2, information / (2 * s)

    def of_pure_noise(self) -> float:
        """The value, had the rows no signal at all. It takes no blocks into account."""
        data = self.data
        quadratic, determinant = float(data.weights @ data.y**2 + data.scatter.sum()), -np.log(data.weights).sum()
        return loss(self.rows, quadratic, determinant, quadratic / self.rows) if quadratic else -np.inf
