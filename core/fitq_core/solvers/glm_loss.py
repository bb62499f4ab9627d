"""Each family's loss, half the deviance up to a constant, and its derivatives in the linear predictor eta."""

import math
from typing import NamedTuple

import numpy as np

from fitq_core.arrays import Floats, Ints
from fitq_core.solvers import blas
from fitq_core.solvers.compiled import inner, kernel

FAMILIES = ("gaussian", "binomial", "poisson")
GAUSSIAN, BINOMIAL, POISSON = range(3)
ROWS_PER_BLOCK = 264
_LOG_2 = math.log(2)
_TAYLOR = tuple(1 / math.factorial(power) for power in range(12, -1, -1))


class Data(NamedTuple):
    """z has the shifted terms and then a row of ones, so the intercept is the last coefficient."""

    z: Floats
    y: Floats
    family: int


@kernel
def loss(data: Data, weights: Floats, eta: Floats, residual: Floats, curvature: Floats) -> tuple[float, float]:
    """The weighted loss and the size of its terms. Write its negative first, and its second, derivatives."""
    total = size = 0.0
    for i in range(eta.size):
        y, w, at = data.y[i], weights[i], eta[i]
        if w == 0:
            own = miss = variance = 0.0
        elif data.family == BINOMIAL:
            odds = np.exp(-abs(at))
            rarer = odds / (1 + odds)
            own = np.log(1 + odds) + max(at, 0.0) - y * at
            miss, variance = (rarer - (1 - y) if at > 0 else y - rarer), rarer * (1 - rarer)
            size += w
        elif data.family == POISSON:
            variance = np.exp(at)
            own, miss = variance - y * at, y - variance
            size += w * variance
        else:
            own, miss, variance = (y - at) ** 2 / 2, y - at, 1.0
            size += w * abs(y * miss)
        residual[i], curvature[i] = w * miss, w * variance
        total += w * own
        size += w * abs(own)
    return total, size


@inner
def _exp(x: float) -> float:
    """exp(x) = 2^k exp(x - k log 2), for x cut to 300 either way. Unlike the C library's, it vectorises."""
    x = min(max(x, -300.0), 300.0)
    k = np.floor(x * (1 / _LOG_2) + 0.5)
    rest, series = x - k * _LOG_2, 0.0
    for coefficient in _TAYLOR:
        series = series * rest + coefficient
    # Adding 2^52 leaves a whole number in the last bits, from where it is shifted into the exponent.
    exponent = np.float64(k + (2.0**52 + 1023)).view(np.int64) << 52
    return series * np.int64(exponent).view(np.float64)


@inner
def residuals(family: int, y: Floats, weights: Floats, eta: Floats, out: Floats) -> None:
    """The weighted y - mean alone, without branches."""
    if family == BINOMIAL:
        for i in range(y.size):
            out[i] = weights[i] * (y[i] - 1 / (1 + _exp(-eta[i])))
    elif family == POISSON:
        for i in range(y.size):
            out[i] = weights[i] * (y[i] - _exp(eta[i]))
    else:
        for i in range(y.size):
            out[i] = weights[i] * (y[i] - eta[i])


@kernel
def hessian(z: Floats, columns: Ints, curvature: Floats, first: int, last: int, out: Floats) -> None:
    """The upper triangle of Z diag(curvature) Z' for these columns, over the rows from first to last."""
    step = min(ROWS_PER_BLOCK, last - first)
    block, roots = np.empty((columns.size, step)), np.empty(step)
    for start in range(first, last, step):
        count = min(step, last - start)
        for i in range(count):
            roots[i] = np.sqrt(curvature[start + i])
        for k, j in enumerate(columns):
            source, target = z[j, start : start + count], block[k]
            for i in range(count):
                target[i] = source[i] * roots[i]
        blas.add_gram(out, 1.0 if start > first else 0.0, block[:, :count])
