"""Local polynomials at runs of targets that lie close and have like bandwidths, at a cost that no window size changes.

A block has one variable t = (x - centre) / scale. Each target's kernel is a polynomial or a series in t, so its sums
follow from the block's moments of t. Nothing is interpolated, and a target whose fit is not firm is left for later.
"""

import numpy as np

from fitq_core.arrays import Floats
from fitq_core.solvers.compiled import inner, kernel
from fitq_core.solvers.local_point import (
    COMPACT_END,
    COMPACT_NODE,
    DECAY,
    FIRMNESS,
    GAUSSIAN_NODE,
    INFLUENCE,
    MEAN,
    TRICUBE,
    VARIANCE,
    exp_negative,
    solve,
)
from fitq_core.solvers.stand_ins import gather, seek, unsigned, variable

# A block's length in bandwidths, and how much its bandwidths may differ. The squared kernel needs a smaller block.
BLOCK_LENGTH = 0.4
BLOCK_SPREAD = 0.14
FOR_VARIANCE = 0.6
SERIES = 28
# Below these, fitting point by point is quicker.
FEWEST_TARGETS = 5
FEWEST_ROWS_PER_POWER = 12
# Not a power of two, so that a column of a table spreads over the cache.
CHUNK = 112

# Where `sums` has those of wK t^k, wyK t^k and wK^2 t^k, and then each target's own t.
W, WY, WKK, AT = 0, 5, 8, 13


@inner
def _block(z: Floats, h: Floats, start: int, with_variance: bool) -> tuple[int, float, float, float]:
    """The end, centre, scale and largest bandwidth of the block that starts here."""
    least = most = h[start]
    stop, share = start + 1, FOR_VARIANCE if with_variance else 1.0
    while stop < z.size:
        low, high = min(least, h[stop]), max(most, h[stop])
        if not (z[stop] - z[start] < share * BLOCK_LENGTH * low and high - low <= share * BLOCK_SPREAD * low):
            break
        least, most, stop = low, high, stop + 1
    return stop, z[start] + (z[stop - 1] - z[start]) / 2, least * np.sqrt(2 / (1 + (least / most) ** 2)), most


@inner
def _moments(near: Floats, held: int, count: int, moments: Floats, row: int) -> None:
    """Sum powers of near[0], four at a time, times near[3] and near[4], which are used up. It fills two rows."""
    for m in range(0, count, 4):
        w0 = w1 = w2 = w3 = y0 = y1 = y2 = y3 = 0.0
        for j in range(held):
            t, w, wy = near[0, j], near[3, j], near[4, j]
            t2, wt, wyt = t * t, w * t, wy * t
            w0, w1, w2, w3 = w0 + w, w1 + wt, w2 + w * t2, w3 + wt * t2
            y0, y1, y2, y3 = y0 + wy, y1 + wyt, y2 + wy * t2, y3 + wyt * t2
            near[3, j], near[4, j] = w * (t2 * t2), wy * (t2 * t2)
        moments[row, m], moments[row, m + 1], moments[row, m + 2], moments[row, m + 3] = w0, w1, w2, w3
        moments[row + 1, m], moments[row + 1, m + 1], moments[row + 1, m + 2], moments[row + 1, m + 3] = y0, y1, y2, y3


@inner
def _solve_chunk(sums: Floats, count: int, degree: int, size: float, fits: Floats, start: int) -> None:
    """`size` is that of the weights behind the sums, to which their errors are proportional."""
    first, inverse = unsigned(start), 1 / size
    for i in range(unsigned(count)):
        at = sums[AT, i]
        m = sums[W, i], sums[W + 1, i], sums[W + 2, i], sums[W + 3, i], sums[W + 4, i]
        v = sums[WKK, i], sums[WKK + 1, i], sums[WKK + 2, i], sums[WKK + 3, i], sums[WKK + 4, i]
        l0, l1, l2, least = solve(m, at, degree)
        fits[MEAN, first + i] = l0 * sums[WY, i] + l1 * sums[WY + 1, i] + l2 * sums[WY + 2, i]
        fits[INFLUENCE, first + i], fits[FIRMNESS, first + i] = l0 + at * (l1 + at * l2), least * inverse
        fits[VARIANCE, first + i] = (
            l0 * (l0 * v[0] + 2 * (l1 * v[1] + l2 * v[2])) + l1 * (l1 * v[2] + 2 * l2 * v[3]) + l2 * (l2 * v[4])
        )


@inner
def _add_series(series: Floats, count: int, moments: Floats, row: int, powers: int, sums: Floats, into: int) -> None:
    for k in range(powers):
        for i in range(count):
            total = 0.0
            for m in range(SERIES):
                total += series[m, i] * moments[row, k + m]
            sums[into + k, i] = total


@kernel
def fit_gaussian_blocks(
    points: Floats, tree: Floats, z: Floats, h: Floats, degree: int, reach: float, with_variance: bool, fits: Floats
) -> None:
    """A target's kernel is the block's times exp(g + a t + b t^2), whose series has c_m = (a c_m-1 + 2b c_m-2) / m."""
    near, moments = np.empty((6, points.shape[1])), np.empty((4, SERIES + 4))
    series, exponent, sums = np.empty((SERIES, CHUNK)), np.empty((2, CHUNK)), np.zeros((AT + 1, CHUNK))
    first = last = stop = variable(0)
    while stop < z.size:
        start = stop
        stop, centre, scale, most = _block(z, h, start, with_variance)
        if stop - start < FEWEST_TARGETS:
            continue
        first, last = seek(points, z[start], -reach * most, first), seek(points, z[stop - 1], reach * most, last)
        held = gather(points, tree, first, last, centre, GAUSSIAN_NODE * scale, near, variable(0))
        total = 0.0
        for j in range(held):
            near[0, j] /= scale
            near[5, j] = exp_negative(DECAY * near[0, j] ** 2)
            total += near[1, j]
        for power in range(1, 2 + with_variance):
            for j in range(held):
                k = near[5, j] if power == 1 else near[5, j] ** 2
                near[3, j], near[4, j] = near[1, j] * k, near[2, j] * k
            _moments(near, held, SERIES + 2 * degree, moments, 2 * power - 2)

        for chunk in range(start, stop, CHUNK):
            count, offset = min(CHUNK, stop - chunk), unsigned(chunk)
            for power in range(1, 2 + with_variance):
                for i in range(unsigned(count)):
                    at, decay = (z[offset + i] - centre) / scale, power * DECAY * (scale / h[offset + i]) ** 2
                    sums[AT, i], exponent[0, i], exponent[1, i] = at, 2 * decay * at, 2 * (power * DECAY - decay)
                    series[0, i] = exp_negative(decay * at * at)
                    series[1, i] = series[0, i] * exponent[0, i]
                for m in range(2, SERIES):
                    for i in range(count):
                        series[m, i] = (exponent[0, i] * series[m - 1, i] + exponent[1, i] * series[m - 2, i]) * (1 / m)
                _add_series(series, count, moments, 2 * power - 2, 2 * degree + 1, sums, W if power == 1 else WKK)
                if power == 1:
                    _add_series(series, count, moments, variable(1), degree + 1, sums, variable(WY))
            # Rows in the tails count for little, but the series is at its worst there.
            _solve_chunk(sums, count, degree, moments[0, 0] + total / 100, fits, chunk)


@inner
def _apply_factor(table: Floats, row: int, powers: int, factor: Floats, side: int, count: int) -> None:
    """Turn these moments, in place, into those weighted by each target's cubic in t. Three more are read."""
    for m in range(row, row + powers):
        for i in range(count):
            table[m, i] = (
                factor[4 * side, i] * table[m, i]
                + factor[4 * side + 1, i] * table[m + 1, i]
                + factor[4 * side + 2, i] * table[m + 2, i]
                + factor[4 * side + 3, i] * table[m + 3, i]
            )


@kernel
def fit_compact_blocks(
    points: Floats, tree: Floats, z: Floats, h: Floats, shape: int, degree: int, with_variance: bool, fits: Floats
) -> None:
    """On each side of a target, the kernel is a power of the factor 1 - |u|^3 or 1 - u^2.

    The window's start, the target and the window's end only move right, and each keeps the moments of all it passed.
    """
    order, factors = (3, 3) if shape == TRICUBE else (2, 1)
    powers = 2 * degree + 1 + order * factors * (1 + with_variance)
    near, passed, edges = np.empty((5, points.shape[1])), np.zeros((6, powers + 3)), np.zeros(3, np.int64)
    # The moments of w and of wy left of the target, then those right of it.
    table, factor, sums = np.zeros((4 * powers + 1, CHUNK)), np.empty((8, CHUNK)), np.zeros((AT + 1, CHUNK))
    stop = variable(0)
    while stop < z.size:
        start = stop
        stop, centre, scale, _ = _block(z, h, start, with_variance)
        if stop - start < FEWEST_TARGETS:
            continue
        for edge in range(3):
            edges[edge] = seek(points, z[start], (edge - 1) * COMPACT_END * h[start], edges[edge])
        if edges[2] - edges[0] < FEWEST_ROWS_PER_POWER * powers:
            continue
        for edge in range(3):
            held = gather(
                points, tree, edges[max(edge - 1, 0)], edges[edge], centre, COMPACT_NODE * scale, near, variable(0)
            )
            for j in range(held):
                near[0, j], near[3, j], near[4, j] = near[0, j] / scale, near[1, j], near[2, j]
            _moments(near, held, powers, passed, 2 * edge)
        for m in range(powers):
            passed[4, m] += passed[2, m]
            passed[5, m] += passed[3, m]

        for chunk in range(start, stop, CHUNK):
            count, offset = min(CHUNK, stop - chunk), unsigned(chunk)
            for i in range(count):
                for edge in range(3):
                    j, end = edges[edge], (edge - 1) * COMPACT_END * h[chunk + i]
                    while j < points.shape[1] and points[0, j] - z[chunk + i] < end:
                        t, w, wy, power = (points[0, j] - centre) / scale, points[1, j], points[2, j], 1.0
                        for m in range(powers):
                            passed[2 * edge, m] += w * power
                            passed[2 * edge + 1, m] += wy * power
                            power *= t
                        j += 1
                    edges[edge] = j
                for part in range(4):
                    for m in range(powers):
                        table[part * powers + m, i] = passed[part + 2, m] - passed[part, m]
            for i in range(unsigned(count)):
                at, a = (z[offset + i] - centre) / scale, scale / h[offset + i]
                b, sums[AT, i] = -a * at, at  # u = a t + b
                if shape == TRICUBE:
                    factor[0, i], factor[1, i], factor[2, i], factor[3, i] = (
                        1 + b**3,
                        3 * a * b * b,
                        3 * a * a * b,
                        a**3,
                    )
                    factor[4, i], factor[5, i], factor[6, i], factor[7, i] = (
                        1 - b**3,
                        -3 * a * b * b,
                        -3 * a * a * b,
                        -(a**3),
                    )
                else:
                    factor[0, i], factor[1, i], factor[2, i], factor[3, i] = 1 - b * b, -2 * a * b, -a * a, 0.0
                    factor[4, i], factor[5, i], factor[6, i], factor[7, i] = 1 - b * b, -2 * a * b, -a * a, 0.0
            for into in (W, WY, WKK):
                if into == WKK and not with_variance:
                    break
                row, wanted = (powers, degree + 1) if into == WY else (0, 2 * degree + 1)
                kept = powers - order * factors if into == W else wanted
                for left in range(factors - 1, -1, -1):
                    for side in range(2):
                        _apply_factor(table, row + 2 * side * powers, kept + order * left, factor, side, count)
                for k in range(wanted):
                    for i in range(count):
                        sums[into + k, i] = table[row + k, i] + table[row + 2 * powers + k, i]
            _solve_chunk(sums, count, degree, passed[4, 0], fits, chunk)
