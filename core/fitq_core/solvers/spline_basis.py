"""Natural cubic splines on given knots, and mgcv's `cr` and `cs` penalties.

mgcv's coefficients are the values at the knots. Ours are B-spline coefficients, which span the same functions,
are never negative, and stay well conditioned however unevenly the knots lie.
"""

from typing import NamedTuple

import numpy as np

from fitq_core.arrays import Floats
from fitq_core.solvers import blas
from fitq_core.solvers.compiled import inner, kernel
from fitq_core.solvers.small_matrices import inverse_upper, singular, triangle
from fitq_core.solvers.spline_cells import Cells


class Basis(NamedTuple):
    """Distances are measured in the range of the knots, so the units of x do not matter."""

    edges: Floats  # the knots and one more at each end, so that the straight tails are cells too
    pieces: Floats  # (4 * cells, k): each cell's control points, from the coefficients
    envelope: Floats  # (cells, 4): the control points of the sum of the absolute values of mgcv's basis
    shapes: Floats  # (k, k - 1): coefficients of functions with orthonormal second derivatives, and last of a line
    roughness: Floats  # the integral of f''^2 is |roughness @ values at the knots|^2

    @property
    def knots(self) -> Floats:
        return self.edges[1:-1]


class Curve(NamedTuple):
    x: Floats
    basis: Basis
    cells: Cells


def basis_on(knots: Floats, low: float, high: float) -> Basis:
    """`low` and `high` bound the data."""
    return Basis(*_matrices(knots, low, high))


def penalised_parts(basis: Basis, means: Floats, shrinks_line: bool) -> tuple[Floats, Floats, float]:
    """Functions that sum to 0 over the rows: free ones, and those whose penalty is the sum of squared coefficients.

    `means` are the B-splines' means. Last comes the largest absolute column sum of mgcv's penalty matrix.
    """
    both = _centred(basis.shapes, means)
    root, free, penalised = basis.roughness, both[:, -1:], both[:, :-1]
    if shrinks_line:
        k, values = len(both), basis.pieces[4::4] @ both
        centred = basis.knots - basis.knots[0]
        centred -= centred.mean()
        null = np.array([centred / np.linalg.norm(centred), np.full(k, k**-0.5)])
        # The root of the penalty's least positive eigenvalue, as the reciprocal of a largest one keeps its digits.
        least = 1 / singular(values[:, :-1] - null.T @ (null @ values[:, :-1]))[1][0]
        extra = null * (least * np.sqrt([[0.1], [0.01]]))
        penalised = both @ inverse_upper(triangle(np.vstack([np.eye(k - 2, k - 1), extra @ values])))
        root, free = np.vstack([root, extra]), both[:, :0]
    return free, penalised, _largest_column_sum(root)


@kernel
def _centred(shapes: Floats, means: Floats) -> Floats:
    """B-splines add up to 1, so a function's mean is taken from each of its coefficients."""
    centred = np.empty(shapes.shape)
    for j in range(shapes.shape[1]):
        mean = 0.0
        for i in range(means.size):
            mean += means[i] * shapes[i, j]
        for i in range(means.size):
            centred[i, j] = shapes[i, j] - mean
    return centred


@kernel
def _largest_column_sum(root: Floats) -> float:
    """Of the absolute values of root' root."""
    symmetric, largest = _product(root, root, True), 0.0
    for i in range(len(symmetric)):
        total = 0.0
        for j in range(len(symmetric)):
            total += abs(symmetric[i, j])
        largest = max(largest, total)
    return largest


@kernel
def drop_repeats(ordered: Floats) -> int:
    """Move the distinct values to the front, and count them."""
    repeats, later = 0, ordered[1:]
    for i in range(later.size):
        repeats += later[i] == ordered[i]
    if not repeats:
        return ordered.size
    count, last = np.uint64(1), ordered[0]
    for value in later:
        ordered[count] = value
        count += np.uint64(value != last)
        last = value
    return int(ordered.size - repeats)


@kernel
def quantile_knots(distinct: Floats, k: int) -> Floats:
    knots = np.empty(k)
    for j in range(k):
        below, remainder = divmod(j * (distinct.size - 1), k - 1)
        lower, upper = distinct[below], distinct[below + int(remainder > 0)]
        knots[j] = lower + (upper - lower) * (remainder / (k - 1))
    return knots


@inner
def _gap(gaps: Floats, j: int) -> float:
    """From knot j to the next. Natural ends behave as if the end gaps were repeated."""
    return float(gaps[min(max(j + 1, 1), gaps.size - 2)])


@inner
def _side(gaps: Floats, j: int) -> float:
    """The length of the control polygon's side from coefficient j to the next."""
    return (_gap(gaps, j - 1) + _gap(gaps, j) + _gap(gaps, j + 1)) / 3


@inner
def _pieces(gaps: Floats) -> Floats:
    k = gaps.size - 1
    pieces = np.zeros((4 * (k + 1), k))
    for j in range(k - 1):
        before, own, after, whole = _gap(gaps, j - 1), _gap(gaps, j), _gap(gaps, j + 1), 3 * _side(gaps, j)
        row = 4 * j + 4
        pieces[row + 1, j], pieces[row + 1, j + 1] = (own + after) / whole, before / whole
        pieces[row + 2, j], pieces[row + 2, j + 1] = after / whole, (before + own) / whole
    for j in range(1, k - 1):
        before, own, row = gaps[j], gaps[j + 1], 4 * j + 4
        for i in range(j - 1, j + 2):
            value = (own * pieces[row - 2, i] + before * pieces[row + 1, i]) / (before + own)
            pieces[row - 1, i] = pieces[row, i] = value
    pieces[4, 0] = pieces[4 * k - 1, k - 1] = 1.0
    for point in range(4):
        left, right = gaps[0] * (3 - point) / (3 * _side(gaps, 0)), gaps[k] * point / (3 * _side(gaps, k - 2))
        pieces[point, 0], pieces[point, 1] = 1 + left, -left
        pieces[4 * k + point, k - 1], pieces[4 * k + point, k - 2] = 1 + right, -right
    return pieces


@inner
def _bends(gaps: Floats) -> tuple[Floats, Floats, Floats]:
    """The functions with f'' = 1 at one inner knot and 0 at the others, and a line; inv(U), with a 1 for the line; D.

    The second derivatives at the inner knots are inv(B) D b, for values b at the knots, and B = U'U is tridiagonal.
    """
    k = gaps.size - 1
    line, middle = np.zeros(k), k // 2
    for j in range(middle, k - 1):
        line[j + 1] = line[j] + _side(gaps, j)
    for j in range(middle - 1, -1, -1):
        line[j] = line[j + 1] - _side(gaps, j)
    ramps, root_inverse, differences = np.zeros((k, k - 1)), np.zeros((k - 1, k - 1)), np.zeros((k - 1, k))
    for i in range(k):
        ramps[i, k - 2] = line[i]
    root_inverse[k - 2, k - 2], above = 1.0, 0.0
    for j in range(k - 2):
        before, after = gaps[j + 1], gaps[j + 2]
        for i in range(k):
            # Each bends away from the middle, so that a wide gap at one end does not swamp the rest.
            outward = line[i] - line[j + 1] if j + 1 >= middle else line[j + 1] - line[i]
            ramps[i, j] = max(outward, 0.0) * (before + after) / 2
        diagonal = np.sqrt((before + after) / 3 - above**2)
        for i in range(j):
            root_inverse[i, j] = -root_inverse[i, j - 1] * above / diagonal
        root_inverse[j, j], above = 1 / diagonal, after / 6 / diagonal
        differences[j, j], differences[j, j + 1], differences[j, j + 2] = 1 / before, -1 / before - 1 / after, 1 / after
    return ramps, root_inverse, differences


@inner
def _from_knot_values(gaps: Floats, curvatures: Floats) -> Floats:
    """The coefficients from the values at the knots, given the second derivatives at all knots but the first."""
    k = gaps.size - 1
    coefficients = np.zeros((k, k))
    coefficients[0, 0] = coefficients[k - 1, k - 1] = 1.0
    for j in range(1, k - 1):
        before, after = gaps[j], gaps[j + 1]
        for i in range(k):
            here, beyond = curvatures[j - 1, i], curvatures[j, i]
            slope = (int(i == j + 1) - int(i == j)) / after - after * (2 * here + beyond) / 6
            coefficients[j, i] = int(i == j) + (after - before) * slope / 3 - before * after * here / 6
    return coefficients


@kernel
def control_points(pieces: Floats, coefficients: Floats) -> Floats:
    """pieces @ coefficients, using only the four B-splines that reach each cell."""
    points = np.zeros((len(pieces), coefficients.shape[1]))
    for row in range(len(pieces)):
        for i in range(max(row // 4 - 2, 0), min(row // 4 + 2, len(coefficients))):
            share = pieces[row, i]
            for j in range(points.shape[1]):
                points[row, j] += share * coefficients[i, j]
    return points


@inner
def _product(a: Floats, b: Floats, flip_a: bool) -> Floats:
    out = np.zeros((a.shape[int(flip_a)], b.shape[1]))
    blas.multiply(out, 0.0, 1.0, a, b, flip_a, False)
    return out


@kernel
def _matrices(knots: Floats, low: float, high: float) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    k = knots.size
    edges, gaps = np.zeros(k + 2), np.zeros(k + 1)
    edges[0] = min(low, knots[0] - 2 * (knots[1] - knots[0]))
    edges[k + 1] = max(high, knots[k - 1] + 2 * (knots[k - 1] - knots[k - 2]))
    for j in range(k):
        edges[j + 1] = knots[j]
    for j in range(k + 1):
        gaps[j] = (edges[j + 1] - edges[j]) / (knots[k - 1] - knots[0])
    pieces, (ramps, root_inverse, differences) = _pieces(gaps), _bends(gaps)
    roughness = _product(root_inverse, differences, True)
    cardinal = control_points(pieces, _from_knot_values(gaps, _product(root_inverse, roughness, False)))
    # None of mgcv's basis functions changes sign inside a cell.
    envelope = np.zeros((k + 1, 4))
    for row in range(len(cardinal)):
        for i in range(k):
            envelope[row // 4, row % 4] += abs(cardinal[row, i])
    return edges, pieces, envelope, _product(ramps, root_inverse, False), roughness
