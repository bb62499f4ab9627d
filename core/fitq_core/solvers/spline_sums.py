"""Passes over the rows that stand in for a spline's n x k basis matrix.

In a cell every basis function is a cubic, so sums of Bernstein polynomials over the cell's rows give all
cross-products exactly. Those of the basis with itself are sums of positive numbers, and lose no digits.
"""

import numpy as np

from fitq_core.arrays import Floats, Ints
from fitq_core.solvers.compiled import inner, kernel
from fitq_core.solvers.quads import add_scaled
from fitq_core.solvers.spline_cells import Cells, bernstein, frames_of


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
    frames, largest = frames_of(edges), 0.0
    sums = np.zeros((len(frames), 16))
    for i in range(x.size):
        c = cells[i]
        b0, b1, b2, b3 = b = bernstein(x[i], frames, c)
        largest = max(largest, b0 * envelope[c, 0] + b1 * envelope[c, 1] + b2 * envelope[c, 2] + b3 * envelope[c, 3])
        # b[p] b[q] is a multiple of a product that depends only on p + q.
        add_scaled(sums, 16 * c, w[i] * b0, b)
        add_scaled(sums, 16 * c + 4, w[i] * b3, b)
        add_scaled(sums, 16 * c + 8, w[i] * y[i], b)
        add_scaled(sums, 16 * c + 12, 1.0, b)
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
            target[start + i] += pieces[row, i] * sums[cell, 8 + p]
            means[i] += pieces[row, i] * sums[cell, 12 + p] / x.size
            for q in range(4):
                multiple = 1 if p % 3 == 0 or q % 3 == 0 else 9 if p != q else 3
                product = pieces[row, i] * multiple * sums[cell, p + q + (p + q > 3)]
                # Bernstein values add up to 1.
                gram[0, start + i] += product
                for j in range(first, last):
                    gram[start + i, start + j] += product * pieces[4 * cell + q, j]
    return means, largest


@kernel
def pair_sums(x: Floats, cells: Cells, edges: Floats, z: Floats, z_cells: Cells, z_edges: Floats, w: Floats) -> Floats:
    """The sums of w b b', between the Bernstein values of two columns."""
    frames, z_frames = frames_of(edges), frames_of(z_edges)
    width = 4 * len(z_frames)
    sums = np.zeros((4 * len(frames), width))
    for i in range(x.size):
        c, d = cells[i], z_cells[i]
        a, b = bernstein(x[i], frames, c), bernstein(z[i], z_frames, d)
        for p in range(4):
            add_scaled(sums, (4 * c + p) * width + 4 * d, w[i] * a[p], b)
    return sums


@kernel
def term_sums(x: Floats, cells: Cells, edges: Floats, weighted: Floats) -> Floats:
    """The sums of b times each row of `weighted`."""
    frames = frames_of(edges)
    width = 4 * len(frames)
    sums = np.zeros((len(weighted), width))
    for i in range(x.size):
        b = bernstein(x[i], frames, cells[i])
        for term in range(len(weighted)):
            add_scaled(sums, term * width + 4 * cells[i], weighted[term, i], b)
    return sums


@kernel
def level_sums(x: Floats, cells: Cells, edges: Floats, codes: Ints, levels: int, w: Floats) -> Floats:
    """The sums of w b over the rows of each level."""
    frames = frames_of(edges)
    width = 4 * len(frames)
    sums = np.zeros((levels, width))
    for i in range(x.size):
        add_scaled(sums, codes[i] * width + 4 * cells[i], w[i], bernstein(x[i], frames, cells[i]))
    return sums
