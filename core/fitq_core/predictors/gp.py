"""A Gaussian process, as its points and their weights. The factor that standard errors need is rebuilt on demand."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import blas, lapack

from fitq_core.arrays import Floats, Ints, row_blocks
from fitq_core.predictors.base import Process
from fitq_core.solvers.gp_blocks import Blocks
from fitq_core.solvers.gp_covariance import Correlation, factorise, squares, whiten
from fitq_core.solvers.gp_posterior import Posterior

# One value of a kernel takes about as long as this many operations in a product of matrices, and more for each term.
KERNEL_WORK, SLOW_KERNEL_WORK, TERM_WORK = 100, 400, 10
# Blocks are factorised by products of matrices, at about this many times the pace that limits on work assume.
BLOCK_PACE = 4
CELLS_AT_ONCE = 2**22


class _Part(NamedTuple):
    """The covariance of some new points is k, less the products of the rows of each `explained`.

    The products of the rows of `uncertain` are added to it, also between one part and another.
    """

    places: Ints
    mean: Floats
    explained: list[Floats]
    uncertain: Floats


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
    blocks: dict[str, Floats] | None = None  # from `Blocks.plain`

    def with_factors(self, posterior: Posterior) -> Self:
        """Spare it the work that the fit has done. These are no fields, and so are never stored."""
        vars(self).update(_factor=posterior.factor, _precision=posterior.precision, _blocks=posterior.blocks)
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

    @cached_property
    def _blocks(self) -> Blocks | None:
        return None if self.blocks is None else Blocks(self._correlation, self._z, self._factor, **self.blocks)

    def prior(self) -> Self:
        none = np.empty(0)
        return replace(self, points=self.points[:, :0], diagonal=none, weights=none, packed_precision=None, blocks=None)

    def mean(self, x: Floats) -> Floats:
        z = self._correlation.embed(x)
        mean = self.level + self._correlation.times(z, self._z, self.weights)
        if self._blocks is not None:
            for block, places in self._blocks.partition.groups(z):
                mean[places] += self._blocks.mean(block, z[:, places])
        return mean

    def _parts(self, z: Floats, cells: int) -> Iterator[_Part]:
        """Points of one block, in parts whose features take at most so many cells."""
        groups = [(0, np.arange(z.shape[1]))] if self._blocks is None else self._blocks.partition.groups(z)
        for block, all_places in groups:
            for some in row_blocks(all_places.size, max(self.weights.size, 500), cells):
                yield self._part(block, z, all_places[some])

    def _part(self, block: int, z: Floats, places: Ints) -> _Part:
        cross = self._correlation.between(z[:, places], self._z)
        mean, nothing = self.level + cross @ self.weights, cross[:, :0]
        explained = [whiten(self._factor, cross)] if self.weights.size else []
        if self._precision is None:
            return _Part(places, mean, explained, nothing)
        features = explained[0].copy()
        if self._blocks is not None:
            local_mean, local = self._blocks.condition(block, z[:, places], features)
            mean, explained = mean + local_mean, [*explained, local]
        return _Part(places, mean, explained, whiten(self._precision, features))

    def mean_and_variances(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        """As shares of the signal's: the variance beyond what inducing points represent, and the variance within it."""
        mean, beyond, within = np.empty((3, x.shape[1]))
        for part in self._parts(self._correlation.embed(x), CELLS_AT_ONCE):
            mean[part.places], within[part.places] = part.mean, squares(part.uncertain)
            beyond[part.places] = 1 - sum(map(squares, part.explained))
        # At a noise-free observation, rounding may leave the variance just below 0.
        return mean, np.maximum(beyond, 0), within

    def mean_and_std_error(self, x: Floats) -> tuple[Floats, Floats]:
        mean, beyond, within = self.mean_and_variances(x)
        return mean, self.signal_sd * np.sqrt(beyond + within)

    def _covariance(self, z: Floats) -> Floats:
        covariance = np.zeros((z.shape[1], z.shape[1]), order="F")
        uncertain = np.empty((z.shape[1], 0 if self._precision is None else self.weights.size))
        for part in self._parts(z, sys.maxsize):
            own = self._correlation.between(z[:, part.places], z[:, part.places]).T
            for rows in part.explained:
                blas.dsyrk(-1.0, rows.T, beta=1.0, c=own, trans=1, lower=1, overwrite_c=1)
            covariance[np.ix_(part.places, part.places)], uncertain[part.places] = own, part.uncertain
        if uncertain.size:
            blas.dsyrk(1.0, uncertain.T, beta=1.0, c=covariance, trans=1, lower=1, overwrite_c=1)
        return covariance

    def covariance_root(self, x: Floats) -> Floats:
        covariance = self._covariance(self._correlation.embed(x))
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
        work = factorising + rows * (each + size * (each + size * (1 if self.packed_precision is None else 2)))
        if self.blocks is not None:
            count = self.blocks["cuts"].size
            own = self.blocks["weights"].size / count
            work += min(rows, count) * own * ((size + own) * (2 * each + size) + own**2 / 3) / BLOCK_PACE
            work += rows * (own * each + 2 * (size + own) ** 2)
        return work

    def root_work(self, rows: int) -> float:
        stages = 1 if self.packed_precision is None else 2
        return self.work(rows) - self.work(0) + rows**2 * (self._kernel_work() + stages * self.weights.size + rows / 3)
