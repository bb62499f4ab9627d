"""How far predictions, on the response's scale, are from what was observed. The conventions are cv.glmnet's."""

import numpy as np

from fitq_core.arrays import Floats

# A confident miss costs a large deviance, not an infinite one.
SMALLEST_PROBABILITY = 1e-5
TINY = np.finfo(float).tiny


def error(measure: str, family: str, y: Floats, predicted: Floats, weights: Floats) -> float:
    """The weighted mean `mse`, `mae`, `deviance` or `class` error; or the `auc`, which is NaN with one class."""
    if measure == "auc":
        return _area_under_curve(y, predicted, weights)
    return float(weights @ row_errors(measure, family, y, predicted) / weights.sum())


def is_impossible(family: str, y: Floats, predicted: Floats) -> bool:
    """Whether some row's deviance is infinite but for clipping, as a Gaussian model's prediction can make it."""
    too_low, too_high = (predicted < 0) & (y > 0), (predicted > 1) & (y == 0)
    return bool(too_low.any() and family != "gaussian") or bool(too_high.any() and family == "binomial")


def row_errors(measure: str, family: str, y: Floats, predicted: Floats) -> Floats:
    errors: Floats
    if measure == "mae":
        errors = np.abs(y - predicted)
    elif measure == "class":
        errors = np.abs(y - (predicted > 0.5))
    elif measure == "mse" or family == "gaussian":
        errors = (y - predicted) ** 2
    elif family == "binomial":
        errors = -2 * np.log(np.abs(1 - y - np.clip(predicted, SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY)))
    else:
        means = np.maximum(predicted, 1e-200)
        errors = np.maximum(2 * (y * np.log(np.maximum(y / means, TINY)) - (y - means)), 0.0)
    return errors


def _area_under_curve(y: Floats, predicted: Floats, weights: Floats) -> float:
    """The chance that an event is ranked above another row, a tie counting half."""
    ranks = np.unique(predicted, return_inverse=True)[1]
    events, others = np.bincount(ranks, weights * y), np.bincount(ranks, weights * (1 - y))
    return float(events @ (np.cumsum(others) - others / 2) / (events.sum() * others.sum() or np.nan))
