"""Products of a large matrix with a dozen vectors, in either precision. BLAS would spend half its time packing."""

from typing import Any

from numpy.typing import NDArray

from fitq_core.arrays import Ints
from fitq_core.solvers.compiled import inner, kernel

Matrix = NDArray[Any]
# `add_combinations` takes this many rows at a time, so its list of them is padded to a multiple.
ROWS_AT_ONCE = 8


@kernel
def inner_products(matrix: Matrix, first: int, last: int, vectors: Matrix, places: Ints, out: Matrix) -> None:
    """out[places[k]] = matrix[:, first:last] @ vectors[k], in tiles of two rows by four vectors that may overlap."""
    bottom, final = out.shape[1] - 1, places.size - 1
    for j in range(0, bottom + 1, 2):
        below = min(j + 1, bottom)
        upper, lower = matrix[j, first:last], matrix[below, first:last]
        for a in range(0, final + 1, 4):
            b, c, d = min(a + 1, final), min(a + 2, final), min(a + 3, final)
            ua = ub = uc = ud = la = lb = lc = ld = matrix.dtype.type(0)
            for i in range(upper.size):
                ua, la = ua + upper[i] * vectors[a, i], la + lower[i] * vectors[a, i]
                ub, lb = ub + upper[i] * vectors[b, i], lb + lower[i] * vectors[b, i]
                uc, lc = uc + upper[i] * vectors[c, i], lc + lower[i] * vectors[c, i]
                ud, ld = ud + upper[i] * vectors[d, i], ld + lower[i] * vectors[d, i]
            a_at, b_at, c_at, d_at = places[a], places[b], places[c], places[d]
            out[a_at, j], out[b_at, j], out[c_at, j], out[d_at, j] = ua, ub, uc, ud
            out[a_at, below], out[b_at, below], out[c_at, below], out[d_at, below] = la, lb, lc, ld


@inner
def add_combinations(amounts: Matrix, matrix: Matrix, rows: Ints, first: int, last: int, out: Matrix) -> None:
    """out += amounts @ matrix[rows, first:last]."""
    for j in range(0, rows.size, ROWS_AT_ONCE):
        a, b, c = matrix[rows[j], first:last], matrix[rows[j + 1], first:last], matrix[rows[j + 2], first:last]
        d, e, f = matrix[rows[j + 3], first:last], matrix[rows[j + 4], first:last], matrix[rows[j + 5], first:last]
        g, h = matrix[rows[j + 6], first:last], matrix[rows[j + 7], first:last]
        for k in range(len(amounts)):
            s, t, u, v = amounts[k, j], amounts[k, j + 1], amounts[k, j + 2], amounts[k, j + 3]
            w, x, y, z = amounts[k, j + 4], amounts[k, j + 5], amounts[k, j + 6], amounts[k, j + 7]
            for i in range(a.size):
                out[k, i] += s * a[i] + t * b[i] + u * c[i] + v * d[i] + w * e[i] + x * f[i] + y * g[i] + z * h[i]
