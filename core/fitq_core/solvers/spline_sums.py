"""Passes over the rows that stand in for a spline's n x k basis matrix.

In a cell every basis function is a cubic, so sums of Bernstein polynomials over the cell's rows give all
cross-products exactly. Those of the basis with itself are sums of positive numbers, and lose no digits.
"""

import numpy as np
from numpy.typing import NDArray

from fitq_core.arrays import Floats
from fitq_core.solvers.bezier import bernstein
from fitq_core.solvers.bins import bin_of
from fitq_core.solvers.compiled import inner, kernel

Cells = NDArray[np.uint16]

MOST_BINS = 16_384
inner(bernstein)


@kernel
def drop_repeats(ordered: Floats) -> int:
    """Move the distinct values to the front, and count them."""
    repeats, later = 0, ordered[1:]
    for i in range(later.size):
        repeats += later[i] == ordered[i]
    if not repeats:
        return ordered.size
    count, last = np.uint64(1), ordered[0]
    for value in later:
        ordered[count] = value
        count += np.uint64(value != last)
        last = value
    return int(ordered.size - repeats)


@kernel
def locate(x: Floats, knots: Floats) -> Cells:
    """How many knots lie at or below each x. Only a row that shares its narrow bin with a knot needs a search."""
    bins, middle_span = min(x.size // 8 + 2, MOST_BINS), knots[-1 - knots.size // 4] - knots[knots.size // 4]
    # The end knots may be far outliers, which would leave all the others in one bin.
    low, high = max(knots[0], knots[1] - 4 * middle_span), min(knots[-1], knots[-2] + 4 * middle_span)
    last, scale, below = bins - 1.0, (bins - 1) / (high - low), np.zeros(bins + 1, np.uint16)
    for knot in knots:
        below[bin_of(knot, low, scale, last) + 1] += 1
    for each in range(bins):
        below[each + 1] += below[each]
    cells, through = np.empty(x.size, np.uint16), below[1:]
    for i in range(x.size):
        place = bin_of(x[i], low, scale, last)
        least, most = np.int64(below[place]), np.int64(through[place])
        while least < most:
            middle = (least + most) >> 1
            if x[i] >= knots[middle]:
                least = middle + 1
            else:
                most = middle
        cells[i] = least
    return cells


@inner
def _frames(edges: Floats) -> Floats:
    """Each cell's two ends, and the reciprocal of its width."""
    frames = np.empty((edges.size - 1, 4))
    for cell in range(len(frames)):
        frames[cell, 0], frames[cell, 1] = edges[cell], edges[cell + 1]
        frames[cell, 2] = 1 / (edges[cell + 1] - edges[cell])
    return frames


@kernel
def totals(y: Floats, w: Floats) -> tuple[float, float, float]:
    weight = first = second = 0.0
    for i in range(y.size):
        weight += w[i]
        first += w[i] * y[i]
        second += w[i] * y[i] * y[i]
    return weight, first, second


@inner
def _cell_sums(x: Floats, cells: Cells, edges: Floats, envelope: Floats, y: Floats, w: Floats) -> tuple[Floats, float]:
    """For the Bernstein values b of each cell: the sums of w b b', w y b and b; and the envelope's largest value."""
    frames, largest = _frames(edges), 0.0
    sums = np.zeros((len(frames), 16))
    for i in range(x.size):
        c = cells[i]
        b0, b1, b2, b3 = bernstein(x[i], frames[c, 0], frames[c, 1], frames[c, 2])
        largest = max(largest, b0 * envelope[c, 0] + b1 * envelope[c, 1] + b2 * envelope[c, 2] + b3 * envelope[c, 3])
        w0, w3, wy = w[i] * b0, w[i] * b3, w[i] * y[i]
        # b[p] b[q] is a multiple of a product that depends only on p + q.
        sums[c, 0] += w0 * b0
        sums[c, 1] += w0 * b1
        sums[c, 2] += w0 * b2
        sums[c, 3] += w0 * b3
        sums[c, 4] += w3 * b1
        sums[c, 5] += w3 * b2
        sums[c, 6] += w3 * b3
        sums[c, 7] += wy * b0
        sums[c, 8] += wy * b1
        sums[c, 9] += wy * b2
        sums[c, 10] += wy * b3
        sums[c, 11] += b0
        sums[c, 12] += b1
        sums[c, 13] += b2
        sums[c, 14] += b3
    return sums, largest


@kernel
def add_own_sums(
    x: Floats, cells: Cells, edges: Floats, pieces: Floats, envelope: Floats, y: Floats, w: Floats,
    start: int, gram: Floats, target: Floats,
) -> tuple[Floats, float]:  # fmt: skip
    """Add the products of the B-splines, which begin at `start`, with themselves, the intercept and y.

    Return their unweighted means, and the envelope's largest value.
    """
    (sums, largest), k = _cell_sums(x, cells, edges, envelope, y, w), pieces.shape[1]
    means = np.zeros(k)
    for row in range(len(pieces)):
        cell, p = row // 4, row % 4
        first, last = max(cell - 2, 0), min(cell + 2, k)
        for i in range(first, last):
            target[start + i] += pieces[row, i] * sums[cell, 7 + p]
            means[i] += pieces[row, i] * sums[cell, 11 + p] / x.size
            for q in range(4):
                multiple = 1 if p % 3 == 0 or q % 3 == 0 else 9 if p != q else 3
                product = pieces[row, i] * multiple * sums[cell, p + q]
                # Bernstein values add up to 1.
                gram[0, start + i] += product
                for j in range(first, last):
                    gram[start + i, start + j] += product * pieces[4 * cell + q, j]
    return means, largest


@kernel
def pair_sums(x: Floats, cells: Cells, edges: Floats, z: Floats, z_cells: Cells, z_edges: Floats, w: Floats) -> Floats:
    """The sums of w b b', between the Bernstein values of two columns."""
    frames, z_frames = _frames(edges), _frames(z_edges)
    sums = np.zeros((len(frames), 4, len(z_frames), 4))
    for i in range(x.size):
        c, d = cells[i], z_cells[i]
        a = bernstein(x[i], frames[c, 0], frames[c, 1], frames[c, 2])
        b = bernstein(z[i], z_frames[d, 0], z_frames[d, 1], z_frames[d, 2])
        for p in range(4):
            share = w[i] * a[p]
            for q in range(4):
                sums[c, p, d, q] += share * b[q]
    return sums.reshape(4 * len(frames), -1)


@kernel
def term_sums(x: Floats, cells: Cells, edges: Floats, weighted: Floats) -> Floats:
    """The sums of b times each row of `weighted`."""
    frames = _frames(edges)
    sums = np.zeros((len(weighted), len(frames), 4))
    for term in range(len(weighted)):
        for i in range(x.size):
            c, value = cells[i], weighted[term, i]
            b = bernstein(x[i], frames[c, 0], frames[c, 1], frames[c, 2])
            for p in range(4):
                sums[term, c, p] += value * b[p]
    return sums.reshape(len(weighted), -1)


@kernel
def subtract(x: Floats, cells: Cells, edges: Floats, points: Floats, residuals: Floats) -> None:
    """Take away the curve with these control points, which have a row for each cell."""
    frames = _frames(edges)
    for i in range(x.size):
        c = cells[i]
        b0, b1, b2, b3 = bernstein(x[i], frames[c, 0], frames[c, 1], frames[c, 2])
        residuals[i] -= b0 * points[c, 0] + b1 * points[c, 1] + b2 * points[c, 2] + b3 * points[c, 3]
