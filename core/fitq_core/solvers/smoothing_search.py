"""Choosing smoothing parameters. With the free terms projected out, an additive model is a ridge regression:

    minimise rest + |z - U diag(s) b|^2 + sum over blocks j of exp(rho_j) |b_j|^2,

where each block's columns of U are orthonormal. Up to constants, the criteria are twice a negative log likelihood:
n log RSS - 2 n log(n - gamma edf) for GCV, and (n / gamma - free) log(RSS + penalty) + log|A| - log|P| for REML.
"""

from math import log
from typing import NamedTuple

import numpy as np

from fitq_core.arrays import Floats, Ints
from fitq_core.solvers.compiled import inner, kernel
from fitq_core.solvers.small_matrices import inverse_root

# How far log sp may go below log s^2 of a block's roughest function, and above that of its smoothest.
REACH_DOWN, REACH_UP = 26.0, 20.0
SCAN_STEP = 0.5
LONGEST_STEP = 5.0
MOST_STEPS = 200
FLAT = 1e-7
# A faint extra penalty, which keeps the system positive definite when two smooths can make the same function.
SEPARATION = 1e-12
NEARLY_AS_GOOD = 4.0


class Criterion(NamedTuple):
    is_reml: bool
    gamma: float
    rows: int


@inner
def _along(
    rho: float, squares: Floats, z: Floats, rest: float, free: float, criterion: Criterion, slope_only: bool
) -> float:
    """For one block: the criterion, or its derivative in rho."""
    sp, edf, kept = np.exp(rho), 0.0, 0.0
    rss, rss_slope, shrunk, shrunk_slope, penalty = rest, 0.0, 0.0, 0.0, 0.0
    for i in range(z.size):
        per_sum = 1 / (squares[i] + sp)
        shrink, keep = sp * per_sum, squares[i] * per_sum
        rss += (z[i] * shrink) ** 2
        rss_slope += 2 * (z[i] * shrink) ** 2 * keep
        penalty += z[i] ** 2 * shrink * keep
        edf += keep
        shrunk += shrink
        shrunk_slope += shrink * keep
    n, gamma = criterion.rows, criterion.gamma
    if criterion.is_reml:
        if slope_only:
            return (n / gamma - free) * penalty / (rss + penalty) - edf
        for square in squares:
            kept += np.log1p(square / sp)
        return float((n / gamma - free) * np.log(rss + penalty) + kept)
    spare = n - gamma * (free + z.size) + gamma * shrunk
    if spare <= 0:
        return -1.0 if slope_only else np.inf
    if slope_only:
        return rss_slope / rss - 2 * gamma * shrunk_slope / spare
    return float(n * np.log(rss) - 2 * n * np.log(spare))


@kernel
def scan(squares: Floats, z: Floats, rest: float, free: float, criterion: Criterion, low: float, high: float) -> Floats:
    """Every local minimum for one block, ends included, as rows of rho, the criterion and the block's edf."""
    steps = int((high - low) / SCAN_STEP) + 1
    minima, count, falling = np.zeros((steps + 2, 3)), 0, True
    for step in range(steps + 2):
        right = low + (high - low) * min(step / steps, 1.0)
        rising = step > steps or _along(right, squares, z, rest, free, criterion, True) > 0
        if falling and rising:
            left = right - (high - low) / steps if 0 < step <= steps else right
            while right - left > 1e-11:
                middle = (left + right) / 2
                if _along(middle, squares, z, rest, free, criterion, True) > 0:
                    right = middle
                else:
                    left = middle
            minima[count, 0], minima[count, 1] = right, _along(right, squares, z, rest, free, criterion, False)
            for square in squares:
                minima[count, 2] += square / (square + np.exp(right))
            count += 1
        falling = not rising
    return minima[:count]


@kernel
def _shares(squares: Floats, rho: Floats, sizes: Ints) -> tuple[Floats, Floats, Floats]:
    """With d = 1 / (s^2 + sp): sqrt(d), sp d and s sqrt(d)."""
    scale, shrink, keep, i = np.zeros(squares.size), np.zeros(squares.size), np.zeros(squares.size), 0
    for j in range(rho.size):
        sp = np.exp(rho[j])
        for _ in range(sizes[j]):
            per_sum = 1 / (squares[i] + sp)
            scale[i], shrink[i], keep[i] = np.sqrt(per_sum), sp * per_sum, np.sqrt(squares[i] * per_sum)
            i += 1
    return scale, shrink, keep


class Point(NamedTuple):
    """The fit at one rho. Coefficients are scaled by sqrt(s^2 + sp), which gives A a unit diagonal."""

    rho: Floats
    scale: Floats
    shrink: Floats  # sp / (s^2 + sp)
    spread: Floats  # times its transpose, inv(A)
    coefficients: Floats
    residual: Floats
    lost: Floats  # for each coefficient, 1 minus its edf


class Choice(NamedTuple):
    point: Point
    converged: bool = True
    rival_edf: float | None = None  # the penalised edf at another local minimum that is nearly as good


class Ridge:
    """`blocks` has each block's columns, in which s falls; `free` counts the terms that were projected out."""

    def __init__(
        self, u: Floats, s: Floats, blocks: list[slice], z: Floats, rest: float, free: int, criterion: Criterion
    ) -> None:
        self._u, self._squares, self._blocks, self._z = u, s * s, blocks, z
        self._rest, self._free, self._criterion = rest, free, criterion
        self._target, self._sizes = z @ u, np.array([own.stop - own.start for own in blocks], np.int64)
        self._overlap = None
        if len(blocks) > 1:
            self._overlap = (1 - SEPARATION) * (u.T @ u)
            for own in blocks:
                self._overlap[own, own] = 0

    def at(self, rho: Floats) -> Point:
        scale, shrink, keep = _shares(self._squares, rho, self._sizes)
        if self._overlap is None:
            spread, coefficients, lost = np.eye(keep.size), keep * self._target, shrink
        else:
            system = self._overlap * keep * keep[:, None]
            system.flat[:: keep.size + 1] = 1
            spread = inverse_root(system)
            coefficients = spread @ ((keep * self._target) @ spread)
            lost = (shrink + SEPARATION * keep**2) * np.einsum("ij,ij->i", spread, spread)
        return Point(rho, scale, shrink, spread, coefficients, self._z - self._u @ (keep * coefficients), lost)

    def rss(self, point: Point) -> float:
        return self._rest + float(point.residual @ point.residual)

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
        return min(first, self._descend(start, low, high), key=lambda choice: self._value(choice.point))

    def _scan(self, own: slice, z: Floats, free: float, low: float, high: float) -> list[list[float]]:
        """The minima for one block alone, best first."""
        u = self._u[:, own]
        inside = z @ u
        outside = z - u @ inside
        rest = self._rest + float(outside @ outside)
        minima = scan(self._squares[own], inside, rest, float(free), self._criterion, low, high)
        return sorted(minima.tolist(), key=lambda minimum: minimum[1])

    def _spare(self, point: Point) -> float:
        """n - gamma edf."""
        _, gamma, n = self._criterion
        return float(n - gamma * (self._free + point.lost.size) + gamma * point.lost.sum())

    def _value(self, point: Point) -> float:
        (is_reml, gamma, n), rss = self._criterion, self.rss(point)
        if is_reml:
            log_ratio = -np.log(point.shrink * point.spread.diagonal() ** 2).sum()
            return float((n / gamma - self._free) * np.log(rss + point.shrink @ point.coefficients**2) + log_ratio)
        spare = self._spare(point)
        return float(n * np.log(rss) - 2 * n * np.log(spare)) if spare > 0 else np.inf

    def _derivatives(self, point: Point, members: Floats) -> tuple[Floats, Floats]:
        """The gradient and Hessian in rho. N = P^(1/2) inv(A) P^(1/2), and b = P^(1/2) times the coefficients."""
        (is_reml, gamma, n), rss = self._criterion, self.rss(point)
        half = np.sqrt(point.shrink)
        root, b = half[:, None] * point.spread, half * point.coefficients
        inverse, by_block = root @ root.T, members * b[:, None]
        moved = inverse @ by_block
        trace, squared = inverse.diagonal() @ members, members.T @ (inverse * inverse) @ members
        if is_reml:
            total = rss + b @ b
            slope, count = b @ by_block / total, n / gamma - self._free
            gradient = count * slope + trace - members.sum(axis=0)
            curvature = count * (2 * by_block.T @ moved / total + slope * slope[:, None]) + squared
            return gradient, np.diag(count * slope + trace) - curvature
        spare, again = self._spare(point) / gamma, members * (inverse @ b)[:, None]
        rss_slope, spare_slope = 2 * b @ again / rss, (trace - squared.sum(axis=0)) / spare
        mixed = moved.T @ again
        rss_bend = 2 * ((by_block - moved).T @ moved - mixed - mixed.T) / rss - rss_slope * rss_slope[:, None]
        cubed = members.T @ (inverse * (inverse @ inverse)) @ members
        spare_bend = 2 * (cubed - squared) / spare - spare_slope * spare_slope[:, None]
        gradient = n * (rss_slope - 2 * spare_slope)
        return gradient, np.diag(gradient) + n * (rss_bend - 2 * spare_bend)

    def _descend(self, rho: Floats, low: Floats, high: Floats) -> Choice:
        members, point = np.eye(rho.size).repeat(self._sizes, axis=0), self.at(rho)
        while (value := self._value(point)) == np.inf:
            if (point.rho == high).all():
                return Choice(point)
            point = self.at(np.minimum(point.rho + 2, high))
        for _ in range(MOST_STEPS):
            rho, (gradient, hessian) = point.rho, self._derivatives(point, members)
            active = (np.abs(gradient) > FLAT) & np.where(gradient > 0, rho > low, rho < high)
            if not active.any():
                return Choice(point)
            bends, directions = np.linalg.eigh(hessian[active][:, active])
            lengths = gradient[active] @ directions / np.maximum(np.abs(bends), FLAT)
            step = np.zeros(rho.size)
            step[active] = -directions @ np.clip(lengths, -LONGEST_STEP, LONGEST_STEP)
            # On the way to a straight line the criterion is exponential in rho, and Newton's steps would all be 1.
            step[(np.abs(step - 1) < 0.05) & ((1 - point.lost) @ members < 0.05)] = LONGEST_STEP
            while (trial_value := self._value(trial := self.at(np.clip(rho + step, low, high)))) >= value:
                step /= 4
                if -step @ gradient < 1e-15 * (abs(value) + self._criterion.rows):
                    return Choice(point)
            point, value = trial, trial_value
        return Choice(point, converged=False)
