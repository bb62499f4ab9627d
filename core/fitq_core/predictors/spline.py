"""An intercept, linear terms, and a piecewise cubic in each smoothed term."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fitq_core.arrays import Floats, Ints
from fitq_core.predictors.base import Predictor
from fitq_core.solvers.bezier import bernstein

CELLS_AT_ONCE = 2**17


@dataclass(frozen=True)
class Additive(Predictor):
    """mean = a . points and std_error = |a @ spread|, where a holds 1, the linear terms less their shift, and each
    smooth's Bernstein values: four places for each cell between its edges.
    """

    form = "spline"

    linear: list[int]
    shift: Floats
    smoothed: list[int]
    edges: list[list[float]]
    points: Floats
    spread: Floats

    def _shares(self, x: Floats) -> Iterator[tuple[Ints, list[Floats]]]:
        """For each smooth: the place of each row's first control point, and the shares of its four."""
        start = 1 + len(self.linear)
        for term, edges in zip(self.smoothed, map(np.array, self.edges), strict=True):
            inside = np.minimum(np.maximum(x[term], edges[0]), edges[-1])
            cells = edges[1:-1].searchsorted(inside, side="right")
            per_width = (1 / np.diff(edges))[cells]
            shares = list(bernstein(inside, edges[cells], edges[cells + 1], per_width))
            # The end cells are straight, and so is the curve beyond them.
            beyond = (x[term] - inside) * per_width
            shares[0], shares[3] = shares[0] - beyond, shares[3] + beyond
            yield start + 4 * cells, shares
            start += 4 * (edges.size - 1)

    def _linear_part(self, x: Floats, values: Floats) -> Floats:
        part: Floats = (x[self.linear].T - self.shift) @ values[1 : 1 + len(self.linear)] + values[0]
        return part

    def _mean(self, x: Floats, smooths: list[tuple[Ints, list[Floats]]]) -> Floats:
        mean = self._linear_part(x, self.points)
        for first, shares in smooths:
            for point, share in enumerate(shares):
                mean += share * self.points[point:][first]
        return mean

    def _std_error(self, x: Floats, smooths: list[tuple[Ints, list[Floats]]]) -> Floats:
        from scipy.sparse import csr_array  # slow to import, and the API seldom needs it

        rows = x.shape[1]
        places = [np.zeros(rows, np.int64), *(first + point for first, _ in smooths for point in range(4))]
        values = [np.ones(rows), *(share for _, shares in smooths for share in shares)]
        starts = np.arange(rows + 1) * len(places)
        sparse = csr_array((np.ravel(values, "F"), np.ravel(places, "F"), starts), (rows, self.points.size))
        parts = sparse @ self.spread
        if self.linear:
            parts += self._linear_part(x, self.spread) - self.spread[0]
        errors: Floats = np.sqrt(np.einsum("ij,ij->i", parts, parts))
        return errors

    def _blocks(self, x: Floats, width: int) -> Iterator[Floats]:
        step = max(CELLS_AT_ONCE // width, 1024)
        return (x[:, start : start + step] for start in range(0, max(x.shape[1], 1), step))

    def mean(self, x: Floats) -> Floats:
        return np.concatenate([self._mean(block, list(self._shares(block))) for block in self._blocks(x, 10)])

    def mean_and_std_error(self, x: Floats) -> tuple[Floats, Floats | None]:
        means, errors = [], []
        for block in self._blocks(x, self.spread.shape[1]):
            smooths = list(self._shares(block))
            means.append(self._mean(block, smooths))
            errors.append(self._std_error(block, smooths))
        return np.concatenate(means), np.concatenate(errors)

    def work(self, rows: int) -> float:
        smooths, width = len(self.smoothed), int(self.spread.shape[1])
        return rows * (500 * smooths + (len(self.linear) + 20 * smooths) * width)
