"""scipy's BLAS and LAPACK for kernels: in place, on row-major matrices whose rows are contiguous.

numba's own `np.dot` copies a submatrix and cannot exploit symmetry. The routines are bound by name,
because code that holds an address cannot be cached. Fortran sees each matrix transposed.
"""

from typing import Any

import numpy as np
from llvmlite.binding import add_symbol
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from fitq_core.arrays import Floats
from fitq_core.solvers.compiled import inner

_LOWER, _PLAIN, _TRANSPOSED, _LEFT = (np.uint8(ord(letter)) for letter in "LNTL")


def _routine(library: str, name: str, arguments: int) -> Any:
    add_symbol(f"fitq_{name}", get_cython_function_address(f"scipy.linalg.cython_{library}", name))
    return types.ExternalFunction(f"fitq_{name}", types.void(*[types.voidptr] * arguments))


_gemm = _routine("blas", "dgemm", 13)
_syrk = _routine("blas", "dsyrk", 10)
_trmm = _routine("blas", "dtrmm", 11)
_trsv = _routine("blas", "dtrsv", 8)
_pocon = _routine("lapack", "dpocon", 9)
_potrf = _routine("lapack", "dpotrf", 5)


def _on_stack(_typing_context: Any, value: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bitcast(cgutils.alloca_once_value(builder, arguments[0]), cgutils.voidptr_t)

    return types.voidptr(value), generate


_ref: Any = intrinsic(_on_stack)


@inner
def _stride(matrix: Floats) -> np.int32:
    return np.int32(max(matrix.strides[0] // 8, matrix.shape[1], 1))


@inner
def multiply(out: Floats, keep: float, scale: float, a: Floats, b: Floats, flip_a: bool, flip_b: bool) -> None:
    """out = keep * out + scale * a @ b, where a flipped matrix is transposed."""
    depth = a.shape[0] if flip_a else a.shape[1]
    _gemm(
        _ref(_TRANSPOSED if flip_b else _PLAIN), _ref(_TRANSPOSED if flip_a else _PLAIN),
        _ref(np.int32(out.shape[1])), _ref(np.int32(out.shape[0])), _ref(np.int32(depth)),
        _ref(scale), b.ctypes, _ref(_stride(b)), a.ctypes, _ref(_stride(a)),
        _ref(keep), out.ctypes, _ref(_stride(out)),
    )  # fmt: skip


@inner
def add_gram(out: Floats, keep: float, rows: Floats) -> None:
    """The upper triangle of out = keep * out + rows @ rows.T."""
    _syrk(
        _ref(_LOWER), _ref(_TRANSPOSED), _ref(np.int32(rows.shape[0])), _ref(np.int32(rows.shape[1])),
        _ref(1.0), rows.ctypes, _ref(_stride(rows)), _ref(keep), out.ctypes, _ref(_stride(out)),
    )  # fmt: skip


@inner
def times_upper(rows: Floats, matrix: Floats) -> None:
    """rows = rows @ triu(matrix)."""
    _trmm(
        _ref(_LEFT), _ref(_LOWER), _ref(_PLAIN), _ref(_PLAIN),
        _ref(np.int32(rows.shape[1])), _ref(np.int32(rows.shape[0])),
        _ref(1.0), matrix.ctypes, _ref(_stride(matrix)), rows.ctypes, _ref(_stride(rows)),
    )  # fmt: skip


@inner
def solve_upper(factor: Floats, size: int, vector: Floats, transposed: bool) -> None:
    """vector = inv(R) @ vector, or inv(R.T) @ vector, for R = triu(factor[:size, :size])."""
    _trsv(
        _ref(_LOWER), _ref(_PLAIN if transposed else _TRANSPOSED), _ref(_PLAIN), _ref(np.int32(size)),
        factor.ctypes, _ref(_stride(factor)), vector.ctypes, _ref(np.int32(1)),
    )  # fmt: skip


@inner
def cholesky(matrix: Floats, size: int) -> bool:
    """Turn the upper triangle of matrix[:size, :size] into R with R.T @ R equal to it, if there is one."""
    failure = np.zeros(1, np.int32)
    _potrf(_ref(_LOWER), _ref(np.int32(size)), matrix.ctypes, _ref(_stride(matrix)), failure.ctypes)
    return failure[0] == 0  # type: ignore[no-any-return]


@inner
def inverse_norm(factor: Floats, size: int) -> float:
    """An estimate of the 1-norm of inv(R.T @ R), for R = triu(factor[:size, :size])."""
    reciprocal, work, spare = np.zeros(1), np.empty(3 * size), np.empty(size + 1, np.int32)
    _pocon(
        _ref(_LOWER), _ref(np.int32(size)), factor.ctypes, _ref(_stride(factor)), _ref(1.0),
        reciprocal.ctypes, work.ctypes, spare[1:].ctypes, spare.ctypes,
    )  # fmt: skip
    # Their addresses alone would not keep the arrays alive until the call returns.
    work[0] = spare[0]
    return 1 / reciprocal[0]  # type: ignore[no-any-return]
