"""Why a column of text may really be numbers or dates, which fitting it as levels would misread."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fitq_core.arrays import Flags, Ints
from fitq_service.reading.dates import DATE
from fitq_service.reading.numbers import are_numbers

DRESSED_NUMBER = (
    r"""^[\s\p{Sc}(+\-\x{2212}\x{2013}<>'"=~]*[.,]?\d[\d\s.,;|'\x{2019}_\p{Zs}]*([eEdD][+-]?\d+)?[\s\p{Zs}\p{Sc}%)"*-]*$"""
    r"|^[+-]?\d+[.,]\d+\s*[\pL\x{b0}][\pL/]*$|^[A-Z]{3} [+-]?\d[\d.,]*$"
)
DATE_OR_TIME = (
    r"^\d{1,4}[-/.] ?\d{1,2}[-/.] ?\d{1,4}($|[^\d.,])|^\d{1,3}:\d\d|^\d{8}T\d{4}|^\d\d?\.? \pL{3,10}\.? \d{4}"
    r"|(?i)(\d(st|nd|rd|th|\.)?[- /]?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?[- /,]*\d"
    r"|\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.? \d\d?(st|nd|rd|th)?,? (\d\d:[\d:]+ )?\d{4})"
)


def _flags(array: pa.Array) -> Flags:
    flags: Flags = array.to_numpy(zero_copy_only=False)
    return flags


def doubt(values: pa.Array, counts: Ints, cite: Callable[[int], str], decimal: str | None) -> str | None:
    """`values` are the distinct cells that are not gaps, in order of appearance; `cite` names one and its row."""

    def is_common(matches: Flags) -> bool:
        return bool(2 * counts[matches].sum() >= counts.sum() or 2 * np.count_nonzero(matches) >= matches.size)

    def first(matches: Flags) -> str:
        return cite(int(matches.argmax()))

    if not is_common(_flags(pc.match_substring_regex(values, r"\d"))):
        return None
    if is_common(timely := _flags(pc.match_substring_regex(values, DATE_OR_TIME))):
        dated = _flags(pc.match_substring_regex(values, DATE.pattern))
        if dated.any() and not dated.all():
            return f"has {first(~dated)} among its dates; make that cell a date or empty"
        return (
            f"has dates or times such as {first(timely)}; write them as 2024-01-31 or 2024-01-31T09:30:00, "
            'or upload the file with their form as the parameter "date_format"'
        )
    plain = max((_flags(are_numbers(values, mark)) for mark in decimal or ".,"), key=lambda fits: counts[fits].sum())
    if not is_common(numeric := plain | _flags(pc.match_substring_regex(values, DRESSED_NUMBER))):
        return None
    if not numeric.all():
        return f"has {first(~numeric)} among its numbers; make that cell a number or empty"
    if not plain.all():
        return (
            f"has {first(~plain)}, which is not a plain number; write all its numbers alike and without signs of "
            'units, as 1234.5, or check the parameters "decimal" and "thousands"'
        )
    return f'has numbers given as text, such as {cite(0)}; send them as numbers, or check the parameter "thousands"'
