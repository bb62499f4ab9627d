"""A smooth kernel's matrix often has a low rank to within its noise, and the search then needs no full factor."""

import numpy as np
from scipy.linalg import blas, lapack

from fitq_core.arrays import Floats
from fitq_core.solvers.gp_covariance import Correlation, log_determinant, solve, whiten

# What is left out moves the log likelihood by about this much.
LEFT_OUT = 1e-3
LEAST_NOISE = 1e-8
MOST_RANK = 500


def features(correlation: Correlation, z: Floats, noise: Floats) -> Floats | None:
    """F with F'F = k(z, z), by pivoted Cholesky; None if F would have too many rows to save time."""
    if noise.min() < LEAST_NOISE:
        return None
    found, left, precision = np.empty((min(noise.size // 3, MOST_RANK), noise.size)), np.ones(noise.size), 1 / noise
    distance = np.log(precision.sum() / LEFT_OUT)
    for rank, row in enumerate(found):
        pivot, error = int(left.argmax()), left @ precision
        if error < LEFT_OUT:
            return found[:rank] if rank else None
        # The error falls ever more slowly, so a search that is behind schedule will not catch up.
        if rank > 20 and np.log(error / LEFT_OUT) > distance * (1 - rank / len(found)):
            return None
        row[:] = correlation.between(z[:, pivot : pivot + 1], z)[0] - found[:rank, pivot] @ found[:rank]
        row /= np.sqrt(left[pivot])
        left -= row * row
    return None


class Reduced:
    """C = F'F + diag(noise), through the Woodbury identity."""

    def __init__(self, features: Floats, noise: Floats) -> None:
        self._noise, self._scaled = noise, features / noise
        self._factor = lapack.dpotrf(np.eye(len(features)) + self._scaled @ features.T, lower=1)[0]
        self._features = features
        self.log_determinant = log_determinant(self._factor) + float(np.log(noise).sum())

    def solve(self, y: Floats) -> Floats:
        return (y - solve(self._factor, self._scaled @ y) @ self._features) / self._noise

    def invert_into(self, out: Floats) -> None:
        """Fill the lower triangle of a column-major matrix."""
        root = whiten(self._factor, np.ascontiguousarray(self._scaled.T))
        blas.dsyrk(-1.0, root.T, c=out, trans=1, lower=1, overwrite_c=1)
        np.fill_diagonal(out, out.diagonal() + 1 / self._noise)
