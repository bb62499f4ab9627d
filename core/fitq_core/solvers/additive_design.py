"""An additive model's rows, reduced to a least-squares problem no larger than its number of coefficients.

The coefficients are the intercept's, the linear terms', and then each smooth's B-splines'.
"""

from itertools import accumulate, combinations, pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from fitq_core.arrays import Floats
from fitq_core.solvers.linear_terms import LinearTerms
from fitq_core.solvers.small_matrices import forward, pivoted_root
from fitq_core.solvers.spline_basis import Curve
from fitq_core.solvers.spline_cells import add_curve
from fitq_core.solvers.spline_sums import add_own_sums, in_blocks, pair_sums, totals

# Of a column's squared length: sums over many rows cannot tell less than this from rounding.
NO_DIMENSION = 1e-11
# A residual sum below this share of the total has lost too many digits to subtraction.
CANCELLED = 1e-4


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
    def __init__(self, curves: list[Curve], linear: LinearTerms | None, weights: Floats) -> None:
        self.curves, self.linear, self.weights = curves, linear, weights
        self.linear_count = linear.size if linear else 0
        starts = list(accumulate((curve.basis.knots.size for curve in curves), initial=1 + self.linear_count))
        self.spans, self.size = [slice(*pair) for pair in pairwise(starts)], starts[-1]

    def sums(self, y: Floats) -> Sums:
        """Only the upper triangle of its `gram` is filled."""
        w, placed = self.weights, list(zip(self.curves, self.spans, strict=True))
        gram, target, means, peaks = np.zeros((self.size, self.size)), np.zeros(self.size), [], []
        gram[0, 0], target[0], total = totals(y, w)
        for (x, basis, cells), span in placed:
            mean, peak = add_own_sums(
                x, cells, basis.edges, basis.pieces, basis.envelope, y, w, span.start, gram, target
            )
            means.append(mean)
            peaks.append(peak)
        for (one, span), (other, other_span) in combinations(placed, 2):
            gram[span, other_span] = self._products(one, other)
        if self.linear:
            self.linear.add_sums(y, placed, gram, target)
        return Sums(gram, target, total, means, peaks)

    def _products(self, one: Curve, other: Curve) -> Floats:
        """Of two smooths' B-splines, weighted."""

        def sums_of(rows: slice) -> Floats:
            return pair_sums(
                one.x[rows], one.cells[rows], one.basis.edges,
                other.x[rows], other.cells[rows], other.basis.edges, self.weights[rows],
            )  # fmt: skip

        return one.basis.pieces.T @ in_blocks(sums_of, self.weights.size) @ other.basis.pieces

    def residuals(self, y: Floats, coefficients: Floats) -> Floats:
        residuals: Floats = y - coefficients[0]
        if self.linear:
            self.linear.subtract(coefficients[1 : 1 + self.linear.size], residuals)
        for (x, basis, cells), span in zip(self.curves, self.spans, strict=True):
            add_curve(x, cells, basis.edges, (basis.pieces @ -coefficients[span]).reshape(-1, 4), residuals)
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
