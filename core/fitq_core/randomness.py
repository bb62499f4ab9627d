"""Seeded randomness. Only plain uniforms are drawn: numpy may change its other samplers, and a seed must replay."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.random import PCG64, Generator

from fitq_core.arrays import Floats

# The period over the golden ratio: streams this far apart neither meet nor move in step.
STREAM_GAP = 0x9E3779B97F4A7C15F39CC0605CEDC835


def generator(seed: int | None) -> Generator:
    return Generator(PCG64(seed))


def streams(seed: int | None, numbers: Iterable[int]) -> Iterator[Generator]:
    """Stream i depends only on the seed and i. Each lasts only until the next is taken."""
    bits = PCG64(seed)
    start, rng = bits.state, Generator(bits)
    for i in numbers:
        bits.state = start
        bits.advance((i + 1) * STREAM_GAP)
        yield rng


def open_uniforms(rng: Generator, shape: int | tuple[int, ...]) -> Floats:
    """Never 0 or 1."""
    return np.maximum(rng.random(shape), 2.0**-54)


def normals(rng: Generator, shape: int | tuple[int, ...]) -> Floats:
    from scipy.special import ndtri  # slow to import, and the API seldom needs it

    return ndtri(open_uniforms(rng, shape))
