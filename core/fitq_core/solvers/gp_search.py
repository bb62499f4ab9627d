"""The hyperparameters of highest likelihood. Optima are found on few rows, and followed to ever more of them.

The samples come from a fixed seed: they serve the search, and a fit is no random result.
"""

import numpy as np

from fitq_core.arrays import Ints
from fitq_core.solvers.gp_descent import NEAR, Optimum, descend
from fitq_core.solvers.gp_likelihood import Likelihood
from fitq_core.solvers.gp_observations import Observations
from fitq_core.solvers.gp_space import Space

FIRST_SAMPLE = 128
ALL_AT_ONCE = 500
LARGEST_SCAN = 1_200
# In log likelihood: how far behind the best an optimum may be, and still overtake it on more rows.
MARGIN = 10.0
ROUGH, FINE, FINEST = 0.3, 0.03, 1e-4
# Where all rows are too many: a thinned sample shows the long scales, and patches of neighbours the short ones.
THINNED, PATCHES, PATCH = 1_500, 12, 400


def shuffled(size: int) -> Ints:
    return np.argsort(np.random.Generator(np.random.PCG64(0)).random(size))


def _follow(likelihood: Likelihood, starts: list[Optimum], tolerance: float) -> list[Optimum]:
    """The distinct optima that these starts lead to and that are worth keeping, best first."""
    found: list[Optimum] = []
    for start in sorted(starts, key=lambda each: each.value):
        if np.isfinite(start.value):
            found.append(descend(likelihood, start, tolerance, found))
    kept: list[Optimum] = []
    for each in sorted(found, key=lambda each: each.value):
        is_new = all(each.value - o.value > tolerance and np.abs(each.theta - o.theta).max() > NEAR for o in kept)
        if not kept or (is_new and each.value < kept[0].value + MARGIN):
            kept.append(each)
    return kept


def _scan(likelihood: Likelihood) -> list[Optimum]:
    """The best start of each family."""
    families = likelihood.space.starts(likelihood.blocks[0])
    scored = [[Optimum(likelihood.value(theta), theta) for theta in family] for family in families]
    return [min(family, key=lambda each: each.value) for family in scored]


def _rescored(likelihood: Likelihood, optima: list[Optimum]) -> list[Optimum]:
    # The best comes last, so that its factor is still at hand.
    return [Optimum(likelihood.value(each.theta), each.theta) for each in reversed(optima)]


def _patch(space: Space, data: Observations, centre: int, size: int) -> Ints:
    distances = np.zeros(data.size)
    for term, spread in zip(data.x, space.spreads[space.given.columns], strict=True):
        distances += ((term - term[centre]) / spread) ** 2
    # In single precision, evenly spaced rows tie in whatever units they come.
    rounded = distances.astype(np.float32)
    return np.flatnonzero(rounded <= np.partition(rounded, size - 1)[size - 1])[: 2 * size]


def _short_scales(space: Space, patch: Observations, optima: list[Optimum]) -> list[Optimum]:
    """An optimum that only close neighbours show, if they tell against those of the thinned rows."""
    likelihood = Likelihood(space, [patch])
    to_beat = min((each.value for each in _rescored(likelihood, optima)), default=np.inf) - 2 - space.free.size / 2
    best = min(_scan(likelihood), key=lambda each: each.value)
    return [each for each in _follow(likelihood, [best], ROUGH) if each.value < to_beat]


def _last_blocks(space: Space, data: Observations, order: Ints) -> list[Observations]:
    unused, blocks = np.ones(data.size, bool), [np.sort(order[:THINNED])]
    unused[blocks[0]] = False
    for _ in range(PATCHES):
        if (left := np.flatnonzero(unused)).size >= PATCH:
            patch = _patch(space, data, int(order[unused[order].argmax()]), PATCH)
            blocks.append(patch[unused[patch]] if left.size > THINNED else left)
            unused[blocks[-1]] = False
    return [data.take(rows) for rows in blocks if rows.size]


def search(space: Space, data: Observations, exact: bool) -> tuple[Optimum | None, Likelihood]:
    """The best optimum, if any point has a likelihood, and the likelihood that it belongs to."""
    if data.size <= ALL_AT_ONCE:
        likelihood = Likelihood(space, [data])
        optima = _follow(likelihood, _scan(likelihood), FINE)
        return (descend(likelihood, optima[0], FINEST) if optima else None), likelihood

    order, whole = shuffled(data.size), exact or data.size <= 2 * THINNED
    size = first = min(max(FIRST_SAMPLE, 12 * space.free.size), ALL_AT_ONCE // 2)
    optima, is_blind = [], True
    while 1.5 * size < (data.size if whole else THINNED):
        likelihood = Likelihood(space, [data.take(np.sort(order[:size]))])
        starts = _rescored(likelihood, optima) + (_scan(likelihood) if is_blind and size <= LARGEST_SCAN else [])
        optima = _follow(likelihood, starts, ROUGH)
        # A weak signal may show only in more rows.
        is_blind = not optima or optima[0].value > likelihood.of_pure_noise() - MARGIN
        size *= 3
    if not space.periodic:
        optima += _short_scales(space, data.take(_patch(space, data, int(order[0]), first)), optima)

    likelihood = Likelihood(space, [data] if whole else _last_blocks(space, data, order))
    starts = _rescored(likelihood, optima)
    if is_blind and likelihood.blocks[0].size <= 2 * LARGEST_SCAN:
        starts += _scan(likelihood)
    optima = _follow(likelihood, starts, FINE)
    return (optima[0] if optima else None), likelihood
