"""The held-out errors of least squares, each fold by the quickest of three methods that is accurate enough.

They are: solve the other folds' cross-products, take the fold out of the full fit, and refit by reflections.
"""

from functools import cached_property

import numpy as np
from scipy.linalg import qr

from fitq_core.arrays import Floats, Ints
from fitq_core.solvers import blas
from fitq_core.solvers.compiled import kernel
from fitq_core.solvers.householder import root_of
from fitq_core.solvers.least_squares import LeastSquares
from fitq_core.solvers.normal_equations import solve_folds

# Taking a fold out of the full fit is trusted while this much of every direction remains.
SMALLEST_REMAINDER = 1e-4
CELLS_AT_ONCE = 2**17


@kernel
def take_out(whitened: Floats, residuals: Floats, starts: Ints) -> None:
    """Solve (I - QQ') e = r in place for each run of rows, with NaN where that is not trusted.

    Q is the run's rows of `whitened`. If it has more rows than columns, e = r + Q (I - Q'Q)^-1 Q'r.
    """
    width, longest = whitened.shape[1], 0
    for run in range(starts.size - 1):
        longest = max(longest, starts[run + 1] - starts[run])
    room = min(width, longest)
    system, projected = np.empty((room, room)), np.empty((1, room))
    for run in range(starts.size - 1):
        q, r = whitened[starts[run] : starts[run + 1]], residuals[starts[run] : starts[run + 1]]
        is_tall, size = r.size > width, min(r.size, width)
        own = system[:size, :size]
        blas.multiply(own, 0.0, -1.0, q, q, is_tall, not is_tall)
        for j in range(size):
            own[j, j] += 1
        if size == 1 and not is_tall:
            r[0] = r[0] / own[0, 0] if own[0, 0] > SMALLEST_REMAINDER else np.nan
        elif not (blas.cholesky(system, size) and blas.inverse_norm(system, size) * SMALLEST_REMAINDER < 1):
            r.fill(np.nan)
        else:
            if is_tall:
                blas.multiply(projected, 0.0, 1.0, r.reshape(1, -1), q, False, False)
            blas.solve_upper(system, size, projected[0] if is_tall else r, True)
            blas.solve_upper(system, size, projected[0] if is_tall else r, False)
            if is_tall:
                blas.multiply(r.reshape(1, -1), 1.0, 1.0, projected, q, False, True)


class HeldOut:
    """`in_order`, each fold is predicted from the earlier ones, the first of which is -1."""

    def __init__(self, problem: LeastSquares, assignments: Ints, folds: int, in_order: bool) -> None:
        self._problem, self._assignments, self._folds, self._in_order = problem, assignments, folds, in_order
        self._fits, self._quick_errors, self._quickly_lost = np.empty((0, 0)), np.full(folds, np.nan), 0
        if len(problem.moments) > 1 and problem.full.order.size:
            self._fits, self._quick_errors, self._quickly_lost = solve_folds(
                problem.rows, problem.shift, problem.moments, assignments + 1, problem.full.order, in_order
            )

    def errors(self) -> tuple[Floats, int]:
        """Each fold's weighted sum of squared errors, and how many folds cannot estimate every term."""
        quick = self._quick_errors
        if not np.isnan(quick).any():
            return quick, self._quickly_lost
        residuals, lost = self._slow_folds
        slow = np.bincount(self._assignments + 1, self._problem.rows.weights * residuals**2, self._folds + 1)[1:]
        return np.where(np.isnan(quick), slow, quick), self._quickly_lost + lost

    def residuals(self) -> Floats:
        residuals = self._slow_folds[0].copy()
        for fold in np.flatnonzero(~np.isnan(self._quick_errors)).tolist():
            residuals[self._fold(fold)] = self._problem.residuals(self._fold(fold), self._fits[fold])
        return residuals

    @cached_property
    def _members(self) -> tuple[Ints, Ints]:
        """The rows in order of their fold, and where each fold starts among them."""
        order = np.argsort(self._assignments, kind="stable")
        return order, np.cumsum(np.bincount(self._assignments + 1, minlength=self._folds + 1))

    def _fold(self, fold: int) -> Ints:
        order, starts = self._members
        return order[starts[fold] : starts[fold + 1]]

    @cached_property
    def _slow_folds(self) -> tuple[Floats, int]:
        """Held-out residuals where cross-products do not serve, NaN elsewhere, and how many folds lose a term."""
        residuals, lost = np.full(self._assignments.size, np.nan), 0
        left = np.flatnonzero(np.isnan(self._quick_errors))
        if left.size and not self._in_order:
            self._take_out(left, residuals)
            order, starts = self._members
            left = left[np.isnan(residuals[order[starts[left]]])]
            done = [self._take_out_with_own_terms(self._fold(fold), residuals) for fold in left.tolist()]
            left, lost = left[np.logical_not(done)], sum(done)
        return residuals, lost + (self._refit(left, residuals) if left.size else 0)

    @property
    def _inverse_root(self) -> Floats:
        full = self._problem.full
        return full.whitening[:, -full.order.size :].T

    def _whitened(self, picked: Ints) -> tuple[Floats, Floats]:
        """The picked rows of the full fit's Q, and their residuals, both times root weights."""
        full, blocks = self._problem.full, list(self._problem.blocks(picked, True))
        z = blocks[0] if len(blocks) == 1 else np.hstack(blocks)
        if not full.order.size:
            return np.zeros((picked.size, 1)), -(full.fit @ z)
        return z[full.order].T @ self._inverse_root, -(full.fit @ z)

    def _take_out(self, folds: Ints, residuals: Floats) -> None:
        (order, starts), weights = self._members, self._problem.rows.weights
        sizes, is_chosen = np.diff(starts)[folds], np.zeros(self._folds, bool)
        is_chosen[folds] = True
        picked, bounds = order[is_chosen[self._assignments[order]]], np.append(0, np.cumsum(sizes))
        step = max(CELLS_AT_ONCE // self._problem.shift.size, self._problem.shift.size)
        cuts = np.unique(np.append(bounds.searchsorted(np.arange(0, picked.size, step)), folds.size))
        for first, last in zip(cuts[:-1].tolist(), cuts[1:].tolist(), strict=True):
            some = picked[bounds[first] : bounds[last]]
            q, r = self._whitened(some)
            take_out(q, r, bounds[first : last + 1] - bounds[first])
            residuals[some] = r / np.sqrt(weights[some])

    def _nonzero_cells(self, picked: Ints) -> Ints:
        counts = sum(np.count_nonzero(block, axis=1) for block in self._problem.blocks(picked, False))
        return np.asarray(counts)[self._problem.full.order]

    @cached_property
    def _all_nonzero_cells(self) -> Ints:
        return self._nonzero_cells(np.arange(self._assignments.size))

    def _take_out_with_own_terms(self, picked: Ints, residuals: Floats) -> bool:
        """A term that is 0 outside the fold, as a rare level is, first leaves the full fit. False if that fails."""
        own = np.flatnonzero(self._nonzero_cells(picked) == self._all_nonzero_cells)
        if not own.size:
            return False
        # Along these whitened directions, the fit moves to where those terms' slopes are 0.
        directions = qr(self._inverse_root[own].T, mode="economic", check_finite=False)[0]
        q, r = self._whitened(picked)
        along = q @ directions
        r += along @ (self._whitened_fit @ directions)
        take_out(q - along @ directions.T, r, np.array([0, picked.size]))
        residuals[picked] = r / np.sqrt(self._problem.rows.weights[picked])
        return not np.isnan(r[0])

    @cached_property
    def _whitened_fit(self) -> Floats:
        full = self._problem.full
        return full.root @ full.fit[full.order]

    def _refit(self, folds: Ints, residuals: Floats) -> int:
        """Each training set is a stack of small roots: those of these folds, and of the rows between them."""
        problem, order, lost = self._problem, self._problem.full.order, 0
        places = np.searchsorted(folds, self._assignments)
        is_refitted = folds[np.minimum(places, folds.size - 1)] == self._assignments
        segments = np.where(is_refitted, 2 * places + 1, 2 * places if self._in_order else 0)
        roots = {part: problem.root(np.flatnonzero(segments == part), order) for part in np.unique(segments).tolist()}
        for place, fold in enumerate(folds.tolist()):
            own = 2 * place + 1
            others = [root for part, root in roots.items() if part < own or (part > own and not self._in_order)]
            solution = problem.by_reflections(root_of([np.vstack(others)]), order)
            residuals[self._fold(fold)] = problem.residuals(self._fold(fold), solution.fit)
            lost += solution.order.size < order.size
        return lost
