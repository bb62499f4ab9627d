"""The exact elastic net at one lambda, from any start: the solver that copes with every design.

It keeps R with R'R = G + lam * diag(l2) on the active columns. Newton's step leads to the optimum for
the present signs; a coefficient that would cross zero on the way leaves. Then columns that violate the
optimality conditions enter, until there are none. A coefficient that reaches a bound leaves too, and stays there
until its gradient pulls it back.

As lam falls, R keeps the ridge of an earlier lambda for as long as repeating the step is quicker than a new R.
"""

from typing import NamedTuple

import numpy as np

from fitq_core.arrays import Flags, Floats, Ints
from fitq_core.solvers import blas
from fitq_core.solvers.compiled import inner
from fitq_core.solvers.objective import DEPENDENT, SMALLEST_GRID_ALPHA, Options, bounded_violation, tolerance
from fitq_core.solvers.problem import Problem, gram_block, gram_column, refresh_gradient

TIE = 1 + 1e-9
# A step on an outdated R is slow if it leaves this share of the pull.
SLOW = 0.01
# A new R costs about one step for this many members, and as many rows if G is computed from them.
MEMBERS_PER_STEP = 16


class ActiveSet(NamedTuple):
    size: Ints  # one number, boxed so that it can change
    slow_steps: Ints  # likewise, since R was computed
    members: Ints
    factor: Floats
    pull: Floats  # minus the objective's gradient on the members
    is_member: Flags
    ridge: Floats  # what R has for lam * l2
    sign: Floats
    b: Floats
    gradient: Floats


@inner
def empty_set(p: int, factor: Floats) -> ActiveSet:
    """With room for as many members as `factor` has rows."""
    capacity = len(factor)
    return ActiveSet(
        np.zeros(1, np.int64), np.zeros(1, np.int64), np.empty(capacity, np.int64), factor,
        np.zeros(capacity), np.zeros(p, np.bool_), np.zeros(p), np.zeros(p), np.zeros(p), np.zeros(p),
    )  # fmt: skip


@inner
def members(state: ActiveSet) -> Ints:
    return state.members[: state.size[0]]


@inner
def support(problem: Problem, state: ActiveSet) -> Ints:
    """The members, and the columns held at a bound."""
    if not problem.scaling.bounds.size:
        return members(state)
    columns, count = np.empty(state.b.size, np.int64), 0
    for j in range(state.b.size):
        columns[count] = j
        count += state.b[j] != 0
    return columns[:count]


@inner
def _pivot(problem: Problem, state: ActiveSet, lam: float, j: int, column: Floats) -> float:
    """Fill `column` with what j would add to R, and return its squared distance from the members."""
    size = state.size[0]
    gram_column(problem, j, members(state), column)
    blas.solve_upper(state.factor, size, column, True)
    pivot: float = 1.0 + lam * problem.scaling.l2[j]
    for k in range(size):
        pivot -= column[k] ** 2
    return pivot


@inner
def _append(state: ActiveSet, j: int, column: Floats, pivot: float) -> None:
    size = state.size[0]
    for k in range(size):
        state.factor[k, size] = column[k]
    # With its pivot floored, a dependent column sends the next step far along the direction that
    # leaves the fit unchanged, until a member reaches zero: the two trade places.
    state.factor[size, size] = np.sqrt(max(pivot, DEPENDENT))
    state.members[size], state.is_member[j] = j, True
    state.size[0] += 1


@inner
def _remove(state: ActiveSet, place: int) -> None:
    """Drop a column of R, and make it triangular again by Givens rotations."""
    factor, size = state.factor, state.size[0] - 1
    j = state.members[place]
    state.b[j], state.is_member[j], state.size[0] = 0.0, False, size
    for row in range(size + 1):
        first = max(place, row - 1)
        moved = factor[row, first : size + 1]
        for k in range(size - first):
            moved[k] = moved[k + 1]
    for row in range(place, size):
        state.members[row], state.pull[row] = state.members[row + 1], state.pull[row + 1]
        upper, lower = factor[row, row:size], factor[row + 1, row:size]
        length = np.sqrt(upper[0] ** 2 + lower[0] ** 2)
        cos, sin = upper[0] / length, lower[0] / length
        for k in range(upper.size):
            upper[k], lower[k] = cos * upper[k] + sin * lower[k], cos * lower[k] - sin * upper[k]


@inner
def _refactor(problem: Problem, state: ActiveSet, lam: float) -> None:
    active, extra, state.slow_steps[0] = members(state), 0.0, 0
    while True:
        gram_block(problem, active, state.factor)
        for k, j in enumerate(active):
            state.ridge[j] = lam * problem.scaling.l2[j]
            state.factor[k, k] += state.ridge[j] + extra
        sound = blas.cholesky(state.factor, active.size)
        for k in range(active.size):
            sound = sound and state.factor[k, k] ** 2 > DEPENDENT
        if sound or extra > 1:
            return
        # Dependent members under almost no ridge. Steps use the true gradient, so they still converge.
        extra = max(10 * extra, 2 * DEPENDENT)


@inner
def start_from(problem: Problem, lam: float, b: Floats, factor: Floats) -> ActiveSet:
    """A state at `b`, with its whole gradient. `factor` needs room for every column."""
    state, bounds = empty_set(b.size, factor), problem.scaling.bounds
    for j in range(b.size):
        state.b[j], state.sign[j] = b[j], np.sign(b[j])
        if b[j] != 0 and (not bounds.size or bounds[0, j] < b[j] < bounds[1, j]):
            state.members[state.size[0]], state.is_member[j] = j, True
            state.size[0] += 1
    _refactor(problem, state, lam)
    refresh_gradient(problem, support(problem, state), state.b, np.arange(b.size), state.gradient)
    return state


@inner
def _settle(problem: Problem, state: ActiveSet, lam: float, enough: float, step: Floats) -> float:
    """Move toward the optimum over the members, dropping each one whose sign would change or that meets a bound.

    Return the largest pull left, which is at most `enough`.
    """
    b, sign, pull, l1, l2 = state.b, state.sign, state.pull, problem.scaling.l1, problem.scaling.l2
    bounds = problem.scaling.bounds
    while True:
        active, before, outdated = members(state), 0.0, False
        for k, j in enumerate(active):
            step[k], before = pull[k], max(before, abs(pull[k]))
            outdated |= state.ridge[j] != lam * l2[j]
        if outdated and state.slow_steps[0] + 4 >= (active.size + problem.weights.size) // MEMBERS_PER_STEP:
            _refactor(problem, state, lam)
        blas.solve_upper(state.factor, active.size, step, True)
        blas.solve_upper(state.factor, active.size, step, False)
        share, blocker, stop, left = 1.0, -1, 0.0, 0.0
        for k, j in enumerate(active):
            if sign[j] * (b[j] + share * step[k]) < 0 and lam * l1[j] > 0:
                share, blocker, stop = max(-b[j] / step[k], 0.0), k, 0.0
            if bounds.size and not bounds[0, j] <= b[j] + share * step[k] <= bounds[1, j]:
                stop = bounds[1 if step[k] > 0 else 0, j]
                share, blocker = max((stop - b[j]) / step[k], 0.0), k
        for k, j in enumerate(active):
            b[j] += share * step[k]
            ridge = lam * l2[j]
            missed = (state.ridge[j] - ridge) * step[k] if state.ridge[j] != ridge else 0.0
            pull[k] = (1 - share) * pull[k] + share * missed
            left = max(left, abs(pull[k]))
            if bounds.size:
                b[j] = min(max(b[j], bounds[0, j]), bounds[1, j])
        if blocker >= 0:
            leaver = active[blocker]
            _remove(state, blocker)
            b[leaver] = stop
        elif left > enough:
            state.slow_steps[0] += left > SLOW * before
        else:
            return left


@inner
def _can_trade(problem: Problem, state: ActiveSet, lam: float, sign: float, column: Floats) -> bool:
    """Whether a dependent column, growing with this sign, would drive a penalised member to zero."""
    shares = column.copy()
    blas.solve_upper(state.factor, state.size[0], shares, False)
    for k, j in enumerate(members(state)):
        if lam * problem.scaling.l1[j] > 0 and sign * state.sign[j] * shares[k] > 1e-6:
            return True
    return False


@inner
def _admit(problem: Problem, state: ActiveSet, lam: float, outside: Ints, column: Floats) -> int:
    """Let the worst violators in. Return how many, or -1 if there is no room for any."""
    allowed = tolerance(problem.scaling, lam, state.b[members(state)])
    violators, excess = np.empty(outside.size, np.int64), np.empty(outside.size)
    l1, l2, bounds = problem.scaling.l1, problem.scaling.l2, problem.scaling.bounds
    count = added = 0
    for j in outside:
        gradient = state.gradient[j]
        violators[count], excess[count] = j, abs(gradient) - lam * l1[j]
        if bounds.size:
            excess[count] = bounded_violation(
                gradient, state.b[j], lam * l1[j], lam * l2[j], bounds[0, j], bounds[1, j]
            )
        count += excess[count] > allowed
    for _ in range(count):
        if state.size[0] == state.members.size:
            return added or -1
        worst = 0
        for k in range(count):
            if excess[k] > excess[worst] * TIE:
                worst = k
        j, pull, excess[worst] = violators[worst], excess[worst], 0.0
        held = state.b[j] != 0
        sign = np.sign(state.b[j] if held else state.gradient[j])
        pivot = _pivot(problem, state, lam, j, column)
        if pivot <= DEPENDENT and added:
            break
        if pivot > DEPENDENT or (held and lam * l1[j] > 0) or _can_trade(problem, state, lam, sign, column):
            state.sign[j], state.pull[state.size[0]] = sign, (-sign if held else sign) * pull
            state.ridge[j] = lam * l2[j]
            _append(state, j, column, pivot)
            added += 1
            # Most of a large batch would leave again, one costly removal at a time.
            if pivot <= DEPENDENT or added > 4 + state.size[0] // 4:
                break
    return added


@inner
def step_members(problem: Problem, state: ActiveSet, lam: float, share: float, scratch: Floats) -> float:
    """Settle the members, whose gradient must be up to date, until at most this share of their pull is left."""
    scaling, largest = problem.scaling, 0.0
    for k, j in enumerate(members(state)):
        state.pull[k] = state.gradient[j] - lam * (scaling.l1[j] * state.sign[j] + scaling.l2[j] * state.b[j])
        largest = max(largest, abs(state.pull[k]))
    return _settle(problem, state, lam, share * largest, scratch)


@inner
def descend(problem: Problem, state: ActiveSet, lam: float, candidates: Ints) -> int:
    """Solve over the candidates, which include the members, whose gradient must be up to date.

    Return how many columns entered, or -1 if the set is full and needs more.
    """
    scratch, outside, entered = np.empty(state.members.size), np.empty(candidates.size, np.int64), 0
    # The first step only shows which columns enter, so it need not be exact.
    left, exact = step_members(problem, state, lam, 1.0, scratch), tolerance(problem.scaling, lam, scratch[:0]) / 4
    for _ in range(100 + 20 * state.members.size):
        count = 0
        for j in candidates:
            outside[count] = j
            count += not state.is_member[j]
        refresh_gradient(problem, support(problem, state), state.b, outside[:count], state.gradient)
        added = _admit(problem, state, lam, outside[:count], scratch)
        if added < 0 or (added == 0 and left <= exact):
            return added or entered
        entered, left = entered + added, _settle(problem, state, lam, exact, scratch)
    return entered


@inner
def largest_lambda(problem: Problem, options: Options) -> float:
    """The first lambda of glmnet's grid: the least that keeps every penalised slope at zero."""
    scaling, p = problem.scaling, options.factors.size
    unpenalised = np.flatnonzero(options.factors == 0)
    capacity = min(unpenalised.size, problem.weights.size or p)
    state = empty_set(p, np.empty((capacity, capacity)))
    if unpenalised.size:
        descend(problem, state, 0.0, unpenalised)
    refresh_gradient(problem, support(problem, state), state.b, np.arange(p), state.gradient)
    noise, largest = 10 * tolerance(scaling, 0.0, state.b), 0.0
    for j in range(p):
        if options.factors[j] > 0 and abs(state.gradient[j]) > noise:
            largest = max(largest, abs(state.gradient[j]) / scaling.penalty[j])
    return largest / max(options.alpha, SMALLEST_GRID_ALPHA)
