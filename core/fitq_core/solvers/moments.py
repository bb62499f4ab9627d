"""Cross-products of Z = [X, y, 1], fold by fold, and the errors of linear fits on held-out rows.

A typical value is first taken from each column, so that a large offset costs no digits. A fit is a
vector u = (slopes, -1, intercept) in those shifted units, whose residuals are -Z u.
"""

from typing import NamedTuple

import numpy as np

from fitq_core.arrays import Floats, Ints
from fitq_core.solvers import blas
from fitq_core.solvers.compiled import inner, kernel

SHIFT_SAMPLE = 15
ROWS_PER_PRODUCT = 256
BLOCK_CELLS = 2**21
# Rows are multiplied cell by cell if no more than one cell in this many differs from its column's typical value.
SPARSE = 8


class Rows(NamedTuple):
    """Term j is matrix[places[j]], so a fit on plain columns copies nothing."""

    matrix: Floats
    places: Ints
    y: Floats
    weights: Floats


@inner
def _column(rows: Rows, j: int) -> Floats:
    return rows.matrix[rows.places[j]] if j < rows.places.size else rows.y


@kernel
def typical_values(rows: Rows) -> Floats:
    """For each term and y, the median of some spread rows: unlike a mean, it ignores an outlier."""
    n, width = rows.y.size, rows.places.size + 1
    count = min(n, SHIFT_SAMPLE)
    sample = np.empty((count, width))
    for k in range(count):
        i = (2 * k + 1) * n // (2 * count)
        for j in range(width - 1):
            sample[k, j] = rows.matrix[rows.places[j], i]
        sample[k, width - 1] = rows.y[i]
    # A bubble sort has no branches, so it sorts all columns at once.
    for settled in range(count // 2 + 1):
        for k in range(count - 1 - settled):
            low, high = sample[k], sample[k + 1]
            for j in range(width):
                low[j], high[j] = min(low[j], high[j]), max(low[j], high[j])
    median: Floats = sample[(count - 1) // 2]
    return median


@kernel
def gather(rows: Rows, shift: Floats, picked: Ints, weighted: bool, out: Floats) -> None:
    """Write Z' for the picked rows into the first columns of `out`, times root weights if `weighted`."""
    scale = out[shift.size]
    for k in range(picked.size):
        scale[k] = np.sqrt(rows.weights[picked[k]]) if weighted else 1.0
    for j in range(shift.size):
        source, target, typical = _column(rows, j), out[j], shift[j]
        for k in range(picked.size):
            target[k] = (source[np.uint64(picked[k])] - typical) * scale[k]


@inner
def sort_by_group(groups: Ints, count: int) -> tuple[Ints, Ints]:
    """Positions ordered by group, and where each group starts among them."""
    starts = np.zeros(count + 1, np.int64)
    for group in groups:
        starts[group + 1] += 1
    for group in range(count):
        starts[group + 1] += starts[group]
    order, cursor = np.empty(groups.size, np.int64), starts.copy()
    for i, group in enumerate(groups):
        order[cursor[group]] = i
        cursor[group] += 1
    return order, starts


@inner
def _add_sparse_rows(rows: Rows, shift: Floats, groups: Ints, first: int, last: int, out: Floats) -> bool:
    """Add these rows' moments if all are sparse, as the indicators of many levels make them."""
    most, filled = shift.size // SPARSE, 0
    for j in range(shift.size):
        filled += _column(rows, j)[first] != shift[j]
    if filled > most:
        return False
    counts = np.zeros(last - first, np.int64)
    places, values = np.empty((counts.size, most + 1), np.uint32), np.empty((counts.size, most + 1))
    for j in range(shift.size):
        source, typical = _column(rows, j)[first:last], shift[j]
        for i in range(source.size):
            if source[i] != typical:
                if counts[i] == most:
                    return False
                places[i, counts[i]], values[i, counts[i]] = j, source[i] - typical
                counts[i] += 1
    for i, count in enumerate(counts):
        places[i, count], values[i, count], group = shift.size, 1.0, groups[first + i]
        for a in range(count + 1 if group < len(out) else 0):
            weighted = rows.weights[first + i] * values[i, a]
            for b in range(a, count + 1):
                out[group, places[i, a], places[i, b]] += weighted * values[i, b]
    return True


@kernel
def moments_by_group(rows: Rows, shift: Floats, groups: Ints, out: Floats) -> None:
    """The upper triangle of Z'WZ for each group of rows, reading the table once from start to end.

    Rows of the group len(out) are left out.
    """
    n, count, width = groups.size, out.shape[0], shift.size + 1
    step = min(n, ROWS_PER_PRODUCT * count, max(BLOCK_CELLS // width, ROWS_PER_PRODUCT))
    # Rows a power of two apart would compete for the same cache sets.
    block = np.empty((width, step // 16 * 16 + 24))
    targets, roots = np.empty(step, np.uint32), np.empty(step)
    out.fill(0.0)
    for first in range(0, n, step):
        if _add_sparse_rows(rows, shift, groups, first, min(first + step, n), out):
            continue
        picked, starts = sort_by_group(groups[first : first + step], count + 1)
        for k, i in enumerate(picked):
            targets[i], roots[i] = k, np.sqrt(rows.weights[first + i])
            block[width - 1, k] = roots[i]
        # Unlike `gather`, this reads the table in order, which lets the processor fetch ahead.
        for j in range(width - 1):
            source, target, typical = _column(rows, j)[first : first + step], block[j], shift[j]
            for i in range(source.size):
                target[targets[i]] = (source[i] - typical) * roots[i]
        for group in range(count):
            blas.add_gram(out[group], 1.0, block[:, starts[group] : starts[group + 1]])


@inner
def sum_others(moments: Floats, left_out: int, out: Floats) -> None:
    """Sum the other groups: subtracting one from the total cancels badly on outliers."""
    total = out.reshape(-1)
    total.fill(0.0)
    for group in range(moments.shape[0]):
        if group != left_out:
            part = moments[group].reshape(-1)
            for k in range(total.size):
                total[k] += part[k]


@inner
def squared_errors(moments: Floats, fits: Floats, out: Floats, cancelled: float) -> bool:
    """Each fit's weighted sum of squared residuals, u'Mu. False if one is below this share of its terms' size."""
    width = fits.shape[1]
    half = fits.copy()
    blas.times_upper(half, moments)
    diagonal = np.empty(width)
    for j in range(width):
        diagonal[j] = moments[j, j]
    for m in range(fits.shape[0]):
        upper = size = 0.0
        for j in range(width):
            upper += half[m, j] * fits[m, j]
            size += diagonal[j] * fits[m, j] ** 2
        out[m] = 2 * upper - size
        if out[m] < cancelled * size:
            return False
    return True


@kernel
def add_errors(residuals: Floats, picked: Ints, weights: Floats, absolute: bool, out: Floats) -> None:
    """Add the picked rows' weighted errors to out[0], and their weighted squares to out[1]."""
    for m in range(residuals.shape[0]):
        errors = squares = 0.0
        for k in range(picked.size):
            error = abs(residuals[m, k]) if absolute else residuals[m, k] ** 2
            errors += weights[np.uint64(picked[k])] * error
            squares += weights[np.uint64(picked[k])] * error * error
        out[0, m] += errors
        out[1, m] += squares


@inner
def errors_from_rows(rows: Rows, shift: Floats, picked: Ints, fits: Floats, absolute: bool) -> Floats:
    """What `add_errors` sums, for each fit on the picked rows."""
    out = np.zeros((2, fits.shape[0]))
    step = min(picked.size, ROWS_PER_PRODUCT + 8)
    block, residuals = np.empty((fits.shape[1], step)), np.empty((fits.shape[0], step))
    for first in range(0, picked.size, step):
        some = picked[first : first + step]
        gather(rows, shift, some, False, block)
        blas.multiply(residuals[:, : some.size], 0.0, 1.0, fits, block[:, : some.size], False, False)
        add_errors(residuals, some, rows.weights, absolute, out)
    return out
