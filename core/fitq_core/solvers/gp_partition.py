"""Points cut into equal blocks of neighbours, by planes that also give any new point its block."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fitq_core.arrays import Floats, Ints

# A cut's direction comes from about this many points.
SAMPLE = 200


class Partition(NamedTuple):
    """Blocks `first` up to `end` are parted before block j = (first + end) // 2, at normals[j] @ z = cuts[j]."""

    normals: Floats
    cuts: Floats

    def groups(self, z: Floats) -> Iterator[tuple[int, Ints]]:
        """Each block in which some of these points lie, with their places."""
        waiting = [(0, self.cuts.size, np.arange(z.shape[1]))]
        while waiting:
            first, end, some = waiting.pop()
            if some.size and end - first == 1:
                yield first, some
            elif some.size:
                middle = (first + end) // 2
                is_low = self.normals[middle] @ z.take(some, axis=1) < self.cuts[middle]
                waiting += [(first, middle, some[is_low]), (middle, end, some[~is_low])]

    def members(self, block: int, points: int) -> slice:
        """A block's part of the order that `partition` gave."""
        return slice(block * points // self.cuts.size, (block + 1) * points // self.cuts.size)


def _longest_axis(z: Floats) -> Floats:
    """Roughly the first principal axis, and slightly askew, so that the points of a grid do not tie along it."""
    centred, askew = z - z.mean(axis=1, keepdims=True), np.cos(1 + np.arange(len(z)))
    centred /= np.abs(centred).max() or 1
    axis = askew
    for _ in range(8):
        axis = centred @ (axis @ centred)
        axis /= np.abs(axis).max() or 1
    return axis + 1e-3 * askew


def partition(z: Floats, size: int) -> tuple[Partition, Ints]:
    """Blocks of at most this size, and the order that lists the points block by block."""
    count, order = -(-z.shape[1] // size), np.arange(z.shape[1])
    found, waiting = Partition(np.zeros((count, len(z))), np.zeros(count)), [(0, count)]
    while waiting:
        first, end = waiting.pop()
        if end - first > 1:
            middle = (first + end) // 2
            start, cut, stop = (found.members(block, order.size).start for block in (first, middle, end))
            some, low = z.take(order[start:stop], axis=1), cut - start
            found.normals[middle] = _longest_axis(some[:, :: 1 + (stop - start) // SAMPLE])
            heights = found.normals[middle] @ some
            ranks = np.argpartition(heights, (low - 1, low))
            found.cuts[middle] = (heights[ranks[low - 1]] + heights[ranks[low]]) / 2
            order[start:stop] = order[start:stop][ranks]
            waiting += [(first, middle), (middle, end)]
    return found, order
