"""An intercept, linear terms, and a piecewise cubic in each smoothed term."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitq_core.arrays import Floats
from fitq_core.predictors.base import Predictor
from fitq_core.solvers.spline_cells import Cells, add_curve, lengths, locate

CELLS_AT_ONCE = 2**18
# Loops over a multiple of this many numbers run wholly in vector instructions.
LANES = 16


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

    @cached_property
    def _edges(self) -> list[Floats]:
        return [np.array(edges) for edges in self.edges]

    def _located(self, x: Floats) -> tuple[Floats, Cells]:
        """The smoothed terms, and the cell of each of their values."""
        values = np.ascontiguousarray(x[self.smoothed])
        cells = [locate(term, edges[1:-1]) for term, edges in zip(values, self._edges, strict=True)]
        return values, np.array(cells, np.uint16).reshape(values.shape)

    def _linear_part(self, x: Floats, values: Floats) -> Floats:
        part: Floats = (x[self.linear].T - self.shift) @ values[1 : 1 + len(self.linear)] + values[0]
        return part

    def _mean(self, x: Floats, values: Floats, cells: Cells) -> Floats:
        mean, stop = self._linear_part(x, self.points), 1 + len(self.linear)
        for term, its_cells, edges in zip(values, cells, self._edges, strict=True):
            start, stop = stop, stop + 4 * (edges.size - 1)
            add_curve(term, its_cells, edges, self.points[start:stop].reshape(-1, 4), mean)
        return mean

    def mean(self, x: Floats) -> Floats:
        return self._mean(x, *self._located(x))

    def mean_and_std_error(self, x: Floats) -> tuple[Floats, Floats | None]:
        spread = np.pad(self.spread, [(0, 0), (0, -self.spread.shape[1] % LANES)])
        edges, starts = np.concatenate([*self._edges, [np.inf]]), np.cumsum([0, *map(len, self.edges)])
        means, errors, step = np.empty(x.shape[1]), np.empty(x.shape[1]), max(CELLS_AT_ONCE // spread.shape[1], 1024)
        for start in range(0, means.size, step):
            block = x[:, (rows := slice(start, start + step))]
            located, base = self._located(block), self._linear_part(block, spread) if self.linear else spread[:1]
            means[rows] = self._mean(block, *located)
            errors[rows] = lengths(*located, edges, starts, spread[1 + len(self.linear) :], base)
        return means, errors

    def work(self, rows: int) -> float:
        smooths, width = len(self.smoothed), int(self.spread.shape[1])
        return rows * (500 * smooths + (len(self.linear) + 20 * smooths) * width)
