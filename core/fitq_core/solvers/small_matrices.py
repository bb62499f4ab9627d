"""Factorisations of small matrices, straight from LAPACK: scipy's and numpy's wrappers cost more than the work."""

from functools import lru_cache

import numpy as np
from scipy.linalg import lapack

from fitq_core.arrays import Flags, Floats, Ints


@lru_cache(maxsize=32)
def _upper(size: int) -> Flags:
    return ~np.tri(size, k=-1, dtype=bool)


def triangle(matrix: Floats) -> Floats:
    """A square upper triangular R with R'R = matrix' matrix."""
    columns = matrix.shape[1]
    factor, root = lapack.dgeqrf(matrix, lwork=64 * columns)[0][:columns], np.zeros((columns, columns))
    np.copyto(root[: len(factor)], factor, where=_upper(columns)[: len(factor)])
    return root


def inverse_upper(upper: Floats) -> Floats:
    inverse: Floats = lapack.dtrtri(upper)[0] if upper.size else upper
    return inverse


def inverse_root(matrix: Floats) -> Floats:
    """An upper triangular S with S S' the inverse of a positive definite matrix."""
    return inverse_upper(lapack.dpotrf(matrix)[0] if matrix.size else matrix)


def singular(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """U, s and V with matrix = U diag(s) V', for a matrix that is not wide."""
    left, values, right, _ = lapack.dgesvd(matrix, full_matrices=False)
    return left, values, right.T


def pivoted_root(gram: Floats, tolerance: float) -> tuple[Floats, Ints]:
    """A trapezoid R, with a row for each dimension found, and the order of the columns for which R'R is `gram`."""
    factor, order, rank, _ = lapack.dpstrf(gram, tol=tolerance)
    return factor[:rank] * _upper(len(gram))[:rank], order.astype(np.int64) - 1
