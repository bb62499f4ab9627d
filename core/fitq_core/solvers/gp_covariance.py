"""The correlation functions of a Gaussian process. Points are the columns of a matrix.

With r^2 = sum(((x - x') / length)^2), a kernel is a function k(r), and its slope is -k'(r) / r.
"""

from dataclasses import dataclass
from math import factorial, log, log1p, sqrt

import numpy as np
from scipy.linalg import blas, lapack

from fitq_core.arrays import Floats
from fitq_core.solvers.compiled import inner, kernel

# The periodic kernel is the squared exponential of points on a circle.
FAMILIES = {"squared_exponential": 0, "periodic": 0, "matern12": 1, "matern32": 3, "matern52": 5}
RATIONAL = FAMILIES["rational_quadratic"] = 2
# Correlations below exp(-FAR) become 0, as subnormal numbers would slow the factorisation.
FAR = 100.0
BLOCK_CELLS = 2**20
_TAYLOR = tuple(1 / factorial(power) for power in range(13, -1, -1))
_LOG_2 = log(2)


@inner
def _decay(values: Floats) -> None:
    """values = exp(-values), to rounding. Unlike the C library's exp, this loop vectorises."""
    for j in range(values.size):
        t = values[j] if values[j] < FAR else FAR
        halvings = np.rint(t * (1 / _LOG_2))
        rest, total = halvings * _LOG_2 - t, 0.0
        for coefficient in _TAYLOR:
            total = total * rest + coefficient
        power = np.int64((1023 - np.int64(np.int32(halvings))) << 52).view(np.float64)
        values[j] = total * power if t < FAR else 0.0


@inner
def _row(family: int, shape: float, point: Floats, z: Floats, first: int, out: Floats, work: Floats) -> None:
    """out = k(point, z[:, first:]). work[0] gets the slopes, and work[1] the derivatives in log(shape)."""
    size, slope, extra = out.size, work[0], work[1]
    for j in range(size):
        out[j] = 0.0
    for k in range(point.size):
        at, others = point[k], z[k][first:]
        for j in range(size):
            out[j] += (others[j] - at) * (others[j] - at)
    if family == 0:
        for j in range(size):
            slope[j] = 0.5 * out[j]
    elif family == RATIONAL:
        for j in range(size):
            out[j] = out[j] / (2 * shape) if out[j] < 1e290 else 1e290
            slope[j] = extra[j] = shape * log1p(out[j])
    else:
        for j in range(size):
            slope[j] = out[j] = sqrt(family * out[j]) if out[j] < FAR * FAR else FAR
    _decay(slope[:size])
    if family == 0:
        for j in range(size):
            out[j] = slope[j]
    elif family == RATIONAL:
        for j in range(size):
            t, value = out[j], slope[j]
            out[j], slope[j], extra[j] = value, value / (1 + t), value * (shape * (t / (1 + t)) - extra[j])
    elif family == 1:
        for j in range(size):
            s, e = out[j], slope[j]
            out[j], slope[j] = e, e / (s + 1e-150)
    elif family == 3:
        for j in range(size):
            s, e = out[j], slope[j]
            out[j], slope[j] = (1 + s) * e, 3 * e
    else:
        for j in range(size):
            s, e = out[j], slope[j]
            out[j], slope[j] = (1 + s + s * s * (1 / 3)) * e, 5 / 3 * (1 + s) * e


@kernel
def _fill(family: int, shape: float, rows: Floats, columns: Floats, out: Floats, upper_only: bool) -> None:
    work = np.empty((2, columns.shape[1]))
    for i in range(rows.shape[1]):
        first = i if upper_only else 0
        _row(family, shape, rows[:, i], columns, first, out[i][first:], work)


@kernel
def _derivatives(
    family: int, shape: float, z: Floats, left: Floats, right: Floats, inverse: Floats, a: Floats, u: Floats
) -> Floats:
    n, pairs = z.shape[1], left.shape[0]
    traces, values, work = np.zeros(pairs + 1), np.empty(n), np.empty((2, n))
    slope, change = work[0], work[1]
    for i in range(n - 1):
        first, size = i + 1, n - i - 1
        _row(family, shape, z[:, i], z, first, values[:size], work)
        inverse_row, later, own = inverse[i][first:], a[first:], a[i]
        # The shape's turn comes first, while its derivatives are still in `change`.
        for q in range(pairs if family == RATIONAL else pairs - 1, -1, -1):
            if q < pairs:
                lefts, rights, left_at, right_at = left[q][first:], right[q][first:], left[q, i], right[q, i]
                for j in range(size):
                    change[j] = slope[j] * (lefts[j] - left_at) * (rights[j] - right_at)
            trace, product, target = 0.0, 0.0, u[q][first:]
            for j in range(size):
                trace += change[j] * inverse_row[j]
                product += change[j] * later[j]
                target[j] += change[j] * own
            traces[q] += 2 * trace
            u[q, i] += product
    return traces


@dataclass(frozen=True)
class Correlation:
    """A kernel with its hyperparameters. Its methods take points that `embed` has scaled."""

    name: str
    origin: Floats
    lengths: Floats
    shape: float
    period: float

    def _angles(self, x: Floats) -> Floats:
        angles: Floats = (x[0] - self.origin[0]) * (2 * np.pi / self.period)
        return angles

    def embed(self, x: Floats) -> Floats:
        if self.name == "periodic":
            angles = self._angles(x)
            return np.ascontiguousarray(np.array([np.cos(angles), np.sin(angles)]) / self.lengths[0])
        return np.ascontiguousarray((x - self.origin[:, None]) / self.lengths[:, None])

    def between(self, rows: Floats, columns: Floats) -> Floats:
        out = np.empty((rows.shape[1], columns.shape[1]))
        _fill(FAMILIES[self.name], self.shape, np.ascontiguousarray(rows), np.ascontiguousarray(columns), out, False)
        return out

    def factor(self, z: Floats, diagonal: Floats, out: Floats) -> bool:
        """Put L, with L L' = k(z, z) + diag(diagonal), in the lower triangle of a column-major `out`, if it exists."""
        _fill(FAMILIES[self.name], self.shape, z, z, out.T, True)
        np.fill_diagonal(out, 1 + diagonal)
        return not lapack.dpotrf(out, lower=1, clean=0, overwrite_a=1)[1]

    def times(self, new: Floats, z: Floats, vector: Floats) -> Floats:
        """k(new, z) @ vector, without the whole matrix."""
        parts = (self.between(new[:, some], z) @ vector for some in blocks(new.shape[1], vector.size, 2**15))
        return np.concatenate([np.empty(0), *parts])

    def derivatives(self, x: Floats, z: Floats, inverse: Floats, a: Floats) -> tuple[Floats, Floats]:
        """tr(inverse @ D) and D @ a, for the derivative D of k(z, z) in each of these logarithms:

        every term's length, the period, and the shape. `inverse` is a lower triangle, as `factor` gives.
        """
        terms, left, right = len(x), z, z
        if self.name == "periodic":
            left, right = np.vstack([z, z]), np.vstack([z, self._angles(x) * [-z[1], z[0]]])
        u = np.zeros((len(left) + 1, a.size))
        traces = _derivatives(FAMILIES[self.name], self.shape, z, left, right, inverse.T, a, u)
        if self.name == "periodic":
            return np.add.reduceat(traces, [0, 2, 4]), np.add.reduceat(u, [0, 2, 4])
        order = [*range(terms + 1), terms]
        traces, u = traces[order], u[order]
        traces[terms] = u[terms] = 0
        return traces, u


def blocks(count: int, width: int, cells: int = BLOCK_CELLS) -> list[slice]:
    step = max(cells // max(width, 1), 1)
    return [slice(first, first + step) for first in range(0, count, step)]


def whiten(factor: Floats, rows: Floats) -> Floats:
    """Replace each row by inv(factor) @ row."""
    solved: Floats = blas.dtrsm(1.0, factor, rows.T, lower=1, overwrite_b=1).T
    return solved


def solve(factor: Floats, vector: Floats) -> Floats:
    """inv(factor @ factor') @ vector."""
    solved: Floats = blas.dtrsv(factor, blas.dtrsv(factor, vector, lower=1), lower=1, trans=1)
    return solved


def log_determinant(factor: Floats) -> float:
    return 2 * float(np.log(factor.diagonal()).sum())
