"""Local polynomial regression on one variable, with locfit's bandwidths and kernels."""

from typing import NamedTuple

import numpy as np

from fitq_core.arrays import Floats, Ints
from fitq_core.solvers.compiled import kernel
from fitq_core.solvers.local_blocks import fit_compact_blocks, fit_gaussian_blocks
from fitq_core.solvers.local_point import DECAY, EPANECHNIKOV, GAUSSIAN, INFLUENCE, MEAN, TRICUBE, VARIANCE, fit_points
from fitq_core.solvers.stand_ins import build_tree

SHAPES = {"gaussian": GAUSSIAN, "tricube": TRICUBE, "epanechnikov": EPANECHNIKOV}
# The gaussian kernel stops where all rows beyond weigh less than exp(-30) of the lightest, but by 4.2 bandwidths.
NEGLIGIBLE = 30.0
LONGEST_REACH = 4.2
# A bandwidth of this many ranges of x weighs all rows alike, and a larger one could underflow powers of x / h.
WIDEST = 1e12


class Window(NamedTuple):
    """Out to the `neighbours`-th nearest row or, where that is None, to a fixed `bandwidth`."""

    neighbours: int | None
    bandwidth: float | None = None


class Estimates(NamedTuple):
    mean: Floats
    influence: Floats  # of a row at the target, per unit of its weight
    variance: Floats  # of the mean, over that of a row of weight 1


def pool_ties(x: Floats, y: Floats, weights: Floats) -> tuple[Floats, Ints, float]:
    """The rows x, w and wy of the distinct x, ascending; the rows at each; and the sum of squares within ties."""
    order = x.argsort()
    x, y, weights = x[order], y[order], weights[order]
    starts = np.flatnonzero(np.concatenate([[True], x[1:] != x[:-1]]))
    if starts.size == x.size:
        return np.array([x, weights, weights * y]), np.ones(x.size, np.int64), 0.0
    counts = np.diff(starts, append=x.size)
    points = np.array([x[starts], np.add.reduceat(weights, starts), np.add.reduceat(weights * y, starts)])
    return points, counts, float(weights @ (y - np.repeat(points[2] / points[1], counts)) ** 2)


@kernel
def _neighbour_distances(x: Floats, z: Floats, q: int) -> Floats:
    """To the q-th nearest x, for ascending z. The nearest q are a run that only moves right."""
    h, first = np.empty(z.size), 0
    for i in range(z.size):
        # Among ties it moves far at a time.
        step = 1
        while step:
            if first + step + q <= x.size and x[first + step + q - 1] - z[i] < z[i] - x[first + step - 1]:
                first, step = first + step, 2 * step
            else:
                step //= 2
        h[i] = max(z[i] - x[first], x[first + q - 1] - z[i])
    return h


class Smoother:
    """Holds what every window shares. `points` and `counts` are from `pool_ties`."""

    def __init__(self, points: Floats, counts: Ints, kernel_name: str, degree: int) -> None:
        self._points, self._shape, self._degree = points, SHAPES[kernel_name], degree
        self._x = np.repeat(points[0], counts)
        self._tree = build_tree(points)
        lightness = np.log(points[1].sum()) - np.log(points[1].min())
        self._reach = min(float((NEGLIGIBLE + lightness) / DECAY) ** 0.5, LONGEST_REACH)

    def _bandwidths(self, z: Floats, window: Window) -> Floats:
        x, q = self._x, window.neighbours
        if q is None:
            return np.full(z.size, min(window.bandwidth or 0.0, WIDEST * (x[-1] - x[0]) or np.inf))
        if q > x.size:
            return _neighbour_distances(x, z, x.size) * (q / x.size)
        return _neighbour_distances(x, z, q) if q else np.zeros(z.size)

    def at(self, z: Floats, window: Window, with_variance: bool = False) -> Estimates:
        """A fresh fit at each of the ascending z; NaN where the window is empty."""
        data, fits = (self._points, self._tree, z, self._bandwidths(z, window)), np.zeros((4, z.size))
        if self._shape == GAUSSIAN:
            fit_gaussian_blocks(*data, self._degree, self._reach, with_variance, fits)
        else:
            fit_compact_blocks(*data, self._shape, self._degree, with_variance, fits)
        fit_points(*data, self._shape, self._degree, self._reach, with_variance, fits)
        return Estimates(fits[MEAN], fits[INFLUENCE], fits[VARIANCE])
