"""The columns that an ensemble may choose from: standardised once, without constants and copies."""

from typing import NamedTuple

import numpy as np

from fitq_core.arrays import Floats, Ints
from fitq_core.solvers.compiled import inner, kernel
from fitq_core.solvers.sweeps import ALIASED

# A standard deviation below this share of the mean is rounding.
CONSTANT = 1e-14


class Candidates(NamedTuple):
    """`x` is as `sweeps` wants it. `means` and `sds` are of its rows after the first, and so end with the response."""

    x: Floats
    means: Floats
    sds: Floats
    originals: Ints  # for each term, the first that it is a multiple of, which may be itself; -1 for a constant


@inner
def _standardize(values: Floats, out: Floats) -> tuple[float, float]:
    offset = squares = 0.0
    for i in range(out.size):
        offset += (values[i] - values[0]) / out.size
    for i in range(out.size):
        out[i] = (values[i] - values[0]) - offset
        squares += out[i] ** 2
    mean, sd = values[0] + offset, np.sqrt(squares / out.size)
    inverse = 1 / sd if sd > CONSTANT * abs(mean) else 0.0
    for i in range(out.size):
        out[i] *= inverse
    return mean, sd if inverse else 0.0


@kernel
def candidates(matrix: Floats, places: Ints, y: Floats) -> Candidates:
    n, p = y.size, places.size
    x, means, sds, originals = np.empty((p + 2, n)), np.empty(p + 1), np.empty(p + 1), np.empty(p, np.int64)
    # Copies have the same length along any direction, so one irregular direction rules out nearly every pair.
    direction, lengths, terms, kept = np.empty(n), np.empty(p), np.empty(p, np.int64), 0
    for i in range(n):
        x[0, i], direction[i] = 1.0, np.sin(1.0 + i * i) / n
    for j in range(p):
        row = x[kept + 1]
        means[kept], sds[kept] = _standardize(matrix[places[j]], row)
        length, originals[j] = 0.0, j if sds[kept] else -1
        for i in range(n):
            length += row[i] * direction[i]
        for earlier in range(kept):
            if (abs(length) - lengths[earlier]) ** 2 <= ALIASED and originals[j] == j:
                product = 0.0
                for i in range(n):
                    product += row[i] * x[earlier + 1, i]
                originals[j] = terms[earlier] if 1 - (product / n) ** 2 <= ALIASED else j
        if originals[j] == j:
            lengths[kept], terms[kept] = abs(length), j
            kept += 1
    means[kept], sds[kept] = _standardize(y, x[kept + 1])
    return Candidates(x[: kept + 2], means[: kept + 1], sds[: kept + 1], originals)
