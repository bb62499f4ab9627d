"""The hyperparameters of highest likelihood. Optima are found on few rows, and followed to ever more of them.

The samples come from a fixed seed: they serve the search, and a fit is no random result.
"""

from collections.abc import Sequence

import numpy as np

from fitq_core.arrays import Floats, Ints
from fitq_core.randomness import Uniforms
from fitq_core.solvers.gp_descent import NEAR, Optimum, descend
from fitq_core.solvers.gp_likelihood import Likelihood
from fitq_core.solvers.gp_observations import Observations
from fitq_core.solvers.gp_partition import partition
from fitq_core.solvers.gp_space import Space

FIRST_SAMPLE = 128
ALL_AT_ONCE = 500
LARGEST_EXPLORED = 1_200
# In log likelihood: how far behind the best an optimum may be, and still overtake it on more rows.
MARGIN = 10.0
ROUNDS = 5
ROUGHEST, ROUGH, FINE, FINEST = 1.0, 0.3, 0.02, 1e-6
RESTARTS, FEW_ROWS_EACH = 6, 6
# Where all rows are too many: a thinned sample shows the long scales, and blocks of neighbours the short ones. Each
# block is taken given some of the sample, or it would count the long scales again, as if they were its own.
THINNED, ANCHOR, BLOCK, BLOCKS = 1_000, 150, 250, 24


def _value(optimum: Optimum) -> float:
    return optimum.value


def shuffled(size: int) -> Ints:
    return np.argsort(Uniforms(0).random(size))


def _follow(
    likelihood: Likelihood, starts: list[Optimum], tolerance: float, known: Sequence[Optimum] = ()
) -> list[Optimum]:
    """The distinct optima that these starts lead to and that are worth keeping, best first."""
    found = list(known)
    for start in sorted(starts, key=_value):
        if np.isfinite(start.value):
            found.append(descend(likelihood, start, tolerance, found))
    kept: list[Optimum] = []
    for each in sorted(found, key=_value):
        is_new = all(each.value - o.value > tolerance and np.abs(each.theta - o.theta).max() > NEAR for o in kept)
        if not kept or (is_new and each.value < kept[0].value + MARGIN):
            kept.append(each)
    return kept


def _scan(likelihood: Likelihood, families: list[list[Floats]]) -> list[Optimum]:
    """The best start of each family, best first."""
    scored = [[Optimum(likelihood.value(theta), theta) for theta in family] for family in families]
    return sorted((min(family, key=_value) for family in scored), key=_value)


def _explore(likelihood: Likelihood, starts: list[Optimum], tolerance: float) -> list[Optimum]:
    space = likelihood.space
    optima = _follow(likelihood, starts + _scan(likelihood, space.starts(likelihood.data)), tolerance)
    for _ in range(ROUNDS if optima else 0):
        before = optima[0].value
        optima = _follow(likelihood, _scan(likelihood, space.sharpened(optima[0].theta))[:2], tolerance, optima)
        if optima[0].value >= before - 1:
            break
    return optima


def _rescored(likelihood: Likelihood, optima: list[Optimum]) -> list[Optimum]:
    # The best comes last, so that its factor is still at hand.
    return [Optimum(likelihood.value(each.theta), each.theta) for each in reversed(optima)]


def _patch(space: Space, data: Observations, centre: int, size: int) -> Ints:
    distances = np.zeros(data.size)
    for term, spread in zip(data.x, space.spreads[space.given.columns], strict=True):
        distances += ((term - term[centre]) / spread) ** 2
    # In single precision, evenly spaced rows tie in whatever units they come.
    rounded = distances.astype(np.float32)
    near = np.flatnonzero(rounded <= np.partition(rounded, size - 1)[size - 1])
    return near[np.argsort(rounded[near], kind="stable")[:size]]


def _with_short_scales(space: Space, data: Observations, thinned: Ints, optima: list[Optimum]) -> list[Optimum]:
    """Add an optimum that only close neighbours show, unless it turns into a known one as distant rows join them."""
    patch = _patch(space, data, int(thinned[0]), thinned.size)
    near = Likelihood(space, data.take(patch))
    to_beat = min((each.value for each in _rescored(near, optima)), default=np.inf) - 2 - space.free.size / 2
    found = _follow(near, _scan(near, space.starts(near.data))[:1], ROUGH)
    if not found or found[0].value > to_beat:
        return optima
    both = Likelihood(space, data.take(np.union1d(patch, thinned)))
    known, short = (_follow(both, _rescored(both, each), ROUGH) for each in (optima[:1], found))
    return optima + [each for each in short if not known or abs(each.value - known[0].value) > 1]


def _with_blocks(space: Space, data: Observations, order: Ints, theta: Floats) -> Likelihood:
    """Of the thinned sample and of some blocks of the other rows, which are neighbours at these hyperparameters."""
    anchor, others = order[:ANCHOR], order[THINNED:]
    planes, places = partition(space.correlation(space.values(theta)).embed(data.x.take(others, axis=1)), BLOCK)
    members = [others[places[planes.members(block, others.size)]] for block in shuffled(planes.cuts.size)[:BLOCKS]]
    blocks = [data.take(np.concatenate([anchor, some])) for some in members]
    return Likelihood(space, data.take(order[:THINNED]), blocks, data.take(anchor))


def _is_weak(likelihood: Likelihood, optima: list[Optimum]) -> bool:
    return not optima or optima[0].value > likelihood.of_pure_noise() - MARGIN


def _on_few_rows(likelihood: Likelihood) -> Optimum | None:
    optima = _explore(likelihood, [], FINE if likelihood.points <= FIRST_SAMPLE else ROUGH)
    # A weak signal or too few rows leave many peaks, and some are far from any start that scores well.
    is_scant = likelihood.points < FEW_ROWS_EACH * likelihood.space.free.size
    if (is_scant or _is_weak(likelihood, optima)) and not likelihood.space.periodic:
        starts = [Optimum(likelihood.value(theta), theta) for theta in likelihood.space.scattered(RESTARTS)]
        optima = _follow(likelihood, starts, FINE, optima)
    return descend(likelihood, optima[0], FINEST) if optima else None


def _advance(likelihood: Likelihood, optima: list[Optimum], is_weak: bool, tolerance: float) -> list[Optimum]:
    """Follow optima to more rows. A signal that was weak may show only now, so it is looked for again."""
    starts = _rescored(likelihood, optima)
    if is_weak and likelihood.points <= LARGEST_EXPLORED:
        return _explore(likelihood, starts, tolerance)
    if is_weak and likelihood.data.size <= LARGEST_EXPLORED:
        starts = sorted(starts + _scan(likelihood, likelihood.space.starts(likelihood.data)), key=_value)[:2]
    return _follow(likelihood, starts, tolerance)


def search(space: Space, data: Observations, on_all_rows: bool) -> tuple[Optimum | None, Likelihood]:
    """The best optimum, if any point has a likelihood, and the likelihood that it belongs to."""
    if data.size <= ALL_AT_ONCE:
        likelihood = Likelihood(space, data)
        return _on_few_rows(likelihood), likelihood

    order, first = shuffled(data.size), min(max(FIRST_SAMPLE, 12 * space.free.size), ALL_AT_ONCE // 2)
    optima: list[Optimum] = []
    is_weak, uses_blocks = True, data.size > 2 * THINNED
    for size in (first, 3 * first, THINNED):
        if 1.5 * size < data.size:
            likelihood = Likelihood(space, data.take(order[:size]))
            optima = _advance(likelihood, optima, is_weak, ROUGH)
            is_weak = _is_weak(likelihood, optima)
    if not space.periodic:
        optima = _with_short_scales(space, data, order[:first], optima)
    if uses_blocks:
        likelihood = _with_blocks(space, data, order, optima[0].theta if optima else space.typical)
        optima = _advance(likelihood, optima, is_weak, ROUGHEST)
    if on_all_rows or not uses_blocks:
        likelihood = Likelihood(space, data)
        optima = _advance(likelihood, optima, is_weak, FINE)
    return (optima[0] if optima else None), likelihood
