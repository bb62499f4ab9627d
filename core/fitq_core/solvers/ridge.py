"""Ridge solutions at every lambda from one eigendecomposition."""

import numpy as np

from fitq_core.arrays import Floats
from fitq_core.solvers import blas
from fitq_core.solvers.compiled import inner, kernel
from fitq_core.solvers.objective import ROUNDING


@kernel
def shrunk_solutions(matrix: Floats, target: Floats, lambdas: Floats) -> Floats:
    """Row m is inv(matrix + lambdas[m] I) @ target, leaving out the null space of the matrix."""
    values, vectors = np.linalg.eigh(matrix)
    basis, size = np.ascontiguousarray(vectors.T), target.size
    shares, out = np.zeros((lambdas.size, size)), np.empty((lambdas.size, size))
    for k in range(size):
        if values[k] > ROUNDING * values[-1]:
            along = 0.0
            for i in range(size):
                along += basis[k, i] * target[i]
            for m, lam in enumerate(lambdas):
                shares[m, k] = along / (values[k] + lam)
    blas.multiply(out[:, :], 0.0, 1.0, shares, basis[:, :], False, False)
    return out


@inner
def ridge_path(gram: Floats, c: Floats, l2: Floats, lambdas: Floats, out: Floats) -> int:
    """Write each solution into a row of `out`, unless a column is unpenalised. Return how many."""
    p = c.size
    root, matrix, target = np.empty(p), np.empty((p, p)), np.empty(p)
    for j in range(p):
        if not 1e-150 < l2[j] < 1e150:
            return 0
        root[j] = 1 / np.sqrt(l2[j])
    for j in range(p):
        target[j] = c[j] * root[j]
        for k in range(p):
            matrix[j, k] = gram[j, k] * root[j] * root[k]
    solutions = shrunk_solutions(matrix, target, lambdas)
    for j in range(p):
        for m in range(lambdas.size):
            out[m, j] = solutions[m, j] * root[j] if gram[j, j] else 0.0
    return lambdas.size
