"""Two ways to take Newton's step in the dual: solve (I + K / lam) step = mismatch.

K is the sum of softness_j z_j z_j' over the active columns, where softness is 1 / l2. Each way returns
the step and the change that it makes in every score z_j'r.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve, qr
from scipy.linalg.blas import dsyrk

from fitq_core.arrays import Flags, Floats
from fitq_core.solvers.objective import ROUNDING

COLUMNS_AT_ONCE = 1024
WIDEST_KERNEL_SPREAD = 1e4


def _solve_shifted(matrix: Floats, lam: float, target: Floats) -> Floats:
    """inv(matrix + lam I) @ target, from the lower triangle."""
    shifted = matrix.copy(order="F")
    diagonal = np.einsum("ii->i", shifted)
    # The second term keeps a singular matrix positive under a tiny lam; refinement removes its effect.
    diagonal += lam + ROUNDING * diagonal.size * diagonal
    solution: Floats = cho_solve(cho_factor(shifted, True, overwrite_a=True, check_finite=False), target)
    return solution


class KernelSystem:
    """Keeps K, changing it as columns come and go."""

    def __init__(self, z: Floats, softness: Floats) -> None:
        self.z, self.softness = z, softness
        self.active = np.zeros(softness.size, bool)
        self.kernel = np.zeros((z.shape[1], z.shape[1]), order="F")

    def kernel_of(self, active: Flags) -> Floats:
        """The lower triangle of K."""
        if np.count_nonzero(self.active & ~active) > np.count_nonzero(active) // 2:
            self.active, self.kernel[:] = np.zeros_like(active), 0
        for sign, changed in ((1.0, active & ~self.active), (-1.0, self.active & ~active)):
            places = np.flatnonzero(changed)
            for first in range(0, places.size, COLUMNS_AT_ONCE):
                some = places[first : first + COLUMNS_AT_ONCE]
                block = self.z[some] * np.sqrt(self.softness[some])[:, None]
                self.kernel = dsyrk(sign, block.T, 1.0, self.kernel, lower=1, overwrite_c=1)
        self.active = active
        return self.kernel

    def solve(self, active: Flags, lam: float, mismatch: Floats) -> tuple[Floats, Floats]:
        kernel = self.kernel_of(active)
        # Removing a column by subtraction leaves rounding, which could make K indefinite.
        step = _solve_shifted(kernel, lam + ROUNDING * np.trace(kernel), lam * mismatch)
        return step, self.z @ step


class GradedSystem:
    """For penalties orders of magnitude apart, where K would hold only the most lightly penalised columns.

    Pivoted QR of the active columns, largest first, is accurate for each column in its own scale.
    """

    def __init__(self, z: Floats, softness: Floats) -> None:
        self.z, self.roots, self.by_size = z, np.sqrt(softness), np.argsort(-softness)
        self.places = self.by_size[:0]

    def solve(self, active: Flags, lam: float, mismatch: Floats) -> tuple[Floats, Floats]:
        places = self.by_size[active[self.by_size]]
        if not places.size:
            return mismatch, self.z @ mismatch
        roots = self.roots[places]
        if not np.array_equal(places, self.places):
            scaled = self.z[places] * roots[:, None]
            self.q, self.r, self.pivots = qr(scaled, overwrite_a=True, mode="economic", pivoting=True)
            self.places, self.reduced = places, self.r @ self.r.T
        moves = self.q @ _solve_shifted(self.reduced, lam, self.r @ mismatch[self.pivots])
        slopes = np.zeros(self.roots.size)
        slopes[places] = moves * roots
        step = mismatch - slopes @ self.z
        change = self.z @ step
        change[places] = lam * moves / roots
        return step, change


def system_for(z: Floats, softness: Floats) -> KernelSystem | GradedSystem:
    in_play = softness[(softness > 0) & z.any(axis=1)]
    graded = in_play.size and in_play.max() > WIDEST_KERNEL_SPREAD * np.median(in_play)
    return GradedSystem(z, softness) if graded else KernelSystem(z, softness)
