"""Passes over the rows that stand in for a spline's n x k basis matrix.

In a cell every basis function is a cubic, so sums of Bernstein polynomials over the cell's rows give all
cross-products exactly. Those of the basis with itself are sums of positive numbers, and lose no digits.
"""

from collections.abc import Callable

import numpy as np

from fitq_core.arrays import Floats, Ints
from fitq_core.solvers.compiled import inner, kernel
from fitq_core.solvers.quads import add_scaled
from fitq_core.solvers.spline_cells import Cells, bernstein, frames_of

# One running sum of a million equal numbers drifts enough to hide that two columns are dependent.
ROWS_IN_A_SUM = 2**14


def in_blocks(sums_of: Callable[[slice], Floats], rows: int) -> Floats:
    """Add up a table of sums over some rows at a time."""
    sums = sums_of(slice(ROWS_IN_A_SUM))
    step = max(ROWS_IN_A_SUM, sums.size)
    for start in range(ROWS_IN_A_SUM, rows, step):
        sums += sums_of(slice(start, start + step))
    return sums


@kernel
def totals(y: Floats, w: Floats) -> tuple[float, float, float]:
    """The sums of w, w y and w y^2."""
    sums = np.zeros(3)
    for start in range(0, y.size, ROWS_IN_A_SUM):
        some_y, some_w = y[start : start + ROWS_IN_A_SUM], w[start : start + ROWS_IN_A_SUM]
        weight = first = second = 0.0
        for i in range(some_y.size):
            weight += some_w[i]
            first += some_w[i] * some_y[i]
            second += some_w[i] * some_y[i] * some_y[i]
        sums[0], sums[1], sums[2] = sums[0] + weight, sums[1] + first, sums[2] + second
    return sums[0], sums[1], sums[2]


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
    k, sums, largest = pieces.shape[1], np.zeros((len(envelope), 16)), 0.0
    for first_row in range(0, x.size, ROWS_IN_A_SUM):
        rows = slice(first_row, first_row + ROWS_IN_A_SUM)
        more, peak = _cell_sums(x[rows], cells[rows], edges, envelope, y[rows], w[rows])
        largest = max(largest, peak)
        for cell in range(len(sums)):
            for p in range(16):
                sums[cell, p] += more[cell, p]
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
