"""A local regression, which keeps its data and fits afresh at each new point."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitq_core.arrays import Floats, Ints
from fitq_core.predictors.base import Predictor
from fitq_core.solvers.local_regression import Smoother, Window


@dataclass(frozen=True)
class LocalPolynomial(Predictor):
    """`points` has the distinct x with their sums of w and w (y - level), for weights of mean 1."""

    form = "local"
    why_null = "empty_window", 'their window holds no row; raise "span" or "bandwidth"'

    points: Floats
    counts: Ints
    level: float
    kernel: str
    degree: int
    neighbours: int | None
    bandwidth: float | None

    @cached_property
    def _smoother(self) -> Smoother:
        return Smoother(self.points, self.counts, self.kernel, self.degree)

    def _fit(self, x: Floats, with_variance: bool) -> tuple[Floats, Floats]:
        z, places = np.unique(x[0], return_inverse=True)
        found = self._smoother.at(z, Window(self.neighbours, self.bandwidth), with_variance)
        return self.level + found.mean[places], found.variance[places]

    def mean(self, x: Floats) -> Floats:
        return self._fit(x, with_variance=False)[0]

    def mean_and_std_error(self, x: Floats) -> tuple[Floats, Floats | None]:
        mean, variance = self._fit(x, with_variance=True)
        return mean, np.sqrt(variance * (np.nan if self.noise is None else self.noise))

    def work(self, rows: int) -> float:
        return 300 * self.counts.size + 10 * int(self.counts.sum()) + 3000 * rows
