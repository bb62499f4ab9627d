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


@kernel
def balance(order: Ints, sizes: Ints, hands: int) -> Ints:
    """Give each unit, in this order, to the hand that holds the fewest rows so far."""
    labels, loads = np.empty(sizes.size, np.int64), np.zeros(hands, np.int64)
    for unit in order:
        lightest = 0
        for hand in range(hands):
            if loads[hand] < loads[lightest]:
                lightest = hand
        labels[unit] = lightest
        loads[lightest] += sizes[unit]
    return labels
