"""GCV and REML, with their derivatives. Without its free terms, an additive model is a ridge regression:

    minimise rest + |z - U diag(s) b|^2 + sum over blocks j of exp(rho_j) |b_j|^2,

where each block's columns of U are orthonormal. Up to constants, the criteria are twice a negative log likelihood:
n log RSS - 2 n log(n - gamma edf) for GCV, and (n / gamma - free) log(RSS + penalty) + log|A| - log|P| for REML.
"""

from typing import NamedTuple

import numpy as np

from fitq_core.arrays import Floats, Ints
from fitq_core.solvers import blas
from fitq_core.solvers.compiled import inner, kernel

SCAN_STEP = 0.5
# A faint extra penalty, which keeps the system positive definite when two smooths can make the same function.
SEPARATION = 1e-12


class Criterion(NamedTuple):
    is_reml: bool
    gamma: float
    rows: int


@inner
def _spare(lost: float, coefficients: float, criterion: Criterion) -> float:
    """n - gamma edf, where edf is the coefficients less what the penalty takes."""
    return criterion.rows - criterion.gamma * coefficients + criterion.gamma * lost


@inner
def _gcv(rss: float, spare: float, n: int) -> float:
    return float(n * np.log(rss) - 2 * n * np.log(spare)) if spare > 0 else np.inf


@inner
def _along(
    rho: float, squares: Floats, z: Floats, rest: float, free: float, criterion: Criterion, slope_only: bool
) -> float:
    """For one block: the criterion, or its derivative in rho."""
    sp, edf, kept = np.exp(rho), 0.0, 0.0
    rss, rss_slope, shrunk, shrunk_slope, penalty = rest, 0.0, 0.0, 0.0, 0.0
    for i in range(z.size):
        per_sum = 1 / (squares[i] + sp)
        shrink, keep = sp * per_sum, squares[i] * per_sum
        rss += (z[i] * shrink) ** 2
        rss_slope += 2 * (z[i] * shrink) ** 2 * keep
        penalty += z[i] ** 2 * shrink * keep
        edf += keep
        shrunk += shrink
        shrunk_slope += shrink * keep
    n, gamma = criterion.rows, criterion.gamma
    if criterion.is_reml:
        if slope_only:
            return (n / gamma - free) * penalty / (rss + penalty) - edf
        for square in squares:
            kept += np.log1p(square / sp)
        return float((n / gamma - free) * np.log(rss + penalty) + kept)
    spare = _spare(shrunk, free + z.size, criterion)
    if slope_only:
        return rss_slope / rss - 2 * gamma * shrunk_slope / spare if spare > 0 else -1.0
    return _gcv(rss, spare, n)


@inner
def _projection(u: Floats, z: Floats, count: int, start: int = 0) -> Floats:
    """Of z on that many columns of u."""
    inside = np.zeros(count)
    for row in range(z.size):
        for j in range(inside.size):
            inside[j] += z[row] * u[row, start + j]
    return inside


@kernel
def scan(
    u: Floats, squares: Floats, start: int, response: Floats, rest: float, free: float, criterion: Criterion,
    low: float, high: float,
) -> Floats:  # fmt: skip
    """Every local minimum for the block whose columns of u begin at `start`, the ends included.

    Each is a row of rho, the criterion and the block's edf.
    """
    z = _projection(u, response, squares.size, start)
    for row in range(response.size):
        outside = response[row]
        for j in range(z.size):
            outside -= u[row, start + j] * z[j]
        rest += outside**2
    steps = int((high - low) / SCAN_STEP) + 1
    minima, count, falling = np.zeros((steps + 2, 3)), 0, True
    for step in range(steps + 2):
        right = low + (high - low) * min(step / steps, 1.0)
        rising = step > steps or _along(right, squares, z, rest, free, criterion, True) > 0
        if falling and rising:
            left = right - (high - low) / steps if 0 < step <= steps else right
            while right - left > 1e-11:
                middle = (left + right) / 2
                if _along(middle, squares, z, rest, free, criterion, True) > 0:
                    right = middle
                else:
                    left = middle
            minima[count, 0], minima[count, 1] = right, _along(right, squares, z, rest, free, criterion, False)
            for square in squares:
                minima[count, 2] += square / (square + np.exp(right))
            count += 1
        falling = not rising
    return minima[:count]


@kernel
def shares_and_system(squares: Floats, rho: Floats, owners: Ints, overlap: Floats) -> tuple[Floats, Floats]:
    """With d = 1 / (s^2 + sp): the rows sqrt(d), sp d and s sqrt(d); and A, scaled by sqrt(d) to a unit diagonal.

    `owners` has each column's block, and `overlap` is U'U.
    """
    shares, system = np.empty((3, owners.size)), np.empty(overlap.shape)
    for i in range(owners.size):
        sp = np.exp(rho[owners[i]])
        per_sum = 1 / (squares[i] + sp)
        shares[0, i], shares[1, i], shares[2, i] = np.sqrt(per_sum), sp * per_sum, np.sqrt(squares[i] * per_sum)
    for i in range(owners.size):
        for j in range(owners.size):
            system[i, j] = (owners[i] != owners[j]) * (1 - SEPARATION) * overlap[i, j] * shares[2, i] * shares[2, j]
        system[i, i] = 1.0
    return shares, system


@kernel
def judge(
    shares: Floats, spread: Floats, u: Floats, z: Floats, rest: float, free: int, criterion: Criterion,
    separation: float,
) -> tuple[Floats, Floats, Floats, float, float, float]:  # fmt: skip
    """The coefficients, the residual, each coefficient's 1 - edf, the RSS, n - gamma edf, and the criterion.

    `spread` is upper triangular and, times its transpose, inv(A). With one block there is no
    `separation`.
    """
    size, (is_reml, gamma, n) = len(spread), criterion
    target = _projection(u, z, size)
    halfway, coefficients, lost, residual = np.zeros(size), np.zeros(size), np.zeros(size), np.zeros(z.size)
    for i in range(size):
        for j in range(size):
            halfway[j] += shares[2, i] * target[i] * spread[i, j]
    rss, penalty, log_ratio, all_lost = rest, 0.0, 0.0, 0.0
    for i in range(size):
        coefficient = variance = 0.0
        for j in range(size):
            coefficient += spread[i, j] * halfway[j]
            variance += spread[i, j] ** 2
        coefficients[i], lost[i] = coefficient, (shares[1, i] + separation * shares[2, i] ** 2) * variance
        all_lost += lost[i]
        penalty += shares[1, i] * coefficient**2
        log_ratio -= np.log(shares[1, i] * spread[i, i] ** 2)
    for row in range(z.size):
        fitted = 0.0
        for j in range(size):
            fitted += u[row, j] * shares[2, j] * coefficients[j]
        residual[row] = z[row] - fitted
        rss += residual[row] ** 2
    spare = _spare(all_lost, float(free + size), criterion)
    value = (n / gamma - free) * np.log(rss + penalty) + log_ratio if is_reml else _gcv(rss, spare, n)
    return coefficients, residual, lost, rss, spare, value


@inner
def _block_sums(a: Floats, b: Floats, owners: Ints, sums: Floats) -> None:
    """Add up the products of two symmetric matrices' elements, for each pair of blocks; from their upper triangles."""
    for i in range(owners.size):
        j = i
        while j < owners.size:
            block, total = owners[j], -a[i, i] * b[i, i] / 2 if j == i else 0.0
            while j < owners.size and owners[j] == block:
                total += a[i, j] * b[i, j]
                j += 1
            sums[owners[i], block] += total
            sums[block, owners[i]] += total


@kernel
def derivatives(
    inverse: Floats, shrink: Floats, coefficients: Floats, owners: Ints, rss: float, spare: float, free: int,
    criterion: Criterion,
) -> tuple[Floats, Floats]:  # fmt: skip
    """The gradient and Hessian in rho, from the upper triangle of inv(A), which is used up.

    N = P^(1/2) inv(A) P^(1/2), and b = P^(1/2) times the coefficients. With E_j for block j's part of the identity,
    `moved` has the rows N E_j b.
    """
    size, count, (is_reml, gamma, n) = owners.size, owners[-1] + 1, criterion
    half, b, nb, moved = np.zeros(size), np.zeros(size), np.zeros(size), np.zeros((count, size))
    for i in range(size):
        half[i] = np.sqrt(shrink[i])
        b[i] = half[i] * coefficients[i]
    for i in range(size):
        for j in range(i, size):
            inverse[j, i] = inverse[i, j] = inverse[i, j] * half[i] * half[j]
        for j in range(size):
            moved[owners[i], j] += b[i] * inverse[i, j]
            nb[j] += b[i] * inverse[i, j]

    # For blocks j and k: b'E_j N E_k b, b'N E_j N E_k b, b'E_j N N E_k b, tr(E_j N E_k N) and tr(E_j N E_k N N).
    tables = np.zeros((5, count, count))
    once, twice, both, squared, cubed = tables[0], tables[1], tables[2], tables[3], tables[4]
    blas.multiply(both, 0.0, 1.0, moved, moved, False, True)
    _block_sums(inverse, inverse, owners, squared)
    if not is_reml:
        square = np.zeros((size, size))
        blas.add_gram(square, 0.0, inverse)
        _block_sums(inverse, square, owners, cubed)
    # For each block: tr(E_j N), tr(E_j), and the slopes of log(total) and of log(n - gamma edf).
    total, per_spare, sums = rss, gamma / spare, np.zeros((4, count))
    traces, sizes, slope, spare_slope = sums[0], sums[1], sums[2], sums[3]
    for i in range(size):
        j = owners[i]
        total += b[i] ** 2 if is_reml else 0.0
        traces[j] += inverse[i, i]
        sizes[j] += 1
        slope[j] += b[i] ** 2 if is_reml else 2 * b[i] * nb[i]
        for k in range(count):
            once[j, k] += b[i] * moved[k, i]
            twice[j, k] += nb[i] * moved[k, i]
    for j in range(count):
        left = traces[j]
        for k in range(count):
            left -= squared[j, k]
        slope[j], spare_slope[j] = slope[j] / total, left * per_spare

    gradient, hessian, weight = np.zeros(count), np.zeros((count, count)), n / gamma - free
    for j in range(count):
        for k in range(count):
            if is_reml:
                hessian[j, k] = -weight * (2 * once[j, k] / total + slope[j] * slope[k]) - squared[j, k]
            else:
                rss_bend = 2 * (once[j, k] - both[j, k] - twice[j, k] - twice[k, j]) / total - slope[j] * slope[k]
                spare_bend = 2 * (cubed[j, k] - squared[j, k]) * per_spare - spare_slope[j] * spare_slope[k]
                hessian[j, k] = n * (rss_bend - 2 * spare_bend)
        gradient[j] = weight * slope[j] + (traces[j] - sizes[j]) if is_reml else n * (slope[j] - 2 * spare_slope[j])
        hessian[j, j] += weight * slope[j] + traces[j] if is_reml else gradient[j]
    return gradient, hessian
