"""Residuals in the order of x, without sorting: rows are summed in narrow bins, and ties share a bin."""

import numpy as np

from fitq_core.arrays import Floats
from fitq_core.solvers.bins import bin_of
from fitq_core.solvers.compiled import inner, kernel
from fitq_core.solvers.quads import add_scaled

BROAD_BINS = 512
NARROW_BINS = 1024
FEWEST_BINS = 16


@inner
def _binned(x: Floats, r: Floats, w: Floats, low: float, high: float, bins: int, clamp: bool) -> Floats:
    """For each bin that has rows: the sums of w r, w, (w r)^2 and w x, with x in bins from `low`.

    `clamp` moves outside rows to the end bins.
    """
    sums, scale, middle, half = np.zeros((bins, 4)), (bins - 1) / (high - low), (low + high) / 2, (high - low) / 2
    for i in range(x.size):
        if (clamp or abs(x[i] - middle) <= half) and abs(r[i]) < np.inf:
            place = np.int64(bin_of(x[i], low, scale, bins - 1.0))
            add_scaled(sums, 4 * place, w[i], (r[i], 1.0, w[i] * r[i] * r[i], (x[i] - low) * scale))
    filled = 0
    for each in range(bins):
        for column in range(4):
            sums[filled, column] = sums[each, column]
        filled += int(sums[each, 1] > 0)
    return sums[:filled]


@inner
def _series(sums: Floats, merged: int, unit: float) -> Floats:
    """One value for each run of `merged` bins. Without a pattern they are independent, with a variance near 1."""
    series = np.empty(len(sums) // merged)
    for i in range(series.size):
        total = weight = 0.0
        for place in range(i * merged, (i + 1) * merged):
            total += sums[place, 0]
            weight += sums[place, 1]
        series[i] = total / (np.sqrt(weight) * unit)
    return series


@inner
def _likeness(series: Floats) -> tuple[float, float]:
    """The sum of neighbours' products, and its z score. The score allows for uneven variance and heavy tails."""
    total = squares = 0.0
    for i in range(series.size - 1):
        product = series[i] * series[i + 1]
        total += product
        squares += product * product
    return total, total / np.sqrt(squares + 1e-300)


@kernel
def residual_unit(r: Floats, w: Floats) -> float:
    """The root of the mean of w r^2, taking a missing residual as 0."""
    total = 0.0
    for i in range(r.size):
        square = w[i] * r[i] * r[i]
        total += square if square < np.inf else 0.0
    return float(np.sqrt(total / r.size))


@kernel
def broad_pattern(x: Floats, r: Floats, w: Floats, unit: float, low: float, high: float, z: float) -> float:
    """The share of sum(w r^2) that follows x, if it passes the z score at some scale; otherwise 0."""
    sums = _binned(x, r, w, low, high, BROAD_BINS, True)
    found, merged = 0.0, 1
    while len(sums) >= FEWEST_BINS * merged:
        total, score = _likeness(_series(sums, merged, unit))
        if score > z:
            found = max(found, total)
        merged *= 2
    # A pattern as fine as the bins, as among a few tied values, shows only in the size of their sums.
    ratios = excess = 0.0
    for place in range(len(sums)):
        square = sums[place, 0] ** 2
        ratios += square / sums[place, 2] if square else 0.0
        excess += (square - sums[place, 2]) / sums[place, 1] / unit**2
    # A bootstrap's copies of rows double each ratio.
    if ratios > 2 * (len(sums) + z * np.sqrt(2.0 * len(sums))) + z * z:
        found = max(found, excess)
    return found / x.size


@kernel
def neighbour_pattern(
    x: Floats, r: Floats, w: Floats, unit: float, low: float, high: float
) -> tuple[Floats, float, float]:
    """Of the rows from low to high: the sums in narrow bins, the correlation of neighbouring bins, and its z score."""
    sums = _binned(x, r, w, low, high, min(8 * x.size, NARROW_BINS), False)
    if len(sums) < FEWEST_BINS:
        return sums, 0.0, 0.0
    total, score = _likeness(_series(sums, 1, unit))
    return sums, total / len(sums), score
