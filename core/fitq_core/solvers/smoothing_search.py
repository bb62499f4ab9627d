"""Choosing smoothing parameters: by a scan for one smooth, and by Newton's method for several."""

from math import log
from typing import NamedTuple

import numpy as np

from fitq_core.arrays import Floats, Ints
from fitq_core.solvers.compiled import kernel
from fitq_core.solvers.small_matrices import eigen, inverse_root, upper_square
from fitq_core.solvers.smoothing_criteria import SEPARATION, Criterion, derivatives, judge, scan, shares_and_system

# How far log sp may go below log s^2 of a block's roughest function, and above that of its smoothest.
REACH_DOWN, REACH_UP = 26.0, 20.0
LONGEST_STEP = 5.0
MOST_STEPS = 200
FLAT = 1e-7
NEARLY_AS_GOOD = 4.0


class Point(NamedTuple):
    """The fit at one rho. Coefficients are scaled by sqrt(s^2 + sp), which gives A a unit diagonal."""

    rho: Floats
    scale: Floats
    shrink: Floats  # sp / (s^2 + sp)
    spread: Floats  # times its transpose, inv(A)
    coefficients: Floats
    residual: Floats
    lost: Floats  # for each coefficient, 1 minus its edf
    rss: float
    spare: float  # n - gamma edf
    value: float  # of the criterion


class Choice(NamedTuple):
    point: Point
    converged: bool = True
    rival_edf: float | None = None  # the penalised edf at another local minimum that is nearly as good


@kernel
def _hold_settled(gradient: Floats, hessian: Floats, rho: Floats, low: Floats, high: Floats) -> bool:
    """Take out each block whose slope is flat, or leads past its bound. Return whether that was all of them."""
    held = 0
    for j in range(rho.size):
        if not (abs(gradient[j]) > FLAT and (rho[j] > low[j] if gradient[j] > 0 else rho[j] < high[j])):
            for k in range(rho.size):
                hessian[j, k] = hessian[k, j] = 0.0
            gradient[j], hessian[j, j], held = 0.0, 1.0, held + 1
    return held == rho.size


@kernel
def _newton_step(gradient: Floats, bends: Floats, directions: Floats, lost: Floats, owners: Ints) -> Floats:
    """Downhill along each of the Hessian's eigenvectors, whatever the sign of its eigenvalue."""
    step, edfs = np.zeros(gradient.size), np.zeros(gradient.size)
    for k in range(step.size):
        slope = 0.0
        for j in range(step.size):
            slope += gradient[j] * directions[k, j]
        length = min(max(slope / max(abs(bends[k]), FLAT), -LONGEST_STEP), LONGEST_STEP)
        for j in range(step.size):
            step[j] -= length * directions[k, j] * (gradient[j] != 0)
    for i in range(owners.size):
        edfs[owners[i]] += 1 - lost[i]
    for j in range(step.size):
        # On the way to a straight line the criterion is exponential in rho, and Newton's steps would all be 1.
        if abs(step[j] - 1) < 0.05 and edfs[j] < 0.05:
            step[j] = LONGEST_STEP
    return step


class Ridge:
    """The problem of `smoothing_criteria`.

    `blocks` has each block's columns, in which s falls; `free` counts the terms that were projected out.
    """

    def __init__(
        self, u: Floats, s: Floats, blocks: list[slice], z: Floats, rest: float, free: int, criterion: Criterion
    ) -> None:
        self._u, self._squares, self._blocks, self._z = u, s * s, blocks, z
        self._rest, self._free, self._criterion = rest, free, criterion
        self._overlap, self._owners = u.T @ u, np.empty(s.size, np.int64)
        for j, own in enumerate(blocks):
            self._owners[own] = j

    def at(self, rho: Floats) -> Point:
        shares, system = shares_and_system(self._squares, rho, self._owners, self._overlap)
        spread, separation = (inverse_root(system), SEPARATION) if rho.size > 1 else (system, 0.0)
        found = judge(shares, spread, self._u, self._z, self._rest, self._free, self._criterion, separation)
        return Point(rho, shares[0], shares[1], spread, *found)

    def _range(self, own: slice, fixed: float | None) -> tuple[float, float, float]:
        """The least rho, a middling one, and the greatest."""
        if fixed is None and (seen := [square for square in self._squares[own].tolist() if square]):
            return log(seen[-1]) - REACH_DOWN, log(seen[len(seen) // 2]), log(seen[0]) + REACH_UP
        return (fixed or 0.0,) * 3

    def choose(self, fixed: list[float | None]) -> Choice:
        """`fixed` has each block's rho, or None to choose it. For one block the optimum is global."""
        ranges = list(map(self._range, self._blocks, fixed))
        _, gamma, n = self._criterion
        if n <= self._free * max(gamma, 1) or all(low == high for low, _, high in ranges):
            return Choice(self.at(np.array([high for *_, high in ranges])))
        if len(ranges) > 1:
            return self._choose_several(*np.array(ranges).T.copy())
        (rho, value, edf), *others = self._scan(self._blocks[0], self._z, self._free, ranges[0][0], ranges[0][2])
        rivals = [other for _, its, other in others if its < value + NEARLY_AS_GOOD and abs(other - edf) > 1]
        return Choice(self.at(np.array([rho])), rival_edf=rivals[0] if rivals else None)

    def _choose_several(self, low: Floats, middle: Floats, high: Floats) -> Choice:
        """Newton's method finds a local optimum. Start again if some block, given the others, is better elsewhere."""
        first = self._descend(middle, low, high)
        point, start = first.point, first.point.rho.copy()
        parts, edfs = np.sqrt(self._squares) * point.scale * point.coefficients, 1 - point.lost
        for j, own in enumerate(self._blocks):
            if low[j] < high[j]:
                others = self._free + float(edfs.sum() - edfs[own].sum())
                rho, _, edf = self._scan(own, point.residual + self._u[:, own] @ parts[own], others, low[j], high[j])[0]
                if abs(edf - (1 - point.shrink[own]).sum()) > 0.3:
                    # Not so far up that the criterion is flat, and the search could not come back.
                    start[j] = min(rho, high[j] - REACH_UP + 3)
        if (start == point.rho).all():
            return first
        return min(first, self._descend(start, low, high), key=lambda choice: choice.point.value)

    def _scan(self, own: slice, z: Floats, free: float, low: float, high: float) -> list[list[float]]:
        """The minima for one block alone, best first."""
        minima = scan(self._u, self._squares[own], own.start, z, self._rest, float(free), self._criterion, low, high)
        return sorted(minima.tolist(), key=lambda minimum: minimum[1])

    def _descend(self, rho: Floats, low: Floats, high: Floats) -> Choice:
        point = self.at(rho)
        while point.value == np.inf:
            if (point.rho == high).all():
                return Choice(point)
            point = self.at(np.minimum(point.rho + 2, high))
        for _ in range(MOST_STEPS):
            gradient, hessian = derivatives(
                upper_square(point.spread), point.shrink, point.coefficients, self._owners, point.rss, point.spare,
                self._free, self._criterion,
            )  # fmt: skip
            if _hold_settled(gradient, hessian, point.rho, low, high):
                return Choice(point)
            step = _newton_step(gradient, *eigen(hessian), point.lost, self._owners)
            while not (trial := self.at(np.minimum(np.maximum(point.rho + step, low), high))).value < point.value:
                step /= 4
                if not -step @ gradient >= 1e-15 * (abs(point.value) + self._criterion.rows):
                    return Choice(point)
            point = trial
        return Choice(point, converged=False)
