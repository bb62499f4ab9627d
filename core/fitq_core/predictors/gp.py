"""A Gaussian process, as its points and their weights. The factor that standard errors need is rebuilt on demand."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import blas, lapack

from fitq_core.arrays import Floats
from fitq_core.predictors.base import Process
from fitq_core.solvers.gp_covariance import Correlation, blocks, whiten
from fitq_core.solvers.gp_posterior import factorise

# One value of a kernel takes about as long as this many operations in a product of matrices, and more for each term.
KERNEL_WORK, SLOW_KERNEL_WORK, TERM_WORK = 100, 400, 10


@dataclass(frozen=True)
class Gp(Process):
    """mean = level + k(x, points) @ weights. `solvers.gp_posterior.Posterior` has the variance."""

    form = "gp"

    kernel: str
    origin: Floats
    lengths: Floats
    shape: float
    period: float
    level: float
    signal_sd: float
    points: Floats
    diagonal: Floats
    weights: Floats
    packed_precision: Floats | None  # a lower triangle, column by column; None in an exact fit

    def with_factors(self, factor: Floats, precision: Floats | None) -> Self:
        """Spare it the work that the fit has done. These are no fields, and so are never stored."""
        vars(self).update(_factor=factor, _precision=precision)
        return self

    @cached_property
    def _correlation(self) -> Correlation:
        return Correlation(self.kernel, self.origin, self.lengths, self.shape, self.period)

    @cached_property
    def _z(self) -> Floats:
        return self._correlation.embed(self.points)

    @cached_property
    def _factor(self) -> Floats:
        return factorise(self._correlation, self._z, self.diagonal)[0]

    @cached_property
    def _precision(self) -> Floats | None:
        packed = self.packed_precision
        return None if packed is None else lapack.dtpttr(self.weights.size, packed, uplo="L")[0]

    def prior(self) -> Self:
        none = np.empty(0)
        return replace(self, points=self.points[:, :0], diagonal=none, weights=none, packed_precision=None)

    def mean(self, x: Floats) -> Floats:
        return self.level + self._correlation.times(self._correlation.embed(x), self._z, self.weights)

    def mean_and_std_error(self, x: Floats) -> tuple[Floats, Floats]:
        z = self._correlation.embed(x)
        mean, variance = np.full(z.shape[1], self.level), np.ones(z.shape[1])
        for some in blocks(mean.size, self.weights.size, 2**22) if self.weights.size else ():
            features = self._correlation.between(z[:, some], self._z)
            mean[some] += features @ self.weights
            for factor, sign in self._stages():
                features = whiten(factor, features)
                variance[some] += sign * np.einsum("ij,ij->i", features, features)
        # At a noise-free observation, rounding may leave the variance just below 0.
        return mean, self.signal_sd * np.sqrt(np.maximum(variance, 0))

    def _stages(self) -> list[tuple[Floats, float]]:
        return [(self._factor, -1.0)] + ([] if self._precision is None else [(self._precision, 1.0)])

    def covariance_root(self, x: Floats) -> Floats:
        z = self._correlation.embed(x)
        covariance = self._correlation.between(z, z).T
        if self.weights.size:
            features = self._correlation.between(z, self._z)
            for factor, sign in self._stages():
                features = whiten(factor, features)
                blas.dsyrk(sign, features.T, beta=1.0, c=covariance, trans=1, lower=1, overwrite_c=1)
            del features
        # Close points make it singular. With jitter the root is unique, so a seed gives the same draws on any CPU.
        variances = np.maximum(covariance.diagonal(), 0)
        for jitter in max(1e-10 * variances.max(), 1e-14) * 10.0 ** np.arange(15):
            np.fill_diagonal(covariance, variances + jitter)
            root, failure = lapack.dpotrf(covariance, lower=1)
            if not failure:
                break
        root *= self.signal_sd
        return np.asarray(root)

    def _kernel_work(self) -> float:
        return (SLOW_KERNEL_WORK if self.kernel == "rational_quadratic" else KERNEL_WORK) + TERM_WORK * self.origin.size

    def work(self, rows: int) -> float:
        size, each = self.weights.size, self._kernel_work()
        factorising = 0 if "_factor" in vars(self) else size**3 / 3 + size**2 * each
        return factorising + rows * (each + size * (each + size * (1 if self.packed_precision is None else 2)))

    def root_work(self, rows: int) -> float:
        stages = 1 if self.packed_precision is None else 2
        return self.work(rows) - self.work(0) + rows**2 * (self._kernel_work() + stages * self.weights.size + rows / 3)
