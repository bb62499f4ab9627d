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
_ARTANH = tuple(1 / power for power in range(31, 0, -2))


class Data(NamedTuple):
    """z has the shifted terms and then a row of ones, so the intercept is the last coefficient."""

    z: Floats
    y: Floats
    family: int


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
def _log1p(x: float) -> float:
    """log(1 + x) = 2 artanh(x / (2 + x)), for x from 0 to 1. It too vectorises."""
    ratio, series = x / (2 + x), 0.0
    for coefficient in _ARTANH:
        series = series * (ratio * ratio) + coefficient
    return 2 * ratio * series


@kernel
def loss(data: Data, weights: Floats, eta: Floats, residual: Floats, curvature: Floats) -> tuple[float, float]:
    """The weighted loss and the size of its terms. Write its negative first, and its second, derivatives."""
    y, total, size = data.y, 0.0, 0.0
    if data.family == BINOMIAL:
        for i in range(y.size):
            w, at, odds = weights[i], eta[i], _exp(-abs(eta[i]))
            rarer, own = odds / (1 + odds), _log1p(odds) + at * (1 - y[i] if at > 0 else -y[i])
            residual[i], curvature[i] = w * (rarer - (1 - y[i]) if at > 0 else y[i] - rarer), w * rarer * (1 - rarer)
            total, size = total + w * own, size + w * (1 + own)
    elif data.family == POISSON:
        for i in range(y.size):
            w, mean = weights[i], _exp(eta[i])
            own, residual[i], curvature[i] = mean - y[i] * eta[i], w * (y[i] - mean), w * mean
            total, size = total + w * own, size + w * (mean + abs(own))
    else:
        for i in range(y.size):
            miss = y[i] - eta[i]
            own, residual[i], curvature[i] = weights[i] * miss * miss / 2, weights[i] * miss, weights[i]
            total, size = total + own, size + own + abs(y[i] * residual[i])
    return total, size


@inner
def residuals(family: int, y: Floats, weights: Floats, eta: Floats, out: Floats) -> None:
    """The weighted y - mean alone."""
    if family == BINOMIAL:
        for i in range(y.size):
            out[i] = weights[i] * (y[i] - 1 / (1 + _exp(-eta[i])))
    elif family == POISSON:
        for i in range(y.size):
            out[i] = weights[i] * (y[i] - _exp(eta[i]))
    else:
        for i in range(y.size):
            out[i] = weights[i] * (y[i] - eta[i])


@inner
def hessian(z: Floats, columns: Ints, curvature: Floats, out: Floats) -> None:
    """The upper triangle of Z diag(curvature) Z' for these columns."""
    step = min(ROWS_PER_BLOCK, curvature.size)
    block, roots = np.empty((columns.size, step)), np.empty(step)
    for start in range(0, curvature.size, step):
        count = min(step, curvature.size - start)
        for i in range(count):
            roots[i] = np.sqrt(curvature[start + i])
        for k, j in enumerate(columns):
            source, target = z[j, start : start + count], block[k]
            for i in range(count):
                target[i] = source[i] * roots[i]
        blas.add_gram(out, 1.0 if start else 0.0, block[:, :count])
