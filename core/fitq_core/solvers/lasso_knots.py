"""The lasso path as its knots: the coefficients are linear in lam from each to the next."""

import numpy as np

from fitq_core.arrays import Floats
from fitq_core.solvers.compiled import inner
from fitq_core.solvers.homotopy import next_event
from fitq_core.solvers.sweeps import Path, Tableau, record, sweep


@inner
def lasso_path(
    t: Tableau, done: int, most: int, scales: Floats, ratio: float, path: Path, scratch: Floats
) -> tuple[int, bool]:
    """Minimise sum(w r^2) / 2 + lam * sum(scales * |b|), from the largest lam that matters down to `ratio` of it.

    The active columns are unpenalised. A knot's size is that of the piece that ends there, and the path ends early
    at more than `most` columns. Return the number of knots, and whether the tableau had room for them all.
    """
    level, updates = t.level, t.updates
    slope, sign, events, l1 = scratch[0], scratch[1], scratch[2], scratch[3]
    for j in range(level.size):
        slope[j], sign[j], l1[j] = 0.0, 0.0, scales[j]
    count, since, lam, floor = 0, 0, np.inf, 0.0
    while True:
        k, at = next_event(level, slope, sign, l1, events)
        floor = floor if count else at * ratio
        leaving = sign[k] != 0
        if at > floor and not leaving and t.unexplained[k] <= t.least[k]:
            l1[k] = 0.0  # it stays out until some column leaves
            continue
        lam = max(min(at, lam), floor)
        record(t, path, count, since, done, lam, slope)
        count += 1
        if lam <= floor or (path.sizes[count - 1] >= most and not leaving):
            return count, True
        if done == t.inverses.size:
            return count, False

        if leaving:
            for place in range(path.widths[count - 1]):
                path.points[count - 1, place] *= path.columns[place] != k
        else:
            sign[k] = np.copysign(1.0, level[k])
            slope[k] += scales[k] * sign[k]
        sweep(t, done, k)
        amount = slope[k] * t.inverses[done]
        for j in range(level.size):
            slope[j] -= updates[done, j] * amount
        slope[k] = -amount - scales[k] * sign[k] if leaving else amount
        if leaving:
            sign[k] = 0.0
            for j in range(level.size):
                l1[j] = scales[j]
        since, done = done, done + 1
