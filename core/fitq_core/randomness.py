"""Seeded randomness. Only plain uniforms are drawn: numpy may change its other samplers, and a seed must replay."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

import numpy as np
from numpy.random import PCG64, Generator

from fitq_core.arrays import Floats

# The period over the golden ratio: streams this far apart neither meet nor move in step.
STREAM_GAP = 0x9E3779B97F4A7C15F39CC0605CEDC835


class Uniforms:
    """Seeded only at the first draw, since that takes a twentieth of a small fit and many fits never draw."""

    def __init__(self, seed: int | None) -> None:
        self._seed = seed

    @cached_property
    def bits(self) -> PCG64:
        return PCG64(self._seed)

    @cached_property
    def random(self) -> Callable[[int | tuple[int, ...]], Floats]:
        """An array of this shape, from 0 up to 1."""
        return Generator(self.bits).random


def streams(seed: int | None, numbers: Iterable[int]) -> Iterator[Uniforms]:
    """Stream i depends only on the seed and i. Each lasts only until the next is taken."""
    rng = Uniforms(seed)
    bits, start = rng.bits, rng.bits.state
    for i in numbers:
        bits.state = start
        bits.advance((i + 1) * STREAM_GAP)
        yield rng


def open_uniforms(rng: Uniforms, shape: int | tuple[int, ...]) -> Floats:
    """Never 0 or 1."""
    return np.maximum(rng.random(shape), 2.0**-54)


def normals(rng: Uniforms, shape: int | tuple[int, ...]) -> Floats:
    from scipy.special import ndtri  # slow to import, and the API seldom needs it

    return ndtri(open_uniforms(rng, shape))
