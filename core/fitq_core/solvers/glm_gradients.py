"""Eta and the gradient for several fits in one pass over the rows.

Each is found as a change from the fit's anchor, its last point. From the anchor 0 in double precision, that is exact.
A change from a near point is small, so single precision serves for it, at half the cost.
"""

from typing import NamedTuple

import numpy as np

from fitq_core.arrays import Flags, Floats, Ints
from fitq_core.solvers.compiled import inner
from fitq_core.solvers.glm_loss import Data, residuals
from fitq_core.solvers.glm_step import Fits
from fitq_core.solvers.thin_products import ROWS_AT_ONCE, Matrix, add_combinations, inner_products

ROWS_PER_BLOCK = 512
# Below this share of nonzero cells, it is quicker to visit only those.
SPARSE = 0.1


class Cells(NamedTuple):
    """The nonzero cells of z, and all of a term that has many: j has those from starts[j] to starts[j + 1]."""

    starts: Ints
    rows: Matrix
    values: Floats


class Anchors(NamedTuple):
    """For each fit, if `known`, the last point at which the rest was computed.

    There are `cells` if z is sparse, and otherwise `single`, which is z / scale.
    """

    single: Matrix
    scale: Floats
    cells: Cells
    loose: Flags
    known: Flags
    b: Floats
    eta: Floats
    residual: Floats
    gradient: Floats


def empty_anchors(z: Floats, fits: Fits, loose: Flags) -> Anchors:
    filled, (width, n) = z != 0, z.shape
    filled[np.count_nonzero(filled, axis=1) > n // 4] = True
    sparse = np.count_nonzero(filled) < SPARSE * z.size
    places = np.flatnonzero(filled if sparse else ())
    starts = places.searchsorted(n * np.arange(width + 1 if sparse else 0))
    scale, single = fits.scale[0], np.empty((0 if sparse else width, n), np.float32)
    if single.size:
        with np.errstate(over="ignore"):
            np.divide(z, scale[:, None], out=single, casting="same_kind")
    arrays = (np.empty(like.shape) for like in (fits.b, fits.eta, fits.eta, fits.b))
    cells = Cells(starts, (places % n).astype(np.uint32), z.take(places))
    return Anchors(single, scale, cells, loose, np.zeros(len(fits.b), bool), *arrays)


@inner
def move_exactly(data: Data, fits: Fits, anchors: Anchors, moving: Ints) -> None:
    for fit in moving:
        for vector in (anchors.b[fit], anchors.eta[fit], anchors.residual[fit], anchors.gradient[fit]):
            vector.fill(0.0)
        anchors.known[fit] = True
        if anchors.cells.starts.size:
            _move_sparse(data, fits, anchors, fit)
    if not anchors.cells.starts.size:
        move(data.z, np.ones(len(data.z)), data, fits, anchors, moving)


@inner
def _move_sparse(data: Data, fits: Fits, anchors: Anchors, fit: int) -> None:
    (starts, rows, values), b, eta, residual = anchors.cells, fits.b[fit], anchors.eta[fit], anchors.residual[fit]
    for j in range(b.size):
        amount = anchors.b[fit, j] = b[j]
        first, last = np.uint64(starts[j]), np.uint64(starts[j + 1])
        if starts[j + 1] - starts[j] == eta.size:
            for cell in range(first, last):
                eta[cell - first] += amount * values[cell]
        elif amount:
            for cell in range(first, last):
                eta[rows[cell]] += amount * values[cell]
    residuals(data.family, data.y, fits.weights[fit], eta, residual)
    for j in range(b.size):
        first, last, total = np.uint64(starts[j]), np.uint64(starts[j + 1]), 0.0
        if starts[j + 1] - starts[j] == eta.size:
            for cell in range(first, last):
                total += values[cell] * residual[cell - first]
        else:
            for cell in range(first, last):
                total += values[cell] * residual[rows[cell]]
        anchors.gradient[fit, j] = total


@inner
def move(matrix: Matrix, scale: Floats, data: Data, fits: Fits, anchors: Anchors, moving: Ints) -> None:
    """`matrix` is z / scale. It is taken a block of rows at a time, so that both products find it in the cache."""
    (width, n), count = matrix.shape, moving.size
    if not count:
        return
    columns, moves = np.zeros(width + ROWS_AT_ONCE, np.int64), np.zeros((count, width + ROWS_AT_ONCE), matrix.dtype)
    used, old_b, new_b = 0, anchors.b, fits.b
    for j in range(width):
        columns[used], changed = j, False
        for k in range(count):
            fit = moving[k]
            moves[k, used], old_b[fit, j] = (new_b[fit, j] - old_b[fit, j]) * scale[j], new_b[fit, j]
            changed |= moves[k, used] != 0
        used += changed
    columns, places = columns[: -(-used // ROWS_AT_ONCE) * ROWS_AT_ONCE], np.arange(count)
    step = ROWS_PER_BLOCK
    block, products = np.empty((count, step), matrix.dtype), np.empty((count, width), matrix.dtype)
    fresh, eta, residual, gradient = np.empty(step), anchors.eta, anchors.residual, anchors.gradient
    for first in range(0, n, step):
        last = min(first + step, n)
        block.fill(0)
        add_combinations(moves, matrix, columns, first, last, block)
        for k, fit in enumerate(moving):
            own, old = eta[fit, first:last], residual[fit, first:last]
            for i in range(own.size):
                own[i] += block[k, i]
            residuals(data.family, data.y[first:last], fits.weights[fit, first:last], own, fresh)
            for i in range(own.size):
                block[k, i], old[i] = fresh[i] - old[i], fresh[i]
        inner_products(matrix, first, last, block, places, products)
        for k, fit in enumerate(moving):
            for j in range(width):
                gradient[fit, j] += products[k, j] * scale[j]
