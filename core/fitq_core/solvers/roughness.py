"""Whether residuals that are alike among neighbours are correlated noise, or independent noise around a missed signal.

Such noise is rough everywhere: neighbours differ less than second neighbours, and no curve explains it.
The limits were set on simulated series of 60 to 600 rows: autoregressive noise, against jumps, waves and peaks.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fitq_core.arrays import Floats

# From lag 1 to 2 a smooth signal's variogram rises by under 0.3 of its rise from 2 to 4, and rough noise's by over 0.5.
SMOOTH_RISE, ROUGH_RISE = 0.3, 0.4
# The share of the differences that is kept when the largest are set aside, as those across a jump are.
KEPT = 0.9
# Lag 2 over lag 1, in each third of the series.
LEAST_RISE = 1.1
# A wave's variogram reaches twice the variance at half a cycle, and that of noise levels off at the variance.
WAVE_PEAK, LONGEST_LAG = 1.8, 8
# What cubics through five neighbours leave, over the variogram at lag 1: for a random walk it is 0.57.
LEAST_LEFT = 0.3


def _trimmed(squares: Floats) -> float:
    count = int(KEPT * squares.size)
    return float(np.partition(squares, count)[:count].mean())


def _off_cubics(x: Floats, r: Floats, variances: Floats) -> Floats:
    """Squared fourth divided differences, each over its variance at a unit of noise."""
    places = sliding_window_view(x, 5)
    shares = 1 / (places[:, :, None] - places[:, None, :] + np.eye(5)).prod(axis=2)
    differences = np.vecdot(shares, sliding_window_view(r, 5))
    squares: Floats = differences**2 / np.vecdot(shares**2, sliding_window_view(variances, 5))
    return squares


def _variogram_peak(x: Floats, differences: list[Floats]) -> float:
    """By distance, in usual gaps: by rank, uneven x would blur a wave. `differences` are those at lags from 1."""
    distances = [x[lag:] - x[:-lag] for lag in range(1, len(differences) + 1)]
    gaps = np.minimum(np.concatenate(distances) * (len(distances) / np.median(distances[-1])) + 0.5, LONGEST_LAG)
    counts, sums = np.bincount(classes := gaps.astype(int)), np.bincount(classes, np.concatenate(differences))
    return float((sums / np.maximum(counts, x.size / 2)).max())


def _rises_as_noise(lag1: float, lag2: float, lag4: float, count: int, z_score: float) -> bool:
    """Around a smooth signal, independent noise differs no more between second neighbours than between first ones."""
    rise, next_rise = lag2 - lag1, lag4 - lag2
    return bool((rise - SMOOTH_RISE * next_rise) * count**0.5 > z_score * lag1 and rise > ROUGH_RISE * next_rise)


def is_rough(x: Floats, r: Floats, w: Floats, z_score: float) -> bool:
    """For residuals r with weights w, at ascending x."""
    variances = 1 / w

    def differences(lag: int) -> Floats:
        """Squared, each over its variance at a unit of noise. Their mean is the variogram."""
        squares: Floats = (r[lag:] - r[:-lag]) ** 2 / (variances[lag:] + variances[:-lag])
        return squares

    first, second, fourth = differences(1), differences(2), differences(4)
    if not _rises_as_noise(first.mean(), second.mean(), fourth.mean(), r.size, z_score):
        return False
    usual = _trimmed(first)
    is_from_jumps = not _rises_as_noise(usual, _trimmed(second), _trimmed(fourth), r.size, z_score / 2)
    thirds = zip(np.array_split(first[1:], 3), np.array_split(second, 3), strict=True)
    is_in_one_place = any(two.sum() <= LEAST_RISE * one.sum() for one, two in thirds)
    peak = _variogram_peak(x, [differences(lag) for lag in range(1, LONGEST_LAG + 1)])
    is_wave = peak >= WAVE_PEAK * (w @ r**2) / r.size
    is_smooth = _trimmed(_off_cubics(x, r, variances)) <= LEAST_LEFT * usual
    return not (is_from_jumps or is_in_one_place or is_wave or is_smooth)
