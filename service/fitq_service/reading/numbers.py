"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5 or 1 234,5."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from itertools import filterfalse
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fitq_core.arrays import Floats, Ints
from fitq_schemas.datasets import ReadOptions
from fitq_service.reading.words import GAP_SPELLINGS, GAPS, Strings, among, flags, floats, matching

OTHER_MARK = {".": ",", ",": "."}
SPACES, APOSTROPHES, MINUS = " \u00a0\u2009\u202f", "'\u2019", "\u2212"


class Numbers(NamedTuple):
    values: Floats
    grouped_by: str | None  # the mark between thousands


def group_marks(decimal: str, thousands: str | None) -> str:
    named = {
        None: OTHER_MARK[decimal] + SPACES + APOSTROPHES,
        "none": "",
        "space": SPACES,
        " ": SPACES,
        "'": APOSTROPHES,
    }
    return named.get(thousands, thousands or "")


@cache
def number_form(decimal: str, thousands: str | None = None) -> re.Pattern[str]:
    """Python and pyarrow read this pattern alike."""
    whole = "[0-9]+"
    if marks := group_marks(decimal, thousands):
        # Groups of two are Indian: 12,34,567.
        whole += f"|[1-9][0-9]{{0,2}}(?:[{marks}][0-9]{{3}})+|[1-9][0-9]?(?:[{marks}][0-9]{{2}})+[{marks}][0-9]{{3}}"
    digits = f"(?:(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+{MINUS}]?[0-9]+)?"
    return re.compile(f"^[-+{MINUS}]?(?:{digits}|(?i:inf|infinity))$", re.ASCII)


def _all_fit(cells: Iterable[str], form: re.Pattern[str]) -> bool:
    return all(map(form.match, filterfalse(str.isdigit, filterfalse(GAPS.__contains__, cells))))


def are_plain(cells: Sequence[str], decimal: str) -> bool:
    """Whether all are gaps or numbers that pyarrow reads."""
    return _all_fit(cells, number_form(decimal, "none")) and "".join(cells).isascii()


def is_number(cell: str) -> bool:
    return bool(number_form(".").match(cell) or number_form(",").match(cell))


def asked_mark(options: ReadOptions) -> str | None:
    return options.decimal or OTHER_MARK.get(options.thousands or "")


def shown_marks(columns: Iterable[Sequence[str]]) -> set[str]:
    """The decimal marks of those columns that are numbers with one mark only."""
    forms = {mark: number_form(mark) for mark in ".,"}
    fitting = ([mark for mark, form in forms.items() if _all_fit(column, form)] for column in columns)
    return {marks[0] for marks in fitting if len(marks) == 1}


def may_group_by_points(columns: Iterable[Sequence[str]]) -> bool:
    """Whether a column has 960 beside 1.250: a program that pads decimals with zeros would write 960.000."""
    return any(
        any(map(str.isdigit, column)) and any("." in cell and cell.endswith("0") for cell in column)
        for column in columns
    )


def plain_numbers(strings: pa.ChunkedArray) -> Floats | None:
    # A cast that fails is slow, so the first cells decide whether one is worth trying.
    if are_plain([cell or "" for cell in strings.slice(0, 8).to_pylist()], "."):
        is_gap = among(strings, GAP_SPELLINGS)
        with suppress(pa.ArrowInvalid):
            return floats(pc.if_else(is_gap, None, strings) if is_gap.any() else strings)
    return None


def _read_each(strings: pa.Array, decimal: str, thousands: str | None) -> tuple[Floats, Ints]:
    """NaN for a string that is no number; and the place of its mark among `group_marks`, or -1."""
    fits = matching(strings, number_form(decimal, thousands))
    strings, marks = strings.filter(fits), group_marks(decimal, thousands)
    values, grouped_by = np.full(fits.size, np.nan), np.full(fits.size, -1)
    for mark, plain in ({MINUS: "-"} | dict.fromkeys(marks, "") | {decimal: "."}).items():
        if mark != plain and (has_mark := flags(pc.match_substring(strings, mark))).any():
            strings = pc.replace_substring(strings, mark, plain)
            if not plain:
                grouped_by[fits.nonzero()[0][has_mark]] = marks.index(mark)
    values[fits] = floats(strings)
    return values, grouped_by


def spelt_numbers(column: Strings, decimal: str, thousands: str | None) -> Numbers | None:
    """For each of the present words, if all are numbers with this decimal mark."""
    if not number_form(decimal, thousands).match(column.any_cell()):
        return None
    every_value, grouped_by = column.words.once(_read_each, decimal, thousands)
    if np.isnan(values := every_value[column.present]).any():
        return None
    if (place := grouped_by[column.present].max()) < 0:
        return Numbers(values, None)
    mark = group_marks(decimal, thousands)[place]
    return Numbers(values, "space" if mark in SPACES else "'" if mark in APOSTROPHES else mark)
