"""Counting a body's separators without parsing it, so that one past a limit is refused at once."""

import math

import numpy as np

STRETCH_BYTES = 2**20


def count_unquoted(body: bytes | memoryview, marks: bytes, enough: int, longest_quoted: float = math.inf) -> int:
    """How many of these bytes stand outside double quotes. It stops soon after more than `enough`.

    A quote that stays open for more than `longest_quoted` bytes is a stray one, and hides nothing further.
    """
    total, is_quoted, last_quote = 0, False, 0
    for first in range(0, len(body), STRETCH_BYTES):
        stretch = np.frombuffer(body, np.uint8)[first : first + STRETCH_BYTES]
        found, quotes = stretch == marks[0], stretch == ord('"')
        for mark in marks[1:]:
            found |= stretch == mark
        if has_quotes := bool(quotes.any()):
            last_quote = first + STRETCH_BYTES
        elif first - last_quote > longest_quoted:
            is_quoted = False
        if is_quoted or has_quotes:
            flipped = np.logical_xor.accumulate(quotes)
            found &= flipped == is_quoted
            is_quoted ^= bool(flipped[-1])
        total += int(np.count_nonzero(found))
        if total > enough:
            break
    return total


def count_line_ends(body: memoryview) -> int:
    """At least as many as there are, and quicker to count than cells."""
    every = np.frombuffer(body, np.uint8)
    stretches = (every[first : first + STRETCH_BYTES] for first in range(0, len(body), STRETCH_BYTES))
    return sum(int(np.count_nonzero(stretch <= ord("\r"))) for stretch in stretches)
