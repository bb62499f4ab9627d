"""Ridge and the elastic net with more active columns than rows, solved for the n residuals.

The residual r minimises the smooth, convex |r|^2 / 2 - y'r + sum_j soft(z_j'r, l1_j)^2 / (2 l2_j), and
then b_j = soft(z_j'r, l1_j) / l2_j. It is quadratic while no sign changes, so Newton's method with a
line search ends exactly, and each step solves an n x n system.
"""

import numpy as np
from scipy.linalg import lstsq, orth
from scipy.optimize import brentq

from fitq_core.arrays import Floats
from fitq_core.solvers.dual_systems import COLUMNS_AT_ONCE, KernelSystem, system_for
from fitq_core.solvers.objective import DEPENDENT, REFINEMENTS, is_optimal, worst_violation
from fitq_core.solvers.problem import Problem
from fitq_core.solvers.ridge import shrunk_solutions

MOST_STEPS = 200
# After a longer fall in lambda, too many signs change for the line search.
LONGEST_STEP = 0.25


def _soft(gradient: Floats, threshold: Floats) -> Floats:
    return gradient - np.clip(gradient, -threshold, threshold)


class Dual:
    """One training set, times root weights, with its unpenalised columns projected out."""

    def __init__(self, problem: Problem) -> None:
        self.scaling = scaling = problem.scaling
        p, training = scaling.l2.size, np.flatnonzero(problem.weights)
        columns = problem.matrix[: p + 1].take(training, axis=1)
        columns -= scaling.center[:, None]
        columns *= scaling.inverse[:, None]
        columns *= np.sqrt(problem.weights[training])
        self.free = scaling.l2 == 0
        basis = np.zeros((training.size, 0))
        if self.free.any():
            basis = orth(columns[:p][self.free].T, rcond=DEPENDENT**0.5)
            self.along_free = columns @ basis
            for first in range(0, p + 1, COLUMNS_AT_ONCE):
                some = slice(first, first + COLUMNS_AT_ONCE)
                columns[some] -= self.along_free[some] @ basis.T
            columns[:p][self.free] = 0
        self.z, self.y = columns[:p], columns[p]
        self.softness = np.divide(1, scaling.l2, out=np.zeros(p), where=~self.free)
        self.system = system_for(self.z, self.softness)
        # The scores z'r are carried along: computed afresh, a lightly penalised column's would be rounding.
        self.r, self.scores, self.lam = np.zeros(training.size), np.zeros(p), 0.0

    def _newton(self, lam: float) -> Floats:
        """The solution at one positive lambda, starting from the last one."""
        threshold, softness = lam * self.scaling.l1, self.softness / lam
        # Shrinking the residual in step with lambda leaves b where it was.
        shrink, self.lam = lam / (self.lam or lam), lam
        self.r, self.scores = self.r * shrink, self.scores * shrink
        smooth = (threshold == 0) & ~self.free
        b, settled = _soft(self.scores, threshold) * softness, 0
        for _ in range(MOST_STEPS):
            residual = self.y - b @ self.z
            if settled > REFINEMENTS or (settled and is_optimal(self.scaling, lam, b, self.z @ residual)):
                break
            active = smooth | (b != 0)
            step, change = self.system.solve(active, lam, residual - self.r)
            share, moved = 1.0, _soft(self.scores + change, threshold) * softness
            if (smooth | (np.sign(moved) == np.sign(b))).all():
                # Adding the correction, not recomputing b, keeps a tiny l2 from magnifying rounding.
                b, settled = b + active * change * softness, settled + 1
            else:
                start, length = float(step @ (self.r - residual)), float(step @ step)
                line = (start, length, b, self.scores, change, threshold, softness)
                if _slope(1.0, *line) > 0 > _slope(0.0, *line):
                    share = brentq(_slope, 0.0, 1.0, line, xtol=1e-300, rtol=1e-12, disp=False)
                b = _soft(self.scores + share * change, threshold) * softness
            self.r, self.scores = self.r + share * step, self.scores + share * change
        return b

    def _try_spectral(self, lambdas: Floats, solutions: Floats) -> list[bool]:
        """Solve a plain ridge at all lambdas at once, and say which of them came out optimal."""
        if self.scaling.l1.any() or not isinstance(self.system, KernelSystem):
            return [False] * lambdas.size
        kernel = np.ascontiguousarray(self.system.kernel_of(~self.free))
        np.matmul(shrunk_solutions(kernel, self.y, lambdas), self.z.T, out=solutions)
        solutions *= self.softness
        gradients = (self.y - solutions @ self.z) @ self.z.T
        return [is_optimal(self.scaling, *point) for point in zip(lambdas, solutions, gradients, strict=True)]

    def solve(self, lambdas: Floats) -> tuple[Floats, float]:
        """The solutions, and their worst violation."""
        solutions, worst = np.zeros((lambdas.size, self.free.size)), 0.0
        for m, solved in enumerate(self._try_spectral(lambdas, solutions)):
            if not solved:
                lam = lambdas[m]
                on_the_way = lambdas[m - 1] * LONGEST_STEP if m else 0.0
                while lam and on_the_way > max(lam, DEPENDENT * lambdas[m - 1]):
                    self._newton(on_the_way)
                    on_the_way *= LONGEST_STEP
                solutions[m] = self._newton(lam) if lam else lstsq(self.z.T, self.y, cond=DEPENDENT)[0]
                gradient = self.z @ (self.y - solutions[m] @ self.z)
                worst = max(worst, worst_violation(self.scaling, lam, solutions[m], gradient))
        if self.free.any():
            solutions[:, self.free] = 0
            left = self.along_free[-1] - solutions @ self.along_free[:-1]
            solutions[:, self.free] = left @ np.linalg.pinv(self.along_free[:-1][self.free])
        return solutions, worst


def _slope(
    share: float, start: float, length: float, b: Floats,
    scores: Floats, change: Floats, threshold: Floats, softness: Floats,
) -> float:  # fmt: skip
    """The dual objective's derivative at this share of a step."""
    moved = _soft(scores + share * change, threshold) * softness
    return start + share * length + float(change @ (moved - b))
