"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5 or 1 234,5."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fitq_core.arrays import Flags, Floats
from fitq_schemas.datasets import ReadOptions

GAP_SPELLINGS = ["", "NA", "N/A", "NaN", "null", "#N/A", ".", "na", "n/a", "nan", "NULL", "#n/a", "NAN", "Null", "<NA>"]
GAPS = frozenset(GAP_SPELLINGS)
FEW_BYTES = 2000
OTHER_MARK = {".": ",", ",": "."}
SPACES, APOSTROPHES, MINUS = " \u00a0\u2009\u202f", "'\u2019", "\u2212"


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
def _form(decimal: str, thousands: str | None = None) -> re.Pattern[str]:
    """Python and pyarrow read this pattern alike."""
    whole = "[0-9]+"
    if marks := group_marks(decimal, thousands):
        # Groups of two are Indian: 12,34,567.
        whole += f"|[1-9][0-9]{{0,2}}(?:[{marks}][0-9]{{3}})+|[1-9][0-9]?(?:[{marks}][0-9]{{2}})+[{marks}][0-9]{{3}}"
    digits = f"(?:(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+{MINUS}]?[0-9]+)?"
    return re.compile(f"^[-+{MINUS}]?(?:{digits}|(?i:inf|infinity))$", re.ASCII)


def are_plain(cells: Iterable[str], decimal: str) -> bool:
    """Whether all are gaps or numbers that pyarrow reads."""
    form = _form(decimal, "none")
    return all(cell in GAPS or (cell.isascii() and form.match(cell)) for cell in cells)


def is_number(cell: str) -> bool:
    return bool(_form(".").match(cell) or _form(",").match(cell))


def asked_mark(options: ReadOptions) -> str | None:
    return options.decimal or OTHER_MARK.get(options.thousands or "")


def shown_marks(columns: Iterable[Sequence[str]]) -> set[str]:
    """The decimal marks of those columns that are numbers with one mark only."""
    shown = set()
    for column in columns:
        marks = {".", ","}
        for cell in column:
            if cell not in GAPS and not cell.isdigit():
                marks = {mark for mark in marks if _form(mark).match(cell)}
                if not marks:
                    break
        if len(marks) == 1:
            shown |= marks
    return shown


def may_group_by_points(columns: Iterable[Sequence[str]]) -> bool:
    """Whether a column has 960 beside 1.250: a program that pads decimals with zeros would write 960.000."""
    return any(
        any(map(str.isdigit, column)) and any("." in cell and cell.endswith("0") for cell in column)
        for column in columns
    )


def floats(array: pa.Array) -> Floats:
    values: Floats = array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return values


def plain_numbers(strings: pa.Array) -> Floats | None:
    with suppress(pa.ArrowInvalid):
        # A cast that fails is slow, so the first cells decide whether one is worth trying.
        strings[:16].cast(pa.float64())
        return floats(strings)
    return None


def matching(strings: pa.Array, form: re.Pattern[str]) -> Flags:
    """pyarrow compiles a pattern at every call, which takes longer than Python needs for a few cells."""
    if strings.nbytes <= FEW_BYTES:
        return np.array([form.search(cell) is not None for cell in strings.to_pylist()], bool)
    flags: Flags = pc.match_substring_regex(strings, form.pattern).to_numpy(zero_copy_only=False)
    return flags


def are_numbers(strings: pa.Array, decimal: str, thousands: str | None = None) -> Flags:
    return matching(strings, _form(decimal, thousands))


def spelt_numbers(strings: pa.Array, decimal: str, thousands: str | None) -> tuple[Floats, str | None] | None:
    """The numbers and the mark between their thousands, if every cell is a number with this decimal mark."""
    if not _form(decimal, thousands).match(strings[0].as_py()) or not are_numbers(strings, decimal, thousands).all():
        return None
    found = None
    for mark, plain in ({MINUS: "-"} | dict.fromkeys(group_marks(decimal, thousands), "") | {decimal: "."}).items():
        if mark != plain and pc.match_substring(strings, mark).true_count:
            strings = pc.replace_substring(strings, mark, plain)
            if not plain:
                found = "space" if mark in SPACES else "'" if mark in APOSTROPHES else mark
    return floats(strings), found
