"""Minus the log marginal likelihood, summed over independent blocks of rows, with its gradient and curvature.

The covariance is s C, for C = correlation + diag(ratio / weights). With a = inv(C) y, D_j the derivative of C
and u_j = D_j a, the gradient is (tr(inv(C) D_j) - a'u_j / s) / 2. The curvature is the average information
u_i' inv(C) u_j / (2 s), which costs no product of two matrices.
"""

import numpy as np
from scipy.linalg import blas, lapack

from fitq_core.arrays import Floats
from fitq_core.solvers.gp_covariance import log_determinant, solve
from fitq_core.solvers.gp_observations import JITTER, Observations, loss
from fitq_core.solvers.gp_space import RATIO, Space


class Likelihood:
    """Each block has one matrix, which holds in turn C, its factor and its inverse."""

    def __init__(self, space: Space, blocks: list[Observations]) -> None:
        self.space, self.blocks = space, blocks
        self.size = sum(block.size for block in blocks)
        # Without noise, a repeated row is no further observation.
        self.rows = self.size if space.given.noise_sd == 0 else sum(block.rows for block in blocks)
        self.matrices = [np.zeros((block.size, block.size), order="F") for block in blocks]
        self.variance = np.nan
        self._factored_at: Floats | None = None

    def holds_factors(self, theta: Floats) -> bool:
        return self._factored_at is not None and np.array_equal(theta, self._factored_at)

    def value(self, theta: Floats) -> float:
        values, self._factored_at = self.space.values(theta), None
        self._correlation, self._ratio = self.space.correlation(values), float(values[RATIO])
        self._solved, self._quadratic, determinant = [], 0.0, 0.0
        for block, matrix in zip(self.blocks, self.matrices, strict=True):
            z = self._correlation.embed(block.x)
            if not self._correlation.factor(z, np.maximum(self._ratio / block.weights, JITTER), matrix):
                return np.inf
            a, within = solve(matrix, block.y), block.within_points(self._ratio)
            self._solved.append((z, a))
            self._quadratic += float(block.y @ a) + within[0]
            determinant += log_determinant(matrix) + within[1]
        self.variance = self.space.variance(self._ratio, self._quadratic / self.rows)
        if not (
            self.variance > 0 and np.isfinite(found := loss(self.rows, self._quadratic, determinant, self.variance))
        ):
            return np.inf
        self._factored_at = theta
        return found

    def slopes(self, theta: Floats) -> tuple[Floats, Floats]:
        """The gradient and the curvature, at a point whose value is finite."""
        if not self.holds_factors(theta):
            self.value(theta)
        self._factored_at, space, s = None, self.space, self.variance
        traces, products, information = np.zeros(theta.size), np.zeros(theta.size), np.zeros((theta.size, theta.size))
        for block, matrix, (z, a) in zip(self.blocks, self.matrices, self._solved, strict=True):
            lapack.dpotri(matrix, lower=1, overwrite_c=1)
            own_traces, u = self._correlation.derivatives(block.x, z, matrix, a)
            noise = self._ratio / block.weights
            noise[noise < JITTER] = 0
            traces += space.mixing @ np.append(own_traces, matrix.diagonal() @ noise + block.repeats.sum())
            u = space.mixing @ np.vstack([u, noise * a])
            products += u @ a
            information += u @ blas.dsymm(1.0, matrix, u.T, lower=1)
            if space.fits_ratio:
                within = block.within_points(self._ratio)[0]
                products[RATIO] += within
                information[RATIO, RATIO] += within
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
        quadratic = sum(float(block.weights @ block.y**2 + block.scatter.sum()) for block in self.blocks)
        determinant = -sum(float(np.log(block.weights).sum()) for block in self.blocks)
        return loss(self.rows, quadratic, determinant, quadratic / self.rows) if quadratic else -np.inf
