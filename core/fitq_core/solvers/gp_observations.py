"""The rows of a Gaussian process, with equal inputs merged: that changes no answer, and shrinks the matrix."""

from dataclasses import dataclass
from math import log
from typing import Self

import numpy as np

from fitq_core.arrays import Floats, Ints

# The least noise variance, as a share of the signal's, that keeps a correlation matrix safe to factorise.
JITTER = 1e-10


@dataclass(frozen=True)
class Observations:
    """Distinct points, each with the weighted mean of its responses and the sum of its weights."""

    x: Floats
    y: Floats
    weights: Floats
    repeats: Floats  # its rows beyond the first
    scatter: Floats  # their weighted squares about the mean

    @classmethod
    def merged(cls, x: Floats, y: Floats, weights: Floats) -> tuple[Self, Ints]:
        """Also gives each row's point. The points are sorted, so that the order of the rows changes nothing."""
        order = np.argsort(x[0])
        if len(x) > 1 and not np.diff(x[0, order]).all():
            order = np.lexsort(x[::-1])
        is_new = np.zeros(y.size, bool)
        for term in x:
            is_new[1:] |= np.diff(term[order]) != 0
        point = np.empty(y.size, np.int64)
        point[order] = np.cumsum(is_new)
        is_new[0] = True
        firsts, totals = order[is_new], np.bincount(point, weights).astype(float)
        means = y[firsts] + np.bincount(point, weights * (y - y[firsts][point])) / totals
        scatter = np.bincount(point, weights * (y - means[point]) ** 2).astype(float)
        return cls(x.take(firsts, axis=1), means, totals, np.bincount(point).astype(float) - 1, scatter), point

    @property
    def size(self) -> int:
        return self.y.size

    @property
    def rows(self) -> float:
        return self.size + float(self.repeats.sum())

    def take(self, some: Ints) -> "Observations":
        return Observations(
            self.x.take(some, axis=1), self.y[some], self.weights[some], self.repeats[some], self.scatter[some]
        )


def within_points(scatter: float, repeats: float, ratio: float) -> tuple[float, float]:
    """What merged rows add to y' inv(C) y and to log|C|, at this ratio of noise to signal variance."""
    return (scatter / ratio, repeats * log(ratio)) if ratio else (0.0, 0.0)


def loss(rows: float, quadratic: float, log_determinant: float, variance: float) -> float:
    """Minus the log density of y under the covariance variance * C."""
    return 0.5 * float(quadratic / variance + rows * log(2 * np.pi * variance) + log_determinant)
