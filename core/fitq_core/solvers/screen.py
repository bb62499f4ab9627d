"""Every column's gradient in a wide design, where most are far below their threshold.

Single precision shows which those are, at half the cost. The rest are computed again in double precision.
"""

from typing import NamedTuple

import numpy as np

from fitq_core.arrays import Floats, Ints
from fitq_core.solvers.compiled import kernel
from fitq_core.solvers.problem import row_products
from fitq_core.solvers.thin_products import Matrix, inner_products


class UnitRows(NamedTuple):
    """Each row of a matrix over its length, in single precision."""

    single: Matrix
    lengths: Floats


@kernel
def unit_rows(matrix: Floats) -> UnitRows:
    single, lengths = np.empty(matrix.shape, np.float32), np.empty(len(matrix))
    for j in range(len(matrix)):
        square = 0.0
        for i in range(matrix.shape[1]):
            square += matrix[j, i] * matrix[j, i]
        lengths[j] = np.sqrt(square)
        inverse = 1 / (lengths[j] or 1.0)
        for i in range(matrix.shape[1]):
            single[j, i] = matrix[j, i] * inverse
    return UnitRows(single, lengths)


@kernel
def screen(matrix: Floats, units: UnitRows, vectors: Floats, places: Ints, out: Floats) -> None:
    """out[places[k]] = matrix @ vectors[k]. A product is exact if its size may reach what `out` held for it."""
    (single, sizes), lengths, width, n = unit_rows(vectors), units.lengths, out.shape[1], vectors.shape[1]
    cosines, doubtful, exact = np.empty(out.shape, np.float32), np.empty(width, np.int64), np.empty(width)
    inner_products(units.single, 0, n, single, places, cosines)
    # The most that rounding can do to an inner product of unit vectors.
    error = (n + 4) * 2.0**-24
    for k, place in enumerate(places):
        own, rough, size, count = out[place], cosines[place], sizes[k], 0
        for j in range(width):
            exact[j] = (abs(rough[j]) + error) * (lengths[j] * size) - own[j]
            own[j] = rough[j] * (lengths[j] * size)
        for j in range(width):
            if not exact[j] <= 0:
                doubtful[count] = j
                count += 1
        row_products(matrix, vectors[k], doubtful[:count], exact)
        for c in range(count):
            own[doubtful[c]] = exact[c]
