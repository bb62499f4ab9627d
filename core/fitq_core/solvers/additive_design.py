"""An additive model's rows, reduced to a least-squares problem no larger than its number of coefficients.

The coefficients are the intercept's, the linear terms', and then each smooth's B-splines'.
"""

from collections.abc import Iterator
from itertools import accumulate, combinations, pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from fitq_core.arrays import Floats, Ints
from fitq_core.solvers.small_matrices import forward, pivoted_root
from fitq_core.solvers.spline_basis import Basis
from fitq_core.solvers.spline_sums import Cells, add_own_sums, pair_sums, subtract, term_sums, totals

CELLS_AT_ONCE = 2**19
# Of a column's squared length: sums over many rows cannot tell less than this from rounding.
NO_DIMENSION = 1e-11
# A residual sum below this share of the total has lost too many digits to subtraction.
CANCELLED = 1e-4


class Curve(NamedTuple):
    x: Floats
    basis: Basis
    cells: Cells


class Sums(NamedTuple):
    gram: Floats  # X'WX
    target: Floats  # X'Wy
    total: float  # y'Wy
    means: list[Floats]  # of each smooth's B-splines, unweighted
    peaks: list[float]  # for each smooth, the largest absolute row sum of mgcv's basis matrix


class Reduced(NamedTuple):
    """For any coefficients b, sum(w r^2) = rest + |z - root @ b|^2."""

    root: Floats
    z: Floats
    rest: float
    lengths: Floats  # of the weighted columns
    sums: Sums


class AdditiveDesign:
    """The linear terms are matrix[places] - shift."""

    def __init__(self, curves: list[Curve], matrix: Floats, places: Ints, shift: Floats, weights: Floats) -> None:
        self.curves, self.shift, self.weights = curves, shift, weights
        self._matrix, self._places = matrix, places
        starts = list(accumulate((curve.basis.knots.size for curve in curves), initial=1 + places.size))
        self.linear, self.spans, self.size = (
            slice(1, starts[0]),
            [slice(*pair) for pair in pairwise(starts)],
            starts[-1],
        )

    def _linear_blocks(self) -> Iterator[tuple[slice, Floats]]:
        if self._places.size:
            step = max(CELLS_AT_ONCE // self._places.size, 1024)
            for start in range(0, self.weights.size, step):
                rows = slice(start, start + step)
                yield rows, np.ascontiguousarray(self._matrix[self._places, rows]) - self.shift[:, None]

    def sums(self, y: Floats) -> Sums:
        """Only the upper triangle of its `gram` is filled."""
        w, linear, placed = self.weights, self.linear, list(zip(self.curves, self.spans, strict=True))
        gram, target, means, peaks = np.zeros((self.size, self.size)), np.zeros(self.size), [], []
        gram[0, 0], target[0], total = totals(y, w)
        for (x, basis, cells), span in placed:
            mean, peak = add_own_sums(
                x, cells, basis.edges, basis.pieces, basis.envelope, y, w, span.start, gram, target
            )
            means.append(mean)
            peaks.append(peak)
        for (one, span), (other, other_span) in combinations(placed, 2):
            table = pair_sums(one.x, one.cells, one.basis.edges, other.x, other.cells, other.basis.edges, w)
            gram[span, other_span] = one.basis.pieces.T @ table @ other.basis.pieces
        for rows, terms in self._linear_blocks():
            weighted = terms * w[rows]
            gram[0, linear] += weighted.sum(axis=1)
            gram[linear, linear] += weighted @ terms.T
            target[linear] += weighted @ y[rows]
            for (x, basis, cells), span in placed:
                gram[linear, span] += term_sums(x[rows], cells[rows], basis.edges, weighted) @ basis.pieces
        return Sums(gram, target, total, means, peaks)

    def residuals(self, y: Floats, coefficients: Floats) -> Floats:
        residuals: Floats = y - coefficients[0]
        for rows, terms in self._linear_blocks():
            residuals[rows] -= coefficients[self.linear] @ terms
        for (x, basis, cells), span in zip(self.curves, self.spans, strict=True):
            subtract(x, cells, basis.edges, (basis.pieces @ coefficients[span]).reshape(-1, 4), residuals)
        return residuals

    def reduce(self, y: Floats) -> Reduced:
        sums = self.sums(y)
        root, leading, lengths = pivoted_root(sums.gram, NO_DIMENSION)
        z = forward(root, leading, sums.target)
        rest = sums.total - float(z @ z)
        if rest < CANCELLED * sums.total:
            closest = np.zeros(self.size)
            closest[leading] = solve_triangular(root[:, leading], z)
            again = self.sums(self.residuals(y, closest))
            correction = forward(root, leading, again.target)
            z, rest = z + correction, max(again.total - float(correction @ correction), 0.0)
        return Reduced(root, z, rest, lengths, sums)
