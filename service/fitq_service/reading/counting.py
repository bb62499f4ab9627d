"""Telling what stands inside double quotes without parsing, a bit for each byte, at gigabytes a second."""

from functools import reduce
from operator import or_

import numpy as np
from numpy.typing import NDArray

from fitq_core.arrays import Flags

# With its flags, this much stays in the processor's cache.
STRETCH_BYTES = 2**19
QUOTE = b'"'

Bits = NDArray[np.uint64]


def packed(flags: Flags) -> Bits:
    eighths = np.packbits(flags, bitorder="little")
    eighths.resize(-(-flags.size // 64) * 8, refcheck=False)
    return eighths.view("<u8")


def following(bits: Bits) -> Bits:
    """The bytes just after these."""
    moved: Bits = bits << np.uint64(1)
    moved[1:] |= bits[:-1] >> 63
    return moved


def count(bits: Bits) -> int:
    return int(np.bitwise_count(bits).sum())


def places_of(marks: bytes, stretch: NDArray[np.uint8]) -> Bits:
    return reduce(or_, (packed(stretch == mark) for mark in marks))


def inside_quotes(quotes: Bits, was_inside: bool) -> tuple[Bits, bool]:
    """From each opening quote to just before its closing one; and whether the last is still open."""
    odd = quotes.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        odd ^= odd << shift
    in_word = odd >> 63
    before = np.bitwise_xor.accumulate(in_word) ^ in_word ^ was_inside
    inside = odd ^ -before
    return inside, bool(inside[-1] >> 63)


def count_unquoted(body: bytes, marks: bytes, enough: int) -> int:
    """How many of these bytes stand outside double quotes. It stops soon after more than `enough`."""
    total, is_inside, every = 0, False, np.frombuffer(body, np.uint8)
    for first in range(0, every.size, STRETCH_BYTES):
        stretch = every[first : first + STRETCH_BYTES]
        inside, is_inside = inside_quotes(places_of(QUOTE, stretch), is_inside)
        total += count(places_of(marks, stretch) & ~inside)
        if total > enough:
            break
    return total
