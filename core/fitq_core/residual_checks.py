"""What a smoother's residuals say along one column: a signal that it missed, or noise that is not independent."""

import numpy as np

from fitq_core.arrays import Floats
from fitq_core.solvers.residual_series import NARROWEST, broad_pattern, neighbour_pattern, residual_unit
from fitq_schemas.problems import quoted

Z_SCORE = 3.3
# With many rows any misfit is significant; below this share of the residual variance it is not worth a warning.
LEAST_SHARE = 0.01
# So many rows show a pattern of that share plainly.
ENOUGH_ROWS = 20_000
NEIGHBOURS = 600
# Steps of the golden ratio sample a table evenly, whatever period its rows repeat with.
_SAMPLE = np.arange(128) * 0.6180339887498949 % 1
# From lag 1 to 2 a smooth signal's variogram rises by under 0.3 of its rise from 2 to 4, and rough noise's by over 0.5.
SMOOTH_RISE, ROUGH_RISE = 0.3, 0.42


def residual_warnings(column: str, x: Floats, residuals: Floats, weights: Floats, way_out: str) -> dict[str, str]:
    """At most one warning. `way_out` says how to make the smoother more flexible.

    Rows may come in any order, and a NaN residual is left out. Do not call it on residuals that are only rounding.
    """
    sample = x[(_SAMPLE * x.size).astype(np.intp)]
    sample.sort()
    step = x.size // ENOUGH_ROWS | 1
    some_x, some_residuals, some_weights = x[::step].ravel(), residuals[::step].ravel(), weights[::step].ravel()
    unit, low, high = residual_unit(some_residuals, some_weights), float(sample[1]), float(sample[-2])
    if not (unit > 0 and high - low > NARROWEST):
        return {}
    share = broad_pattern(some_x, some_residuals, some_weights, unit, low, high, Z_SCORE)

    if x.size > NEIGHBOURS:
        # A stretch around the median with about that many rows; three fifths of the sample lie between 25 and 102.
        half = float(sample[102] - sample[25]) * NEIGHBOURS / (1.2 * x.size)
        low, high = float(sample[64]) - half, float(sample[64]) + half
    count, correlation, score, lag1, lag2, lag4 = neighbour_pattern(x, residuals, weights, unit, low, high)
    alike = score > Z_SCORE and correlation > LEAST_SHARE
    if not alike and share < LEAST_SHARE:
        return {}

    # A missed signal plus independent noise differs no more between second neighbours than between first ones.
    rise, next_rise = lag2 - lag1, lag4 - lag2
    excess = (rise - SMOOTH_RISE * next_rise) * count**0.5
    if alike and excess > Z_SCORE * lag1 and rise > ROUGH_RISE * next_rise:
        return {
            "correlated_residuals": (
                f"residuals of rows that are neighbours in {quoted(column)} move together, so the chosen smoothing "
                "may follow the noise and the standard errors are too small; average or thin neighbouring rows, or "
                f"fix the smoothing yourself; if the pattern is signal, {way_out}"
            )
        }
    return {"basis_too_small": f"the residuals still follow {quoted(column)}, so the fit misses detail; {way_out}"}
