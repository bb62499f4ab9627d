"""Even bins, for kernels that place rows without sorting them."""

import numpy as np

from fitq_core.solvers.compiled import inner


@inner
def bin_of(value: float, low: float, scale: float, last: float) -> np.uint32:
    """From 0 to `last`, with `scale` bins to a unit. It never falls as the value rises."""
    place = (value - low) * scale
    place = place if place > 0 else 0.0
    return np.uint32(place if place < last else last)
