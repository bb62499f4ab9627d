"""The lasso path by following its straight pieces from one entry or exit to the next.

G is kept swept on the active columns, so each column has one line, level - lam * slope: its
coefficient while active and its gradient otherwise. A sweep is a rank-one update; these wait in a
list and are applied together by one matrix product. Sweeping gathers rounding and has no answer to a
dependent column, so the caller checks every point and finishes with the active-set solver.
"""

import numpy as np

from fitq_core.arrays import Floats
from fitq_core.solvers import blas
from fitq_core.solvers.compiled import inner
from fitq_core.solvers.objective import DEPENDENT, ROUNDING
from fitq_core.solvers.problem import subtract_rows

WAITING_SWEEPS = 48
# G is symmetric, so each panel of this many rows is updated only from its diagonal block on.
PANEL = 64
TIE = 1 - 1e-12


@inner
def next_event(level: Floats, slope: Floats, sign: Floats, l1: Floats, events: Floats) -> tuple[int, float]:
    """The column that next enters or leaves as lam falls, and at which lam; the first, among ties."""
    for j in range(level.size):
        toward = np.copysign(1.0, level[j])
        speed = toward * slope[j] + (l1[j] if sign[j] == 0 else 0.0)
        moves = (toward != sign[j]) & (l1[j] > 0) & (speed > 1e-9 * l1[j]) & (abs(level[j]) > ROUNDING)
        events[j] = abs(level[j]) / speed if moves else 0.0
    # Floats that are not negative order as their bits do, and a maximum of integers vectorises.
    bits, latest = events.view(np.int64), 0
    for j in range(bits.size):
        latest = max(latest, bits[j])
    lam = np.int64(latest).view(np.float64)
    k = 0
    while events[k] < lam * TIE:
        k += 1
    return k, lam


@inner
def follow_path(gram: Floats, c: Floats, l1: Floats, lambdas: Floats, spare: Floats, out: Floats) -> int:
    """Write the solution at each lambda into a row of `out`, and return how many were reached."""
    p = c.size
    swept = gram  # copied to `spare` for the first update; a short path never needs one
    updates, scaled = np.empty((WAITING_SWEEPS, p)), np.empty((WAITING_SWEEPS, p))
    level, slope, sign, free, events = c.copy(), np.zeros(p), np.zeros(p), np.zeros(p), np.zeros(p)
    in_turn, amounts = np.arange(WAITING_SWEEPS), np.empty(WAITING_SWEEPS)
    waiting = done = next_free = 0

    for _ in range(10 * p + 100):
        while next_free < p and l1[next_free] > 0:
            next_free += 1
        if next_free < p:
            k = next_free
            next_free += 1
        else:
            k, lam = next_event(level, slope, sign, l1, events)
            while lambdas[done] >= lam * TIE:
                at = lambdas[done]
                for j in range(p):
                    b = level[j] - at * slope[j]
                    out[done, j] = b if (b * sign[j] > 0) | (free[j] > 0) else 0.0
                done += 1
                if done == lambdas.size:
                    return done

        if waiting == WAITING_SWEEPS:
            if swept is gram:
                swept = spare
                for j in range(p):
                    for other in range(np.uint64(j - j % PANEL), np.uint64(p)):
                        spare[j, other] = gram[j, other]
            for top in range(0, p, PANEL):
                end = min(top + PANEL, p)
                blas.multiply(swept[top:end, top:p], 1.0, -1.0, scaled[:, top:end], updates[:, top:], True, False)
            waiting = 0
        for j in range(p):
            updates[waiting, j] = swept[k, j]
        for j in range(k - k % PANEL):
            updates[waiting, j] = swept[j, k]
        for earlier in range(waiting):
            amounts[earlier] = scaled[earlier, k]
        subtract_rows(updates[waiting], updates, in_turn[:waiting], amounts)

        # As a rank-one update, a sweep leaves the diagonal of an active column 2 too large.
        leaving = sign[k] != 0
        pivot = updates[waiting, k] - (2.0 if leaving else 0.0)
        if (-pivot if leaving else pivot) <= DEPENDENT:
            if l1[k] == 0:
                continue
            break
        if l1[k] == 0:
            free[k] = 1.0
        elif not leaving:
            sign[k] = np.copysign(1.0, level[k])
            slope[k] += l1[k] * sign[k]
        updates[waiting, k] = pivot + (1.0 if leaving else -1.0)
        level_k, slope_k, inverse = level[k], slope[k], 1 / pivot
        for j in range(p):
            scaled[waiting, j] = updates[waiting, j] * inverse
            level[j] -= scaled[waiting, j] * level_k
            slope[j] -= scaled[waiting, j] * slope_k
        if leaving:
            slope[k] -= l1[k] * sign[k]
            sign[k] = 0.0
        waiting += 1
    return done
