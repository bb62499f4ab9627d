"""A binary tree over sorted points, in which a few Chebyshev points stand in for all that a node holds.

`points` has the rows x (ascending, distinct), w and wy. A node's stand-ins carry the w and wy that keep every moment
below degree STAND_INS, so a smooth kernel's sum over the node costs the same however many points it holds.
"""

from collections.abc import Callable
from typing import cast

import numpy as np

from fitq_core.arrays import Floats
from fitq_core.solvers.compiled import inner, kernel

STAND_INS = 24
LEAF = 32

# The check for a negative index would keep a loop from vectorising.
unsigned = cast(Callable[[int], int], np.uint64)
# numba compiles a function once more for each literal that it is given.
variable = cast(Callable[[int], int], np.int64)

_ANGLES = np.pi * (np.arange(STAND_INS) + 0.5) / STAND_INS
# From 0 to 1 across a node.
_PLACES = (1 + np.cos(_ANGLES)) / 2
# Row m is what Chebyshev moment m gives to each stand-in.
_SHARES = 2 * np.cos(np.outer(np.arange(STAND_INS), _ANGLES)) / STAND_INS
_SHARES[0] /= 2


@inner
def _node(first: int, size: int) -> int:
    """Nodes are numbered in order. One holds `size` points, LEAF times a power of two, from a multiple of that."""
    return (2 * first + size) // LEAF - 1


@kernel
def build_tree(points: Floats) -> Floats:
    """For each node, the w and wy of its stand-ins."""
    x, count = points[0], points.shape[1]
    tree = np.zeros((2 * (count // LEAF), 2, STAND_INS))
    work = np.empty((5, 2 * STAND_INS))
    s, w, wy, this, last = work[0], work[1], work[2], work[3], work[4]
    size = LEAF
    while size <= count:
        for first in range(0, count - size + 1, size):
            low, scale = x[first], 2 / (x[first + size - 1] - x[first])
            held = LEAF if size == LEAF else 2 * STAND_INS
            if size == LEAF:
                for i in range(LEAF):
                    s[i], w[i], wy[i] = (x[first + i] - low) * scale - 1, points[1, first + i], points[2, first + i]
            else:
                for side in range(2):
                    start = first + side * size // 2
                    child, width = _node(start, size // 2), x[start + size // 2 - 1] - x[start]
                    for j in range(STAND_INS):
                        i = side * STAND_INS + j
                        s[i] = (x[start] - low + width * _PLACES[j]) * scale - 1
                        w[i], wy[i] = tree[child, 0, j], tree[child, 1, j]
            for i in range(held):
                this[i], last[i] = 1.0, s[i]
            node = _node(first, size)
            for m in range(STAND_INS):
                moment = moment_y = 0.0
                for i in range(held):
                    moment += w[i] * this[i]
                    moment_y += wy[i] * this[i]
                    this[i], last[i] = 2 * s[i] * this[i] - last[i], this[i]
                for j in range(STAND_INS):
                    tree[node, 0, j] += moment * _SHARES[m, j]
                    tree[node, 1, j] += moment_y * _SHARES[m, j]
        size *= 2
    return tree


@inner
def gather(
    points: Floats, tree: Floats, first: int, last: int, origin: float, widest: float, into: Floats, held: int
) -> int:
    """Append x - origin, w and wy of these points to `into`, by stand-ins where a node is narrow. Return its count."""
    while first < last:
        size, larger = 0, LEAF
        while first & (larger - 1) == 0 and first + larger <= last:
            if points[0, first + larger - 1] - points[0, first] > widest:
                break
            size, larger = larger, 2 * larger
        source, target = unsigned(first), unsigned(held)
        if size:
            node, low = _node(first, size), points[0, first] - origin
            width = points[0, first + size - 1] - points[0, first]
            for j in range(unsigned(STAND_INS)):
                into[0, target + j] = low + width * _PLACES[j]
            for row in range(2):
                for j in range(unsigned(STAND_INS)):
                    into[row + 1, target + j] = tree[node, row, j]
            held += STAND_INS
        else:
            size = min(LEAF - first % LEAF, last - first)
            for row in range(3):
                shift = 0.0 if row else origin
                for j in range(unsigned(size)):
                    into[row, target + j] = points[row, source + j] - shift
            held += size
        first += size
    return held


@inner
def seek(points: Floats, origin: float, offset: float, hint: int) -> int:
    """The first point with x - origin >= offset. It is quick when `hint` is near."""
    low, high, step = hint, hint, 1
    while high < points.shape[1] and points[0, high] - origin < offset:
        low, high, step = high + 1, min(high + step, points.shape[1]), 2 * step
    while low > 0 and points[0, low - 1] - origin >= offset:
        low, high, step = max(low - step, 0), low - 1, 2 * step
    while low < high:
        middle = (low + high) >> 1
        if points[0, middle] - origin < offset:
            low = middle + 1
        else:
            high = middle
    return low
