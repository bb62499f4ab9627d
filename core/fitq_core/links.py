"""From a linear predictor to the response's scale."""

import numpy as np

from fitq_core.arrays import Floats

# exp of this is beyond any count that is admitted, and its fourth power is still finite.
LARGEST_LOG_MEAN = 150.0


def inverse_link(family: str, eta: Floats) -> Floats:
    if family == "gaussian":
        return eta
    mean: Floats
    if family == "binomial":
        mean = 1 / (1 + np.exp(np.minimum(-eta, 700.0)))
    else:
        mean = np.exp(np.minimum(eta, LARGEST_LOG_MEAN))
    return mean
