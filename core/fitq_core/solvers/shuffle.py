"""Shuffling from plain uniforms: numpy may change `permutation` between releases, and a seed must replay."""

import numpy as np

from fitq_core.arrays import Floats, Ints
from fitq_core.solvers.compiled import kernel


@kernel
def deal(uniforms: Floats, hands: int) -> Ints:
    """Give each row one of `hands` labels, evenly and in random order (Fisher-Yates, inside out)."""
    labels, label = np.zeros(uniforms.size, np.int64), 0
    for i, uniform in enumerate(uniforms):
        other = int(uniform * (i + 1))
        labels[i] = labels[other]
        labels[other] = label
        label = label + 1 if label + 1 < hands else 0
    return labels
