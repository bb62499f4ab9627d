"""The inner products of one training set, from its Gram matrix or, where that is too large, its rows."""

from typing import NamedTuple

import numpy as np

from fitq_core.arrays import Floats, Ints
from fitq_core.solvers import blas
from fitq_core.solvers.compiled import inner
from fitq_core.solvers.objective import Scaling


class Problem(NamedTuple):
    """Without `weights`, matrix[:p, :p] is G and matrix[p, :p] is c.

    With them, `matrix` is the shifted Z' of all rows, shared by every fold, and the weights, which sum
    to 1, are 0 on the rows held out. `residual` then covers all rows.
    """

    matrix: Floats
    weights: Floats
    scaling: Scaling
    residual: Floats


@inner
def row_products(matrix: Floats, vector: Floats, rows: Ints, out: Floats) -> None:
    """out = matrix[rows] @ vector. Four rows at a time share its loads; the last may be computed more than once."""
    last = rows.size - 1
    for k in range(0, rows.size, 4):
        places = (k, min(k + 1, last), min(k + 2, last), min(k + 3, last))
        a, b, c, d = rows[places[0]], rows[places[1]], rows[places[2]], rows[places[3]]
        first = second = third = fourth = 0.0
        for i in range(vector.size):
            first += matrix[a, i] * vector[i]
            second += matrix[b, i] * vector[i]
            third += matrix[c, i] * vector[i]
            fourth += matrix[d, i] * vector[i]
        out[places[0]], out[places[1]], out[places[2]], out[places[3]] = first, second, third, fourth


@inner
def _products(problem: Problem, vector: Floats, columns: Ints, out: Floats) -> None:
    """out[k] = the weighted inner product of the scaled term columns[k] with `vector`."""
    matrix, scaling = problem.matrix, problem.scaling
    weighted = np.empty(vector.size)
    total = 0.0
    for i in range(vector.size):
        weighted[i] = problem.weights[i] * vector[i]
        total += weighted[i]
    row_products(matrix, weighted, columns, out)
    for k, j in enumerate(columns):
        out[k] = (out[k] - scaling.center[j] * total) * scaling.inverse[j]


@inner
def subtract_rows(out: Floats, matrix: Floats, rows: Ints, amounts: Floats) -> None:
    """out -= amounts @ matrix[rows], four rows to each pass over `out`."""
    whole = rows.size // 4 * 4
    for k in range(0, whole, 4):
        a, b, c, d = rows[k], rows[k + 1], rows[k + 2], rows[k + 3]
        s, t, u, v = amounts[k], amounts[k + 1], amounts[k + 2], amounts[k + 3]
        for i in range(out.size):
            out[i] -= s * matrix[a, i] + t * matrix[b, i] + u * matrix[c, i] + v * matrix[d, i]
    for k in range(whole, rows.size):
        a, s = rows[k], amounts[k]
        for i in range(out.size):
            out[i] -= s * matrix[a, i]


@inner
def scaled_term(problem: Problem, j: int, out: Floats) -> None:
    """Term j, or y for j = p, centred and scaled, over all rows."""
    center, inverse = problem.scaling.center[j], problem.scaling.inverse[j]
    for i in range(out.size):
        out[i] = (problem.matrix[j, i] - center) * inverse


@inner
def gram_column(problem: Problem, j: int, columns: Ints, out: Floats) -> None:
    """out[k] = G[columns[k], j]."""
    if problem.weights.size:
        term = np.empty(problem.weights.size)
        scaled_term(problem, j, term)
        _products(problem, term, columns, out)
    else:
        for k, column in enumerate(columns):
            out[k] = problem.matrix[j, column]


@inner
def gram_block(problem: Problem, columns: Ints, out: Floats) -> None:
    """The upper triangle of G on these columns."""
    size, n = columns.size, problem.weights.size
    if n:
        terms, roots = np.empty((size, n)), np.sqrt(problem.weights)
        for k, j in enumerate(columns):
            scaled_term(problem, j, terms[k])
            for i in range(n):
                terms[k, i] *= roots[i]
        blas.add_gram(out, 0.0, terms[:, :])
    else:
        matrix = problem.matrix
        for k in range(size):
            j = np.uint64(columns[k])
            for other in range(np.uint64(k), np.uint64(size)):
                out[k, other] = matrix[j, np.uint64(columns[other])]


@inner
def refresh_gradient(problem: Problem, active: Ints, b: Floats, wanted: Ints, gradient: Floats) -> None:
    """Bring the residual up to date, and the gradient for at least the wanted columns."""
    p, scaling, residual = b.size, problem.scaling, problem.residual
    amounts = np.empty(max(active.size, wanted.size))
    if not problem.weights.size:
        for j in range(p):
            gradient[j] = problem.matrix[p, j]
        for k, j in enumerate(active):
            amounts[k] = b[j]
        subtract_rows(gradient, problem.matrix, active, amounts)
        return
    offset = 0.0
    for k, j in enumerate(active):
        amounts[k] = b[j] * scaling.inverse[j]
        offset += amounts[k] * scaling.center[j]
    scaled_term(problem, p, residual)
    for i in range(residual.size):
        residual[i] += offset
    subtract_rows(residual, problem.matrix, active, amounts)
    _products(problem, residual, wanted, amounts)
    for k, j in enumerate(wanted):
        gradient[j] = amounts[k]
