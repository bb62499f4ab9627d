"""The members of a self-validated ensemble: each follows a path under one set of weights, and is chosen by another.

With S = sum(v r^2) and k columns, wAIC = n log(S / n) + 2k orders models as S exp(2k / n) does. So every objective
is S times a growing factor, which needs no logarithm of a zero and has the same relative ties.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from fitq_core.arrays import Flags, Floats, Ints
from fitq_core.solvers import blas
from fitq_core.solvers.compiled import inner, kernel
from fitq_core.solvers.forward_selection import forward_path
from fitq_core.solvers.lasso_knots import lasso_path
from fitq_core.solvers.sweeps import ROWS_AT_ONCE, TIE, Path, Tableau, empty_path, empty_tableau, enter_each, restart

WAIC, WBIC, WSSE = range(3)
# A lasso path may shed columns and so become admissible again; it is followed this far past the admissible size.
OVERSHOOT = 6
POINTS_AT_ONCE = 24


class Learner(NamedTuple):
    """Counts of columns include the intercept. The forced ones come first."""

    objective: int
    forced: int
    rank: int
    factors: Ints  # see `forward_path`
    grid: Floats  # the lasso's lambdas as shares of the largest; empty for forward selection


class Members(NamedTuple):
    coefficients: Floats
    errors: Floats  # S
    sizes: Ints  # k
    finished: Flags


class Workspace(NamedTuple):
    v: Floats
    residuals: Floats
    squares: Floats  # each point's S
    crosses: Floats  # the v-weighted product of its residuals with those of the point before
    scales: Floats
    scratch: Floats
    blocks: Floats


@inner
def _validate(t: Tableau, path: Path, count: int, work: Workspace) -> None:
    """Fill in `squares` and `crosses` from the residuals themselves: a quadratic form would lose a close fit."""
    block, points, widths, residuals = t.block, path.points, path.widths, work.residuals
    for s in range(count):
        work.squares[s] = work.crosses[s] = 0.0
        for place in range(widths[s], widths[count - 1]):
            points[s, place] = 0.0
    for first in range(0, work.v.size, ROWS_AT_ONCE):
        v = work.v[first : first + ROWS_AT_ONCE]
        for place in range(widths[count - 1]):
            some = t.x[path.columns[place], first : first + v.size]
            for i in range(v.size):
                block[place, i] = some[i]
        for start in range(0, count, POINTS_AT_ONCE):
            end = min(start + POINTS_AT_ONCE, count)
            out, width = residuals[start:end, : v.size], widths[end - 1]
            blas.multiply(out, 0.0, 1.0, points[start:end, :width], block[:width, : v.size], False, False)
            for s in range(start, end):
                square, cross, now, before = 0.0, 0.0, residuals[s], residuals[max(s - 1, 0)]
                for i in range(v.size):
                    square += v[i] * now[i] * now[i]
                    cross += v[i] * now[i] * before[i]
                work.squares[s] += square
                work.crosses[s] += cross


@inner
def _choose(
    squares: Floats, crosses: Floats, sizes: Ints, lambdas: Floats, grid: Floats, most: int, charge: float
) -> tuple[int, float, float]:
    """The first lowest score: a point, the share of the point before it in the blend, and S there."""
    best, best_share, best_error, g = 0, 0.0, squares[0], 1
    lowest = squares[0] * np.exp(charge * sizes[0])
    for s in range(1, squares.size):
        factor = np.exp(charge * sizes[s]) if sizes[s] <= most else np.inf
        if not grid.size and squares[s] * factor * TIE < lowest:
            best, best_error, lowest = s, squares[s], squares[s] * factor
        while g < grid.size and grid[g] * lambdas[0] >= lambdas[s]:
            share = (grid[g] * lambdas[0] - lambdas[s]) / (lambdas[s - 1] - lambdas[s])
            error = (1 - share) * ((1 - share) * squares[s] + 2 * share * crosses[s]) + share**2 * squares[s - 1]
            if error * factor * TIE < lowest:
                best, best_share, best_error, lowest = s, share, error, error * factor
            g += 1
    return best, best_share, best_error


@inner
def _weigh(draws: Floats, units: Ints, weights: Floats, total: float, out: Floats) -> float:
    """out = the rows' draws, rescaled to this total, times their weights. Return the draws' effective number."""
    first = second = 0.0
    for i in range(out.size):
        out[i] = draws[units[i]]
        first += out[i]
        second += out[i] ** 2
    for i in range(out.size):
        out[i] *= weights[i] * (total / first)
    return first**2 / second


# Without numba's runtime, here and in all that this calls, nothing can be allocated and no references are counted.
# Counting them took a third of a small member's time.
@register_jitable(_nrt=False)
def _fit_member(
    t: Tableau, path: Path, work: Workspace, learner: Learner, m: float, coefficients: Floats
) -> tuple[float, int, bool]:
    """Fill in the coefficients. Return S, k, and whether the path was followed to its end."""
    n, grid, zero = work.v.size, learner.grid, int(np.int64(0))  # a literal would compile `enter_each` again
    most = learner.rank if learner.objective == WSSE else min(int(np.ceil(m)), learner.rank)
    charge = 0.0 if learner.objective == WSSE else (2.0 if learner.objective == WAIC else np.log(m)) / n
    restart(t)
    done, finished = enter_each(t, zero, zero, zero + 1, learner.rank), True
    for j in range(coefficients.size if grid.size else 0):
        is_free = j >= learner.forced and t.unexplained[j] > t.least[j]
        work.scales[j] = np.sqrt(t.unexplained[j]) if is_free else 0.0
    done = enter_each(t, done, zero + 1, learner.forced, learner.rank)
    if grid.size:
        count, finished = lasso_path(t, done, most + OVERSHOOT, work.scales, grid[-1], path, work.scratch)
        while count > 1 and path.sizes[count - 1] > most:
            count -= 1
    else:
        count = forward_path(t, done, most, learner.factors, path, work.scratch, work.blocks)

    _validate(t, path, count, work)
    best, share, error = _choose(work.squares[:count], work.crosses, path.sizes, path.lambdas, grid, most, charge)
    for place in range(1, path.widths[best]):
        before = path.points[max(best - 1, 0), place]
        coefficients[path.columns[place]] = (1 - share) * path.points[best, place] + share * before
    return max(error, 0.0), path.sizes[best], finished


@kernel
def fit_members(
    x: Floats, weights: Floats, units: Ints, training: Floats, validation: Floats, learner: Learner
) -> Members:
    """`training` and `validation` have a row for each member, with a weight for each unit. `weights` average 1."""
    width, n, samples = len(x) - 1, weights.size, len(training)
    room = 3 * learner.rank + 200 if learner.grid.size else learner.rank
    t = empty_tableau(x, room)
    path, blocks = empty_path(t), np.empty((2, learner.factors[-1, 2] if len(learner.factors) else 0))
    work = Workspace(
        np.empty(n), np.empty((room + 1, min(n, ROWS_AT_ONCE))), np.empty(room + 1), np.empty(room + 1),
        np.empty(width), np.empty((4, width)), blocks,
    )  # fmt: skip
    coefficients, errors = np.zeros((samples, width)), np.empty(samples)
    sizes, finished = np.empty(samples, np.int64), np.empty(samples, np.bool_)
    for s in range(samples):
        _weigh(training[s], units, weights, 1.0, t.weights)
        m = max(_weigh(validation[s], units, weights, float(n), work.v), 2.0)
        errors[s], sizes[s], finished[s] = _fit_member(t, path, work, learner, m, coefficients[s])
    return Members(coefficients, errors, sizes, finished)


@register_jitable(_nrt=False)
def _enter_all(t: Tableau) -> None:
    zero = int(np.int64(0))
    restart(t)
    enter_each(t, zero, zero, t.level.size, t.inverses.size)


@kernel
def independent_columns(x: Floats) -> Floats:
    """1 for each column that does not follow from earlier ones, and otherwise 0."""
    height, n = x.shape
    t = empty_tableau(x, min(height - 1, n))
    for i in range(n):
        t.weights[i] = 1 / n
    _enter_all(t)
    return t.active
