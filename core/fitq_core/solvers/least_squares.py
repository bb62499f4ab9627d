"""Weighted least squares: from cross-products where they are accurate enough, and else by reflections.

Fits are vectors u = (slopes, -1, intercept) in the shifted units of `moments`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack, solve_triangular

from fitq_core.arrays import Floats, Ints
from fitq_core.solvers.householder import drop_dependent, root_of
from fitq_core.solvers.moments import BLOCK_CELLS, Rows, gather, typical_values
from fitq_core.solvers.normal_equations import group_moments, solve_whole

MOST_FOLD_MOMENTS, MOMENT_CELLS = 50, 2**23
# A column is dependent below this share of its shifted length (NIST's Filip has a real term at 5e-8),
DEPENDENT = 1e-11
# or if what it adds is no more than the rounding of its cells.
ROUNDING = 2e-15


@dataclass(frozen=True)
class Solution:
    fit: Floats
    order: Ints  # the columns of Z in use: the ones first, if at all, then terms
    root: Floats  # R'R = Z'WZ on them
    rss: float
    tss: float

    @cached_property
    def kept(self) -> Ints:
        """The terms in use."""
        return self.order[self.order < self.fit.size - 2]

    @cached_property
    def whitening(self) -> Floats:
        """The inverse of R', to be applied to (1, kept terms) even without an intercept."""
        inverse = np.zeros((self.order.size, self.kept.size + 1))
        if self.order.size:
            inverse[:, -self.order.size :] = lapack.dtrtri(self.root.T, lower=1)[0]
        return inverse


def origin(rows: Rows, intercept: bool) -> tuple[Floats, Ints]:
    """The shift, and the columns of Z to regress on."""
    p = rows.places.size
    return typical_values(rows) if intercept else np.zeros(p + 1), np.arange(-int(intercept), p) % (p + 2)


def moments_suit_folds(rows: Rows, folds: int) -> bool:
    n, p = rows.y.size, rows.places.size
    return folds <= MOST_FOLD_MOMENTS and (folds + 1) * (p + 2) ** 2 <= max(MOMENT_CELLS, n * p)


class LeastSquares:
    """Folds are numbered from 0, or -1 for none. If there are few, the pass over the rows keeps each one's moments."""

    def __init__(self, rows: Rows, intercept: bool, assignments: Ints, folds: int) -> None:
        self.rows, n = rows, rows.y.size
        self.shift, order = origin(rows, intercept)
        self.moments, solution = np.empty((0, 0, 0)), None
        if n > rows.places.size:
            by_fold = folds > 0 and moments_suit_folds(rows, folds)
            groups = assignments + 1 if by_fold else np.zeros(n, np.int64)
            self.moments = group_moments(rows, self.shift, groups, folds + 1 if by_fold else 1)
            fit, kept, root, rss, tss = solve_whole(rows, self.shift, self.moments, order)
            solution = None if np.isnan(rss) else Solution(fit, kept, root, rss if n > kept.size else 0.0, tss)
        self.full = solution or self.by_reflections(self.root(np.arange(n), order), order)

    def blocks(self, picked: Ints, weighted: bool) -> Iterator[Floats]:
        """Z' for the picked rows, some at a time."""
        width = self.shift.size + 1
        step = max(BLOCK_CELLS // width, 2 * width)
        for first in range(0, picked.size, step):
            some = picked[first : first + step]
            block = np.empty((width, some.size))
            gather(self.rows, self.shift, some, weighted, block)
            yield block

    def root(self, picked: Ints, order: Ints) -> Floats:
        columns = np.append(order, self.shift.size - 1)
        return root_of(block[columns].T for block in self.blocks(picked, True))

    def by_reflections(self, root: Floats, order: Ints) -> Solution:
        """`root` covers the columns in `order`, and then y."""
        has_ones = bool(order.size) and order[0] == self.shift.size
        lengths = np.linalg.norm(root[:, :-1], axis=0)
        offsets = np.abs(np.append(self.shift, 0)[order]) * (lengths[0] if has_ones else 0)
        triangle, kept = drop_dependent(root, DEPENDENT * lengths + ROUNDING * offsets)
        fit = np.zeros(self.shift.size + 1)
        fit[-2], fit[order[kept]] = -1.0, solve_triangular(triangle[:-1, :-1], triangle[:-1, -1], check_finite=False)
        unexplained = triangle[int(has_ones) :, -1] ** 2
        return Solution(fit, order[kept], triangle[:-1, :-1], float(unexplained[-1]), float(unexplained.sum()))

    def residuals(self, picked: Ints, fit: Floats) -> Floats:
        return -np.concatenate([fit @ block for block in self.blocks(picked, False)])
