"""The part of a Gaussian process that its inducing points leave unexplained, within blocks of neighbours.

With f(x) = inv(L) k(inducing, x), that part has the covariance r(x, x') = k(x, x') - f(x)'f(x'). A block's rows have
R = r + diag(diagonal), and add r(x, rows) @ weights to the mean at any x that lies in the block.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from fitq_core.arrays import Floats
from fitq_core.solvers.gp_covariance import Correlation, factorise, solve, whiten
from fitq_core.solvers.gp_partition import Partition

# Factors are kept while they take no more than this, and otherwise computed again.
KEPT_CELLS = 26_000_000
STORED = ("points", "diagonal", "weights", "normals", "cuts")


@dataclass(frozen=True)
class Blocks:
    correlation: Correlation
    inducing: Floats  # embedded
    inducing_factor: Floats  # L
    points: Floats  # block by block
    diagonal: Floats
    weights: Floats
    normals: Floats
    cuts: Floats
    _kept: dict[int, Floats] = field(default_factory=dict, init=False)

    def plain(self) -> dict[str, Floats]:
        return {name: getattr(self, name) for name in STORED}

    @property
    def partition(self) -> Partition:
        return Partition(self.normals, self.cuts)

    @cached_property
    def members(self) -> list[slice]:
        return [self.partition.members(block, self.weights.size) for block in range(self.cuts.size)]

    def _embedded(self, block: int) -> Floats:
        return self.correlation.embed(self.points[:, self.members[block]])

    def factor(self, block: int, features: Floats | None = None) -> Floats:
        """Of the block's R, whose diagonal is raised if it has none. `features` are its rows' f, if at hand."""
        members = self.members[block]
        if block in self._kept:
            return np.asarray(lapack.dtpttr(members.stop - members.start, self._kept[block], uplo="L")[0])
        z = self._embedded(block)
        if features is None:
            features = whiten(self.inducing_factor, self.correlation.between(z, self.inducing))
        found, self.diagonal[members] = factorise(self.correlation, z, self.diagonal[members], explained=features)
        if len(self._kept) * found.size / 2 < KEPT_CELLS:
            self._kept[block] = lapack.dtrttp(found, uplo="L")[0]
        return found

    def fit(self, rest: Floats) -> float:
        """Find the weights from what the inducing points leave of the response. Return rest' inv(R) rest."""
        for block, members in enumerate(self.members):
            self.weights[members] = solve(self.factor(block), rest[members])
        return float(rest @ self.weights)

    def mean(self, block: int, z: Floats) -> Floats:
        own, weights, times = self._embedded(block), self.weights[self.members[block]], self.correlation.times
        explained = solve(self.inducing_factor, times(self.inducing, own, weights))
        return times(z, own, weights) - times(z, self.inducing, explained)

    def condition(self, block: int, z: Floats, features: Floats) -> tuple[Floats, Floats]:
        """At points with these f: what the block adds to the mean, and rows whose products it takes from r.

        The block's rows also stand in for some of the inducing points' part, which is taken from `features`.
        """
        own, factor = self._embedded(block), self.factor(block)
        cross = self.correlation.between(own, self.inducing)
        left = self.correlation.between(z, own) - _solve_transposed(self.inducing_factor, features) @ cross.T
        mean = left @ self.weights[self.members[block]]
        left = whiten(factor, left)
        features -= whiten(self.inducing_factor, _solve_transposed(factor, left) @ cross)
        return mean, left


def _solve_transposed(factor: Floats, rows: Floats) -> Floats:
    return np.asarray(blas.dtrsm(1.0, factor, rows.T, lower=1, trans_a=1).T)
