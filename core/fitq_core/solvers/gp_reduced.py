"""A smooth kernel's matrix often has a low rank to within its noise, and the search then needs no full factor."""

import numpy as np
from scipy.linalg import blas, lapack

from fitq_core.arrays import Floats
from fitq_core.solvers.gp_covariance import Correlation, log_determinant, solve

# What is left out moves the log likelihood by about this much.
LEFT_OUT = 1e-3
LEAST_NOISE = 1e-8
MOST_RANK = 500


def features(correlation: Correlation, z: Floats, noise: Floats, pivots: list[int]) -> Floats | None:
    """F with F'F = k(z, z), by pivoted Cholesky; None if F would have too many rows to save time.

    It starts from the `pivots` of nearby hyperparameters, all at once, and leaves its own in that list.
    """
    if noise.min() < LEAST_NOISE:
        return None
    found, left, precision = np.empty((min(noise.size // 3, MOST_RANK), noise.size)), np.ones(noise.size), 1 / noise
    distance = np.log(precision.sum() / LEFT_OUT)
    if pivots:
        block = correlation.between(z[:, pivots], z)
        lower, order, rank, _ = lapack.dpstrf(block[:, pivots], tol=np.exp(-distance), lower=1)
        pivots[:] = [pivots[place - 1] for place in order[:rank]]
        found[:rank] = blas.dtrsm(1.0, lower[:rank, :rank], block[order[:rank] - 1].T, side=1, lower=1, trans_a=1).T
        left -= np.einsum("ij,ij->j", found[:rank], found[:rank])
    for rank in range(len(pivots), len(found)):
        pivot, error, row = int(left.argmax()), np.abs(left) @ precision, found[rank]
        if error < LEFT_OUT:
            return found[:rank] if rank else None
        # The error falls ever more slowly, so a search that is behind schedule will not catch up.
        if left[pivot] <= 0 or (rank > 20 and np.log(error / LEFT_OUT) > distance * (1 - rank / len(found))):
            return None
        row[:] = correlation.between(z[:, pivot : pivot + 1], z)[0] - found[:rank, pivot] @ found[:rank]
        row /= np.sqrt(left[pivot])
        left -= row * row
        pivots.append(pivot)
    return None


class Reduced:
    """C = F'F + diag(noise), through the Woodbury identity."""

    def __init__(self, features: Floats, noise: Floats) -> None:
        self._sd = np.sqrt(noise)
        self._scaled = features / self._sd
        gram = blas.dsyrk(1.0, self._scaled.T, beta=1.0, c=np.eye(len(features)), trans=1, lower=1)
        self._factor = lapack.dpotrf(gram, lower=1)[0]
        self.log_determinant = log_determinant(self._factor) + float(np.log(noise).sum())

    def solve(self, y: Floats) -> Floats:
        y = y / self._sd
        return (y - solve(self._factor, self._scaled @ y) @ self._scaled) / self._sd

    def invert_into(self, out: Floats) -> None:
        """Fill the lower triangle of a column-major matrix."""
        root = blas.dtrsm(1.0, self._factor, (self._scaled / self._sd).T, side=1, lower=1, trans_a=1, overwrite_b=1)
        blas.dsyrk(-1.0, root, c=out, lower=1, overwrite_c=1)
        np.fill_diagonal(out, out.diagonal() + self._sd**-2)
