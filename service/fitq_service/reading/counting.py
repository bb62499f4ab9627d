"""Telling what stands inside double quotes without parsing, a bit for each byte, at gigabytes a second."""

import numpy as np
from numpy.typing import NDArray

from fitq_core.arrays import Flags

# With its flags, this much stays in the processor's cache.
STRETCH_BYTES = 2**18
QUOTE = ord('"')

Bits = NDArray[np.uint64]


def packed(flags: Flags) -> Bits:
    words = np.zeros(-(-flags.size // 64), "<u8")
    words.view(np.uint8)[: -(-flags.size // 8)] = np.packbits(flags, bitorder="little")
    return words


def count(bits: Bits) -> int:
    return int(np.bitwise_count(bits).sum())


def are_any_of(stretch: NDArray[np.uint8], marks: bytes) -> Flags:
    found: Flags = stretch == marks[0]
    for mark in marks[1:]:
        found |= stretch == mark
    return found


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
        inside, is_inside = inside_quotes(packed(stretch == QUOTE), is_inside)
        total += count(packed(are_any_of(stretch, marks)) & ~inside)
        if total > enough:
            break
    return total
