"""Forward selection: add the term that lowers the weighted squared error most. A factor's columns enter together."""

from fitq_core.arrays import Floats, Ints
from fitq_core.solvers.compiled import inner
from fitq_core.solvers.sweeps import TIE, Path, Tableau, enter_each, moment, record

# A gain below this share of the response's variance is rounding.
SMALLEST_GAIN = 1e-22


@inner
def _subtract(out: Floats, amount: float, values: Floats) -> None:
    """Indices that start at 0 let the loop vectorise."""
    for i in range(values.size):
        out[i] -= amount * values[i]


@inner
def _update_block(t: Tableau, first: int, size: int, block: Floats, applied: int, done: int) -> None:
    """Bring a factor's own block of the swept G, in rows of `size` numbers, from `applied` sweeps to `done`."""
    for a in range(size):
        for b in range(a, size if applied == 0 else a):
            block[a * size + b] = moment(t.x, t.weights, t.gram, first + a, first + b)
        for s in range(applied, done):
            update = t.updates[s, first + a : first + size]
            _subtract(block[a * size + a :], update[0] * t.inverses[s], update)


@inner
def _joint_gain(t: Tableau, first: int, size: int, block: Floats, left: Floats, levels: Floats, room: int) -> float:
    """What a factor's columns gain together, by elimination on a copy of their block; 0 if they do not fit."""
    for a in range(size):
        levels[a] = t.level[first + a]
    for a in range(block.size):
        left[a] = block[a]
    gain = 0.0
    for a in range(size):
        pivot = left[a * size + a]
        if pivot > t.least[first + a]:
            gain, room = gain + levels[a] ** 2 / pivot, room - 1
            if room < 0:
                return 0.0
            for b in range(a + 1, size):
                amount = left[a * size + b] / pivot
                levels[b] -= amount * levels[a]
                _subtract(left[b * size + b :], amount, left[a * size + b : a * size + size])
    return gain


@inner
def forward_path(t: Tableau, done: int, most: int, factors: Ints, path: Path, scratch: Floats, blocks: Floats) -> int:
    """Record each model from the present one up to `most` columns, and return how many there are.

    A row of `factors` is a factor's first column, its number of columns, and where its block ends in a row of `blocks`.
    That has two rows, and `scratch` two with a number for each column.
    """
    level, unexplained, least, gains = t.level, t.unexplained, t.least, scratch[0]
    count = applied = 0
    while True:
        record(t, path, count, applied, done, 0.0, level)
        count += 1
        if done >= most:
            return count
        for j in range(level.size):
            gain = level[j] ** 2 / unexplained[j]
            gains[j] = gain if unexplained[j] > least[j] else 0.0
        for f in range(len(factors)):
            first, size, end = factors[f, 0], factors[f, 1], factors[f, 2]
            is_open = False
            for j in range(first, first + size):
                is_open, gains[j] = is_open or unexplained[j] > least[j], 0.0
            if is_open:
                block = blocks[0, end - size * size : end]
                _update_block(t, first, size, block, applied, done)
                gains[first] = _joint_gain(t, first, size, block, blocks[1], scratch[1], most - done)
        best, size, to_beat = -1, 1, SMALLEST_GAIN
        for j in range(gains.size):
            if gains[j] > to_beat:
                best, to_beat = j, gains[j] * TIE
        for f in range(len(factors)):
            size = factors[f, 1] if factors[f, 0] == best else size
        applied = done
        if best >= 0:
            done = enter_each(t, done, best, best + size, most)
        if done == applied:
            return count
