"""How numbers vary over the repetitions of a batch."""

import numpy as np

from fitq_core.arrays import Floats, row_blocks

QUANTILES = {"lower": 0.025, "median": 0.5, "upper": 0.975}


def spreads(values: Floats) -> dict[str, Floats]:
    """For each row, figures over its finite values. Quantiles interpolate linearly, as R's do by default."""
    parts = [_spreads(values[rows]) for rows in row_blocks(*values.shape)]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _spreads(values: Floats) -> dict[str, Floats]:
    ordered = np.where(np.isfinite(values), values, np.nan)
    ordered.sort(axis=1)
    known, rows = ~np.isnan(ordered), np.arange(len(ordered))
    count = known.sum(axis=1)
    found = {"count": count.astype(float), "nonzero": (known & (ordered != 0)).sum(axis=1).astype(float)}
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        for name, share in QUANTILES.items():
            place = share * np.maximum(count - 1, 0)
            below, above = ordered[rows, np.floor(place).astype(int)], ordered[rows, np.ceil(place).astype(int)]
            found[name] = below + (above - below) * (place % 1)
        # Measured from the median, a number that never varies has a spread of exactly 0.
        ordered -= found["median"][:, None]
        offset = np.nansum(ordered, axis=1) / count
        ordered -= offset[:, None]
        sd = np.sqrt(np.nansum(np.square(ordered, out=ordered), axis=1) / np.maximum(count - 1, 0))
        return found | {"mean": found["median"] + offset, "sd": sd, "mc_error": sd / np.sqrt(count)}
