"""Weighted least squares and its held-out errors, each by the quickest method that is accurate enough.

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
from fitq_core.solvers.normal_equations import group_moments, residual_sum, solve_folds, solve_moments, varying

MOST_FOLD_MOMENTS, MOMENT_CELLS = 50, 2**23
# A column is dependent below this share of its shifted length (NIST's Filip has a real term at 5e-8),
DEPENDENT = 1e-11
# or if what it adds is no more than the rounding of its cells.
ROUNDING = 2e-15
# Taking a fold out of the full fit is trusted while this much of every direction remains.
SMALLEST_REMAINDER = 1e-4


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


class LeastSquares:
    """Folds are numbered from 0. `in_order`, each is predicted from the earlier ones, the first of which is -1."""

    def __init__(self, rows: Rows, intercept: bool, assignments: Ints, folds: int, in_order: bool) -> None:
        n, p = rows.y.size, rows.places.size
        self._rows, self._assignments, self._folds, self._in_order = rows, assignments, folds, in_order
        self.shift = typical_values(rows) if intercept else np.zeros(p + 1)
        self._order = np.arange(-int(intercept), p) % (p + 2)
        self._moments = None
        if n > p:
            by_fold = 0 < folds <= MOST_FOLD_MOMENTS and (folds + 1) * (p + 2) ** 2 <= max(MOMENT_CELLS, n * p)
            self._groups = assignments + 1 if by_fold else np.zeros(n, np.int64)
            self._moments = group_moments(rows, self.shift, self._groups, folds + 1 if by_fold else 1)
        self.full = self._by_moments() or self._by_reflections(self._root(np.arange(n), self._order), self._order)

    def _blocks(self, picked: Ints, weighted: bool) -> Iterator[tuple[Ints, Floats]]:
        """Z' for the picked rows, some at a time."""
        width = self.shift.size + 1
        step = max(BLOCK_CELLS // width, 2 * width)
        for first in range(0, picked.size, step):
            some = picked[first : first + step]
            block = np.empty((width, some.size))
            gather(self._rows, self.shift, some, weighted, block)
            yield some, block

    def _root(self, picked: Ints, order: Ints) -> Floats:
        columns = np.append(order, self.shift.size - 1)
        return root_of(block[columns].T for _, block in self._blocks(picked, True))

    def _by_moments(self) -> Solution | None:
        if self._moments is None:
            return None
        total = self._moments.sum(axis=0)
        order = varying(total, self._order)
        root, fit = np.empty((order.size, order.size)), np.empty(self.shift.size + 1)
        if not (order.size and solve_moments(total, order, root, fit)):
            return None
        null = np.zeros(fit.size)
        null[-2:] = -1.0, total[-2, -1] / total[-1, -1] if order[0] == fit.size - 1 else 0.0
        rss, tss = (residual_sum(self._rows, self.shift, total, each) for each in (fit, null))
        return Solution(fit, order, root, rss if self._rows.y.size > order.size else 0.0, tss)

    def _by_reflections(self, root: Floats, order: Ints) -> Solution:
        """`root` covers the columns in `order`, and then y."""
        has_ones = bool(order.size) and order[0] == self.shift.size
        lengths = np.linalg.norm(root[:, :-1], axis=0)
        offsets = np.abs(np.append(self.shift, 0)[order]) * (lengths[0] if has_ones else 0)
        triangle, kept = drop_dependent(root, DEPENDENT * lengths + ROUNDING * offsets)
        fit = np.zeros(self.shift.size + 1)
        fit[-2], fit[order[kept]] = -1.0, solve_triangular(triangle[:-1, :-1], triangle[:-1, -1], check_finite=False)
        unexplained = triangle[int(has_ones) :, -1] ** 2
        return Solution(fit, order[kept], triangle[:-1, :-1], float(unexplained[-1]), float(unexplained.sum()))

    def _residuals(self, picked: Ints, fit: Floats) -> Floats:
        return -np.concatenate([fit @ block for _, block in self._blocks(picked, False)])

    @cached_property
    def _members(self) -> tuple[Ints, Ints]:
        """The rows in order of their fold, and where each fold starts among them."""
        order = np.argsort(self._assignments, kind="stable")
        return order, np.searchsorted(self._assignments[order], np.arange(self._folds + 1))

    def _fold(self, fold: int) -> Ints:
        order, starts = self._members
        return order[starts[fold] : starts[fold + 1]]

    @cached_property
    def _quick_folds(self) -> tuple[Floats, Floats, int] | None:
        if self._moments is None or len(self._moments) == 1 or not self.full.order.size:
            return None
        return solve_folds(self._rows, self.shift, self._moments, self._groups, self.full.order, self._in_order)

    @cached_property
    def _slow_folds(self) -> tuple[Floats, int]:
        """Held-out residuals where cross-products do not serve, NaN elsewhere, and how many folds lose a term."""
        residuals, order = np.full(self._rows.y.size, np.nan), self.full.order
        left = np.arange(self._folds) if self._quick_folds is None else np.flatnonzero(np.isnan(self._quick_folds[1]))
        if not self._in_order:
            left = self._take_out(left, residuals)
        if not left.size:
            return residuals, 0
        # Each training set is a stack of small roots: the folds' that are left, and the rows' between them.
        places = np.searchsorted(left, self._assignments)
        is_left = left[np.minimum(places, left.size - 1)] == self._assignments
        segments = np.where(is_left, 2 * places + 1, 2 * places if self._in_order else 0)
        roots = {part: self._root(np.flatnonzero(segments == part), order) for part in np.unique(segments).tolist()}
        lost = 0
        for place, fold in enumerate(left.tolist()):
            own = 2 * place + 1
            others = [root for part, root in roots.items() if part < own or (part > own and not self._in_order)]
            solution = self._by_reflections(root_of([np.vstack(others)]), order)
            residuals[self._fold(fold)] = self._residuals(self._fold(fold), solution.fit)
            lost += solution.order.size < order.size
        return residuals, lost

    def _whitened(self, block: Floats) -> Floats:
        return solve_triangular(self.full.root, block[self.full.order], trans="T", check_finite=False)

    def _take_out(self, folds: Ints, residuals: Floats) -> Ints:
        """Solve (I - H) e = r for each fold, where H is its block of the hat matrix. Return the folds left."""
        order, starts = self._members
        weights, is_single, left = self._rows.weights, np.diff(starts)[folds] == 1, []
        for some, block in self._blocks(order[starts[folds[is_single]]], True):
            remainder = 1 - np.square(self._whitened(block)).sum(axis=0)
            safe = remainder > SMALLEST_REMAINDER
            residuals[some[safe]] = -(self.full.fit @ block)[safe] / (remainder * np.sqrt(weights[some]))[safe]
            left += self._assignments[some[~safe]].tolist()
        for fold in folds[~is_single].tolist():
            block = np.hstack([block for _, block in self._blocks(self._fold(fold), True)])
            q, r = self._whitened(block), -(self.full.fit @ block)
            is_small = q.shape[1] <= len(q) or not len(q)
            gram = q.T @ q if is_small else q @ q.T
            factor, failure = lapack.dpotrf(np.eye(len(gram)) - gram)
            if failure or lapack.dpocon(factor, 1.0)[0] < SMALLEST_REMAINDER:
                left.append(fold)
                continue
            held_out = lapack.dpotrs(factor, r)[0] if is_small else r + lapack.dpotrs(factor, q @ r)[0] @ q
            residuals[self._fold(fold)] = held_out / np.sqrt(weights[self._fold(fold)])
        return np.array(sorted(left), np.int64)

    def fold_errors(self) -> tuple[Floats, int]:
        """Each fold's weighted sum of squared errors, and how many folds cannot estimate every term."""
        _, quick, quickly_lost = self._quick_folds or (None, np.full(self._folds, np.nan), 0)
        if not np.isnan(quick).any():
            return quick, quickly_lost
        residuals, lost = self._slow_folds
        slow = np.bincount(self._assignments + 1, self._rows.weights * residuals**2, self._folds + 1)[1:]
        return np.where(np.isnan(quick), slow, quick), quickly_lost + lost

    def held_out_residuals(self) -> Floats:
        residuals = self._slow_folds[0].copy()
        if self._quick_folds is not None:
            fits, errors, _ = self._quick_folds
            for fold in np.flatnonzero(~np.isnan(errors)).tolist():
                residuals[self._fold(fold)] = self._residuals(self._fold(fold), fits[fold])
        return residuals
