"""Every column's gradient in a wide design, where most are far below their threshold.

Single precision shows which those are, at half the cost. The rest are computed again in double precision.
"""

import numpy as np

from fitq_core.arrays import Floats, Ints
from fitq_core.solvers.compiled import kernel
from fitq_core.solvers.glm_step import Fits
from fitq_core.solvers.problem import row_products
from fitq_core.solvers.thin_products import Matrix, inner_products


def unit_rows(matrix: Floats) -> tuple[Matrix, Floats]:
    """Each row over its length, in single precision, and the lengths."""
    lengths, single = np.sqrt(np.einsum("ij,ij->i", matrix, matrix)), np.empty(matrix.shape, np.float32)
    np.divide(matrix, np.where(lengths > 0, lengths, 1)[:, None], out=single, casting="same_kind")
    return single, lengths


@kernel
def screen(
    z: Floats, units: tuple[Matrix, Floats], fits: Fits, chosen: Ints, lam: float,
    residuals: Floats, unit_residuals: tuple[Matrix, Floats],
) -> None:  # fmt: skip
    """Write the chosen fits' gradients. `units` and `unit_residuals` are from `unit_rows`."""
    (width, n), lengths = z.shape, units[1]
    cosines, doubtful, exact = np.empty((len(fits.b), width), np.float32), np.empty(width, np.int64), np.empty(width)
    inner_products(units[0], 0, n, unit_residuals[0], chosen, cosines)
    # The most that rounding can do to an inner product of unit vectors.
    error = (n + 4) * 2.0**-24
    for k, fit in enumerate(chosen):
        b, gradient, l1, size, count = fits.b[fit], fits.gradient[fit], fits.l1[fit], unit_residuals[1][k], 0
        for j in range(width):
            gradient[j] = cosines[fit, j] * (lengths[j] * size)
            exact[j] = np.inf if b[j] != 0 else abs(gradient[j]) + error * size * lengths[j] - lam * l1[j]
        for j in range(width):
            if exact[j] > 0:
                doubtful[count] = j
                count += 1
        row_products(z, residuals[k], doubtful[:count], exact)
        for place in range(count):
            gradient[doubtful[place]] = exact[place]
