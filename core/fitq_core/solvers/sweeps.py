"""Weighted least squares on a changing set of columns, by sweeping their Gram matrix G one column at a time.

Row 0 of `x` is all ones, so the first sweep centres; the last row is the response. As in `homotopy`, a column's
`level` is its coefficient while it is active and its product with the residual otherwise. Here the sweeps are only
listed, never applied to G: a path then costs no more than the rows of G that it visits.
"""

from typing import NamedTuple

import numpy as np

from fitq_core.arrays import Floats, Ints
from fitq_core.solvers import blas
from fitq_core.solvers.compiled import inner
from fitq_core.solvers.problem import subtract_rows

# A column is aliased once less than this share of its squared length is unexplained.
ALIASED = 1e-11
# Of two candidates the later must be better by this factor, so that rounding never breaks a tie.
TIE = 1 + 1e-9
ROWS_AT_ONCE = 256
# Up to this many columns, a general product is quicker than one that uses symmetry.
FEW_COLUMNS = 32


class Tableau(NamedTuple):
    x: Floats
    weights: Floats  # they sum to 1
    gram: Floats  # its upper triangle; empty if rows of G are computed as they are needed
    block: Floats  # scratch for some rows of every column
    scratch: Floats  # a number for each row
    updates: Floats  # sweep s takes inverses[s] * outer(updates[s], updates[s]) from G
    inverses: Floats
    amounts: Floats
    order: Ints
    swept: Ints  # the column of each sweep
    level: Floats
    unexplained: Floats  # the diagonal of the swept G
    least: Floats  # at or below this, a column is aliased
    active: Floats  # 1 or 0


class Path(NamedTuple):
    """Some models, in the order found. They use few of the columns, so only those are kept, as they first enter."""

    columns: Ints  # the response comes first
    points: Floats  # a model's coefficients on `columns`, with -1 on the response
    widths: Ints  # how many of `columns` it spans
    sizes: Ints  # how many are active
    lambdas: Floats


@inner
def empty_path(t: Tableau) -> Path:
    count = t.inverses.size + 1
    width = min(count, len(t.x))
    return Path(
        np.empty(width, np.int64), np.empty((count, width)), np.empty(count, np.int64), np.empty(count, np.int64),
        np.empty(count),
    )  # fmt: skip


@inner
def empty_tableau(x: Floats, most_sweeps: int) -> Tableau:
    height, n = x.shape
    side, width = (height if height <= 2 * n else 0), height - 1
    return Tableau(
        x, np.empty(n), np.empty((side, side)), np.empty((height, min(n, ROWS_AT_ONCE))), np.empty(n),
        np.empty((most_sweeps + 1, width)), np.empty(most_sweeps), np.empty(most_sweeps), np.arange(most_sweeps),
        np.empty(most_sweeps, np.int64), np.empty(width), np.empty(width), np.empty(width), np.empty(width),
    )  # fmt: skip


@inner
def moment(x: Floats, weights: Floats, gram: Floats, a: int, b: int) -> float:
    """G[a, b] before any sweep, for a <= b."""
    total = 0.0
    if gram.size:
        total += gram[a, b]
    else:
        for i in range(weights.size):
            total += weights[i] * x[a, i] * x[b, i]
    return total


@inner
def _fill_gram(x: Floats, weights: Floats, scratch: Floats, block: Floats, gram: Floats) -> None:
    height, n = x.shape
    for first in range(0, n, ROWS_AT_ONCE):
        count, keep = min(ROWS_AT_ONCE, n - first), 1.0 if first else 0.0
        for i in range(count):
            scratch[i] = np.sqrt(weights[first + i])
        for j in range(height):
            some = x[j, first : first + count]
            for i in range(count):
                block[j, i] = scratch[i] * some[i]
        part = block[:, :count]
        if height <= FEW_COLUMNS:
            blas.multiply(gram[:, :height], keep, 1.0, part, part, False, True)
        else:
            blas.add_gram(gram, keep, part)


@inner
def _fill_row(x: Floats, weights: Floats, weighted: Floats, k: int, row: Floats) -> None:
    for i in range(weights.size):
        weighted[i] = weights[i] * x[k, i]
    # Two columns at a time share the loads of `weighted`; the last may be computed twice.
    for j in range(0, row.size, 2):
        other, first, second = min(j + 1, row.size - 1), 0.0, 0.0
        a, b = x[j], x[other]
        for i in range(weights.size):
            first += a[i] * weighted[i]
            second += b[i] * weighted[i]
        row[j], row[other] = first, second


@inner
def restart(t: Tableau) -> None:
    """Begin again with the present weights, and no column active."""
    x, weights, gram, level, unexplained = t.x, t.weights, t.gram, t.level, t.unexplained
    if gram.size:
        _fill_gram(x, weights, t.scratch, t.block, gram)
    for j in range(level.size):
        level[j], unexplained[j] = moment(x, weights, gram, j, level.size), moment(x, weights, gram, j, j)
        t.least[j], t.active[j] = ALIASED * unexplained[j], 0.0


@inner
def sweep(t: Tableau, done: int, k: int) -> None:
    """Let column k enter, or leave if it is active, as the sweep after `done` others."""
    x, weights, gram, updates, level, unexplained = t.x, t.weights, t.gram, t.updates, t.level, t.unexplained
    row, amounts, inverses = updates[done], t.amounts, t.inverses
    if gram.size:
        for j in range(k):
            row[j] = gram[j, k]
        rest, stored = row[k:], gram[k, k:]
        for j in range(rest.size):
            rest[j] = stored[j]
    else:
        _fill_row(x, weights, t.scratch, k, row)
    for s in range(done):
        amounts[s] = updates[s, k] * inverses[s]
    subtract_rows(row, updates, t.order[:done], amounts)
    pivot, leaving = unexplained[k], t.active[k] > 0
    inverse, level_k = 1 / pivot, level[k]
    row[k] = pivot + (1.0 if leaving else -1.0)
    for j in range(row.size):
        level[j] -= row[j] * inverse * level_k
        unexplained[j] -= row[j] * inverse * row[j]
    level[k], unexplained[k] = level_k * (-inverse if leaving else inverse), -inverse
    inverses[done], t.swept[done], t.active[k] = inverse, k, 0.0 if leaving else 1.0


@inner
def record(t: Tableau, path: Path, count: int, since: int, done: int, lam: float, slope: Floats) -> None:
    """Add the model level - lam * slope, which the sweeps from `since` to `done` led to, after `count` others."""
    columns, point = path.columns, path.points[count]
    width, size = (path.widths[count - 1], path.sizes[count - 1]) if count else (1, 0)
    for k in t.swept[since:done]:
        is_new = True
        for place in range(1, width):
            is_new &= columns[place] != k
        if is_new:
            columns[width] = k
        width, size = width + is_new, size + (1 if t.active[k] else -1)
    columns[0], point[0] = t.level.size, -1.0
    for place in range(1, width):
        k = columns[place]
        point[place] = (t.level[k] - lam * slope[k]) * t.active[k]
    path.widths[count], path.sizes[count], path.lambdas[count] = width, size, lam


@inner
def enter_each(t: Tableau, done: int, first: int, last: int, most: int) -> int:
    """Let in those of these columns that are not aliased, up to `most` sweeps in all, and return that count."""
    for k in range(first, last):
        if done < most and t.unexplained[k] > t.least[k]:
            sweep(t, done, k)
            done += 1
    return done
