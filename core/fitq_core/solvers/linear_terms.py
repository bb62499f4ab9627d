"""The linear terms of an additive model: numbers, and indicators, which are summed level by level."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from fitq_core.arrays import Floats, Ints
from fitq_core.solvers.spline_basis import Curve
from fitq_core.solvers.spline_sums import in_blocks, level_sums, term_sums

CELLS_AT_ONCE = 2**15
EVERY = slice(None)


def _sums_by_code(codes: Ints, values: Floats, count: int) -> Floats:
    return in_blocks(lambda rows: np.asarray(np.bincount(codes[rows], values[rows], count), float), codes.size)


class Factor(NamedTuple):
    """The indicators of one column. A row's code is 0 if it has none, and else counts its own from 1."""

    terms: slice
    codes: Ints
    levels: int

    def sums(self, values: Floats, rows: slice = EVERY) -> Floats:
        """Of these rows' values times each indicator."""
        return _sums_by_code(self.codes[rows], values, self.levels)[1:]

    def products(self, curve: Curve, w: Floats) -> Floats:
        """Of each indicator with each of the curve's B-splines, weighted."""
        x, basis, cells = curve

        def sums_of(rows: slice) -> Floats:
            return level_sums(x[rows], cells[rows], basis.edges, self.codes[rows], self.levels, w[rows])

        return in_blocks(sums_of, w.size)[1:] @ basis.pieces


class LinearTerms:
    """Term j is matrix[places[j]] - shift[j]. Each of `indicators` is one column's terms, adjacent in the matrix."""

    def __init__(self, matrix: Floats, places: Ints, indicators: list[slice], weights: Floats) -> None:
        self.size, self.shift, self._matrix, self._weights = places.size, np.zeros(places.size), matrix, weights
        self._factors, is_number = [], np.ones(places.size, bool)
        for terms in indicators:
            block = matrix[places[terms.start] : places[terms.stop - 1] + 1]
            is_number[terms] = False
            codes = np.arange(1.0, len(block) + 1) @ block
            self._factors.append(Factor(terms, codes.astype(np.int64), len(block) + 1))
        (self._numbers,) = is_number.nonzero()
        self._places = places[self._numbers]
        if self._numbers.size:
            self.shift[self._numbers] = np.array([matrix[place] @ weights for place in self._places]) / weights.sum()

    def _number_blocks(self) -> Iterator[tuple[slice, Floats]]:
        """Some rows at a time, with a row of the block for each of the numbers."""
        if self._numbers.size:
            step, shift = max(CELLS_AT_ONCE // self._numbers.size, 1024), self.shift[self._numbers, None]
            for start in range(0, self._weights.size, step):
                block = np.ascontiguousarray(self._matrix[self._places, start : start + step])
                block -= shift
                yield slice(start, start + step), block

    def add_sums(self, y: Floats, curves: list[tuple[Curve, slice]], gram: Floats, target: Floats) -> None:
        """Add the terms' weighted products, from place 1 on, with the intercept, each other, the curves and y."""
        w, own, numbers = self._weights, slice(1, 1 + self.size), self._numbers
        totals, among, rest, target = gram[0, own], gram[own, own], gram[own], target[own]
        products = np.zeros((numbers.size, self.size))
        for rows, block in self._number_blocks():
            weighted = block * w[rows]
            totals[numbers] += weighted.sum(axis=1)
            target[numbers] += weighted @ y[rows]
            products[:, numbers] += weighted @ block.T
            for factor in self._factors:
                products[:, factor.terms] += [factor.sums(values, rows) for values in weighted]
            for (x, basis, cells), span in curves:
                rest[numbers, span] += term_sums(x[rows], cells[rows], basis.edges, weighted) @ basis.pieces
        among[numbers], among[:, numbers] = products, products.T
        for factor in self._factors:
            terms = factor.terms
            totals[terms], target[terms] = factor.sums(w), factor.sums(w * y)
            np.fill_diagonal(among[terms, terms], totals[terms])
            for curve, span in curves:
                rest[terms, span] = factor.products(curve, w)
        for one, other in combinations(self._factors, 2):
            table = _sums_by_code(one.codes * other.levels + other.codes, w, one.levels * other.levels)
            among[one.terms, other.terms] = table.reshape(one.levels, -1)[1:, 1:]

    def subtract(self, slopes: Floats, residuals: Floats) -> None:
        for rows, block in self._number_blocks():
            residuals[rows] -= slopes[self._numbers] @ block
        for factor in self._factors:
            residuals -= np.append(0.0, slopes[factor.terms])[factor.codes]
