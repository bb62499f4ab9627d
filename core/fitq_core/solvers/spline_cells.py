"""A piecewise cubic as four control points in each cell: the cell of each row, and the curve's values there."""

import numpy as np
from numpy.typing import NDArray

from fitq_core.arrays import Floats, Ints
from fitq_core.solvers.bins import bin_of
from fitq_core.solvers.compiled import inner, kernel
from fitq_core.solvers.quads import Quad

Cells = NDArray[np.uint16]

MOST_BINS = 16_384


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
def frames_of(edges: Floats) -> Floats:
    """Each cell's two ends, and the reciprocal of its width."""
    frames = np.empty((edges.size - 1, 4))
    for cell in range(len(frames)):
        frames[cell, 0], frames[cell, 1] = edges[cell], edges[cell + 1]
        frames[cell, 2] = 1 / (edges[cell + 1] - edges[cell])
    return frames


@inner
def bernstein(x: float, frames: Floats, cell: int) -> Quad:
    """The shares of the cell's control points at x."""
    # Measured from both ends, so that rows close to either keep their digits.
    t, u = (x - frames[cell, 0]) * frames[cell, 2], (frames[cell, 1] - x) * frames[cell, 2]
    return u * u * u, 3 * u * u * t, 3 * u * t * t, t * t * t


@inner
def _shares_anywhere(x: float, frames: Floats, cell: int) -> Quad:
    """The end cells are straight, and so is the curve beyond them."""
    if frames[cell, 0] <= x <= frames[cell, 1]:
        return bernstein(x, frames, cell)
    return (frames[cell, 1] - x) * frames[cell, 2], 0.0, 0.0, (x - frames[cell, 0]) * frames[cell, 2]


@kernel
def add_curve(x: Floats, cells: Cells, edges: Floats, points: Floats, values: Floats) -> None:
    """Add to `values` the curve with these control points, which have a row for each cell."""
    frames = frames_of(edges)
    for i in range(x.size):
        c = cells[i]
        b0, b1, b2, b3 = _shares_anywhere(x[i], frames, c)
        values[i] += b0 * points[c, 0] + b1 * points[c, 1] + b2 * points[c, 2] + b3 * points[c, 3]


@kernel
def lengths(x: Floats, cells: Cells, edges: Floats, starts: Ints, points: Floats, base: Floats) -> Floats:
    """For each column of x, the length of its row of `base` plus curves with vectors for control points.

    `x` and `cells` have a row for each curve, whose `edges` begin at its place in `starts`. One row of `base` may
    serve for all.
    """
    frames, width = frames_of(edges), points.shape[1]
    found, vector = np.empty(x.shape[1]), np.empty(width)
    for i in range(found.size):
        row = np.uint64(min(i, len(base) - 1))
        for j in range(width):
            vector[j] = base[row, j]
        for curve in range(len(x)):
            cell = starts[curve] + cells[curve, i]
            b0, b1, b2, b3 = _shares_anywhere(x[curve, i], frames, cell)
            # A curve has one cell less than it has edges.
            p = 4 * (cell - curve)
            for j in range(width):
                vector[j] += b0 * points[p, j] + b1 * points[p + 1, j] + b2 * points[p + 2, j] + b3 * points[p + 3, j]
        square = 0.0
        for j in range(width):
            square += vector[j] ** 2
        found[i] = np.sqrt(square)
    return found
