"""Factorisations of small matrices, straight from LAPACK: scipy's and numpy's wrappers cost more than the work."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from fitq_core.arrays import Floats, Ints
from fitq_core.solvers.compiled import kernel


def triangle(matrix: Floats) -> Floats:
    """A square upper triangular R with R'R = matrix' matrix."""
    return _upper_part(lapack.dgeqrf(matrix, lwork=64 * matrix.shape[1])[0].T)


@kernel
def _upper_part(columns: Floats) -> Floats:
    root = np.zeros((len(columns), len(columns)))
    for j in range(len(columns)):
        for i in range(min(j + 1, columns.shape[1])):
            root[i, j] = columns[j, i]
    return root


def inverse_upper(upper: Floats) -> Floats:
    inverse: Floats = lapack.dtrtri(upper.T, lower=True)[0].T
    return inverse


def inverse_root(matrix: Floats) -> Floats:
    """An upper triangular S with S S' the inverse of a positive definite matrix, which is used up."""
    return inverse_upper(lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)[0].T)


def upper_square(upper: Floats) -> Floats:
    """The upper triangle of upper @ upper.T."""
    square: Floats = lapack.dlauum(upper.T, lower=True)[0].T
    return square


def eigen(symmetric: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues, and a row for each eigenvector."""
    values, vectors, _ = lapack.dsyev(symmetric.T, overwrite_a=True)
    return values, vectors.T


def singular(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """U, s and V with matrix = U diag(s) V', for a matrix that is not wide."""
    left, values, right, failed = lapack.dgesdd(matrix, full_matrices=False)
    # That is several times quicker on a large matrix, but its errors are relative to the largest value.
    if failed or values[-1] < 1e-7 * values[0]:
        left, values, right, _ = lapack.dgesvd(matrix, full_matrices=False)
    return left, values, right.T


def pivoted_root(gram: Floats, tolerance: float) -> tuple[Floats, Ints, Floats]:
    """From an upper triangle: R with R'R = gram, the columns in which R is triangular, and the columns' lengths.

    R has a row for each column that adds more than `tolerance` of its squared length to those before it.
    """
    scaled, lengths = _unit_diagonal(gram)
    factor, order, rank, _ = lapack.dpstrf(scaled.T, tol=tolerance, lower=True, overwrite_a=True)
    return *_unpivoted(factor.T, order, rank, lengths), lengths


@kernel
def _unit_diagonal(gram: Floats) -> tuple[Floats, Floats]:
    size = len(gram)
    scaled, lengths = np.zeros((size, size)), np.zeros(size)
    for i in range(size - 1, -1, -1):
        lengths[i] = np.sqrt(max(gram[i, i], 0.0))
        for j in range(i, size):
            if lengths[i] * lengths[j] > 0:
                scaled[i, j] = gram[i, j] / (lengths[i] * lengths[j])
    return scaled, lengths


@kernel
def _unpivoted(factor: Floats, order: NDArray[np.int32], rank: int, lengths: Floats) -> tuple[Floats, Ints]:
    root, leading = np.zeros((rank, order.size)), np.zeros(rank, np.int64)
    for i in range(rank):
        leading[i] = order[i] - 1
        for j in range(i, order.size):
            root[i, order[j] - 1] = factor[i, j] * lengths[order[j] - 1]
    return root, leading


@kernel
def forward(root: Floats, leading: Ints, target: Floats) -> Floats:
    """z with R'z = target, for what `pivoted_root` gives."""
    z = np.zeros(leading.size)
    for i in range(z.size):
        left = target[leading[i]]
        for before in range(i):
            left -= root[before, leading[i]] * z[before]
        z[i] = left / root[i, leading[i]]
    return z
