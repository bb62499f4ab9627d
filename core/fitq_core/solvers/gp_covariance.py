"""The correlation functions of a Gaussian process. Points are the columns of a matrix.

With r^2 = sum(((x - x') / length)^2), a kernel is a function k(r), and its slope is -k'(r) / r.
"""

from math import factorial, log, log1p, sqrt
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from fitq_core.arrays import Floats, Ints, row_blocks
from fitq_core.solvers.compiled import inner, kernel
from fitq_core.solvers.gp_observations import JITTER

# The periodic kernel is the squared exponential of points on a circle.
FAMILIES = {"squared_exponential": 0, "periodic": 0, "matern12": 1, "matern32": 3, "matern52": 5}
RATIONAL = FAMILIES["rational_quadratic"] = 2
# Correlations below exp(-FAR) become 0, as subnormal numbers would slow the factorisation.
FAR = 100.0
_TAYLOR = tuple(1 / factorial(power) for power in range(13, -1, -1))
_LOG_2 = log(2)
_NO_DIAGONAL = np.empty(0)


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
def _fill(family: int, shape: float, rows: Floats, columns: Floats, diagonal: Floats, out: Floats) -> None:
    """With a `diagonal` to add, only the upper triangle."""
    work = np.empty((2, columns.shape[1]))
    for i in range(rows.shape[1]):
        first = i if diagonal.size else 0
        _row(family, shape, rows[:, i], columns, first, out[i][first:], work)
        if diagonal.size:
            out[i, i] = 1 + diagonal[i]


@kernel
def _derivatives(
    family: int, shape: float, z: Floats, left: Floats, right: Floats, inverse: Floats, a: Floats, slots: Ints,
    traces: Floats, u: Floats,
) -> None:  # fmt: skip
    """Pair q of `left` and `right` adds to the place slots[q], and the shape to slots[-1], unless that is negative."""
    n, pairs = z.shape[1], left.shape[0]
    values, work = np.empty(n), np.empty((2, n))
    slope, change = work[0], work[1]
    for i in range(n - 1):
        first, size = i + 1, n - i - 1
        _row(family, shape, z[:, i], z, first, values[:size], work)
        inverse_row, later, own = inverse[i][first:], a[first:], a[i]
        # The shape's turn comes first, while its derivatives are still in `change`.
        for q in range(pairs, -1, -1):
            slot = slots[q if q < pairs else slots.size - 1]
            if slot < 0:
                continue
            if q < pairs:
                lefts, rights, left_at, right_at = left[q][first:], right[q][first:], left[q, i], right[q, i]
                for j in range(size):
                    change[j] = slope[j] * (lefts[j] - left_at) * (rights[j] - right_at)
            trace, product, target = 0.0, 0.0, u[slot][first:]
            for j in range(size):
                trace += change[j] * inverse_row[j]
                product += change[j] * later[j]
                target[j] += change[j] * own
            traces[slot] += 2 * trace
            u[slot, i] += product


class Correlation(NamedTuple):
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
        rows, columns = np.ascontiguousarray(rows), np.ascontiguousarray(columns)
        _fill(FAMILIES[self.name], self.shape, rows, columns, _NO_DIAGONAL, out)
        return out

    def factor(self, z: Floats, diagonal: Floats, out: Floats, explained: Floats | None = None) -> bool:
        """Factorise k(z, z) + diag(diagonal) - explained @ explained', if that can be done.

        The factor takes the lower triangle of `out`, which is column-major.
        """
        _fill(FAMILIES[self.name], self.shape, z, z, diagonal, out.T)
        if explained is not None:
            blas.dsyrk(-1.0, explained.T, beta=1.0, c=out, trans=1, lower=1, overwrite_c=1)
        return not lapack.dpotrf(out, lower=1, clean=0, overwrite_a=1)[1]

    def times(self, new: Floats, z: Floats, vector: Floats) -> Floats:
        """k(new, z) @ vector, without the whole matrix."""
        parts = (self.between(new[:, some], z) @ vector for some in row_blocks(new.shape[1], vector.size, 2**15))
        return np.concatenate([np.empty(0), *parts])

    def add_derivatives(
        self, x: Floats, z: Floats, inverse: Floats, a: Floats, slots: Ints, traces: Floats, u: Floats
    ) -> None:
        """Add tr(inverse @ D) to `traces` and D @ a to `u`, for derivatives D of k(z, z) in logarithms.

        `slots` has the place, or -1, of every term's length, the period and the shape. `inverse` is a lower triangle.
        """
        left, right = z, z
        if self.name == "periodic":
            left, right = np.vstack([z, z]), np.vstack([z, self._angles(x) * [-z[1], z[0]]])
            slots = slots[[0, 0, 1, 1, 2]]
        _derivatives(FAMILIES[self.name], self.shape, z, left, right, inverse.T, a, slots, traces, u)


def factorise(
    correlation: Correlation, z: Floats, diagonal: Floats, room: Floats | None = None, explained: Floats | None = None
) -> tuple[Floats, Floats]:
    """What `Correlation.factor` gives, and the diagonal, which is raised if there is no factor."""
    room = np.zeros((diagonal.size, diagonal.size), order="F") if room is None else room
    jitter = JITTER
    while not correlation.factor(z, diagonal, room, explained) and jitter < 1:
        diagonal, jitter = np.maximum(diagonal, jitter), 10 * jitter
    return room, diagonal


def whiten(factor: Floats, rows: Floats) -> Floats:
    """Replace each row by inv(factor) @ row."""
    solved: Floats = blas.dtrsm(1.0, factor, rows.T, lower=1, overwrite_b=1).T
    return solved


def solve(factor: Floats, vector: Floats) -> Floats:
    """inv(factor @ factor') @ vector."""
    solved: Floats = blas.dtrsv(factor, blas.dtrsv(factor, vector, lower=1), lower=1, trans=1)
    return solved


def squares(rows: Floats) -> Floats:
    """Each row's squared length."""
    return np.asarray(np.einsum("ij,ij->i", rows, rows))


def log_determinant(factor: Floats) -> float:
    return 2 * float(np.add.reduce(np.log(factor.diagonal())))
