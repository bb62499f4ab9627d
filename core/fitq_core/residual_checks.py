"""What a smoother's residuals say along one column: a signal that it missed, or noise that is not independent."""

from typing import Literal

import numpy as np

from fitq_core.arrays import Floats
from fitq_core.solvers.residual_series import broad_pattern, neighbour_pattern, residual_unit
from fitq_core.solvers.roughness import is_rough
from fitq_schemas.problems import quoted

Z_SCORE = 3.3
# With many rows any misfit is significant; below this share of the residual variance it is not worth a warning.
LEAST_SHARE = 0.01
# So many rows show a pattern of that share plainly.
ENOUGH_ROWS = 20_000
NEIGHBOURS = 600
# Steps of the golden ratio sample a table evenly, whatever period its rows repeat with.
_SAMPLE = np.arange(128) * 0.6180339887498949 % 1
# A range below this would overflow the bins' scale.
NARROWEST = 1e-290

Pattern = Literal["basis_too_small", "correlated_residuals"]


def residual_pattern(x: Floats, residuals: Floats, weights: Floats) -> Pattern | None:
    """Rows may come in any order, and a NaN residual is left out. Do not pass residuals that are only rounding."""
    sample = x[(_SAMPLE * x.size).astype(np.intp)]
    sample.sort()
    step = x.size // ENOUGH_ROWS | 1
    some_x, some_residuals, some_weights = x[::step].ravel(), residuals[::step].ravel(), weights[::step].ravel()
    unit, low, high = residual_unit(some_residuals, some_weights), sample.item(1), sample.item(-2)
    if not (unit > 0 and high - low > NARROWEST):
        return None
    share = broad_pattern(some_x, some_residuals, some_weights, unit, low, high, Z_SCORE)

    if x.size > NEIGHBOURS:
        # A stretch around the median with about that many rows; three fifths of the sample lie between 25 and 102.
        half = (sample.item(102) - sample.item(25)) * NEIGHBOURS / (1.2 * x.size)
        low, high = sample.item(64) - half, sample.item(64) + half
    if high - low > NARROWEST:
        sums, correlation, score = neighbour_pattern(x, residuals, weights, unit, low, high)
        if score > Z_SCORE and correlation > LEAST_SHARE:
            total, weight, _, place = sums.T
            # Rounding must not give two bins one place.
            places = place / weight + 1e-6 * np.arange(weight.size)
            return "correlated_residuals" if is_rough(places, total / weight, weight, Z_SCORE) else "basis_too_small"
    return "basis_too_small" if share >= LEAST_SHARE else None


def pattern_warning(pattern: Pattern, column: str, way_out: str) -> str:
    """`way_out` says how to make the smoother more flexible."""
    if pattern == "basis_too_small":
        return f"the residuals still follow {quoted(column)}, so the fit misses detail; {way_out}"
    return (
        f"residuals of rows that are neighbours in {quoted(column)} move together, so the chosen smoothing "
        "may follow the noise and the standard errors are too small; average or thin neighbouring rows, or "
        f"fix the smoothing yourself; if the pattern is signal, {way_out}"
    )
