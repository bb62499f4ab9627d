"""Deciding what a column is: numbers, dates or text, and whether there is reason to doubt it."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fitq_core.arrays import Floats
from fitq_schemas.problems import quoted

GAP_SPELLINGS = ["", "NA", "N/A", "NaN", "null", "#N/A", ".", "na", "n/a", "nan", "NULL"]
# In a column of text these may be a gap or a level, such as Namibia's country code.
AMBIGUOUS_GAPS = ["NA", "N/A", "NaN", "nan", "null", "NULL", "#N/A"]
MICROSECONDS_PER_DAY = 86_400 * 10**6
FIRST_DAY, LAST_DAY = -719_162, 2_932_896  # the years 1 to 9999

NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
DRESSED_NUMBER = (
    r"""^[\s\p{Sc}(+\-\x{2212}<>'"=]*[.,]?\d[\d\s.,;|'\x{2019}_\p{Zs}]*([eEdD][+-]?\d+)?[\s\p{Zs}\p{Sc}%)"-]*$"""
    r"|^[+-]?\d+[.,]\d+\s*[\pL\x{b0}][\pL/]*$|^[A-Z]{3} [+-]?\d[\d.,]*$"
)
DATE_OR_TIME = (
    r"^\d{1,4}[-/.] ?\d{1,2}[-/.] ?\d{1,4}|^\d{1,3}:\d\d"
    r"|(?i)(\d(st|nd|rd|th|\.)?[- /](jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?[- /,]+\d"
    r"|\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.? \d\d?(st|nd|rd|th)?,? \d{4})"
)


@dataclass(frozen=True)
class Cells:
    """A gap is NaN. Text cells are places in `texts`, which is sorted."""

    type: str
    values: Floats
    texts: list[str] | None = None
    doubt: str | None = None


def _floats(array: pa.Array) -> Floats:
    values: Floats = array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return values


def numbers(values: Floats) -> Cells:
    infinite = np.isinf(values)
    if not infinite.any():
        return Cells("number", values)
    row = int(infinite.argmax())
    return Cells("number", values, doubt=f"has {values[row]} in row {row + 1}; make that cell finite or empty")


def dates(array: pa.Array) -> Cells:
    """Fractional days since 1970 UTC. A time without an offset is in UTC."""
    days = _floats(array.cast(pa.timestamp("us"), safe=False).cast(pa.int64())) / MICROSECONDS_PER_DAY
    if (outside := (days < FIRST_DAY) | (days > LAST_DAY)).any():
        return unusable(len(array), f"has a date outside the years 1 to 9999 in row {outside.argmax() + 1}; correct it")
    return Cells("date", days)


def unusable(rows: int, reason: str) -> Cells:
    return Cells("text", np.full(rows, np.nan), [], reason)


def levels(strings: pa.Array) -> Cells:
    texts = pc.unique(strings).drop_null()
    texts = texts.filter(pc.not_equal(texts, "")).sort()
    return Cells("text", _floats(pc.index_in(strings, texts)), texts.to_pylist())


def from_untyped(strings: pa.Array) -> Cells:
    """Cells of a format that has only text, such as CSV."""
    # A cast that fails is slow, so the first cell decides whether one is worth trying.
    with suppress(pa.ArrowInvalid):
        strings[:1].cast(pa.float64())
        return numbers(_floats(strings))
    strings = pc.utf8_trim_whitespace(strings)
    present = _without_gaps(strings)
    with suppress(pa.ArrowInvalid):
        present.drop_null()[:1].cast(pa.float64())
        return numbers(_floats(present))
    return _dates_or_text(strings, present, AMBIGUOUS_GAPS)


def from_text(strings: pa.Array) -> Cells:
    """Cells that a typed format, such as JSON, says are text. It has its own way to write a gap."""
    return _dates_or_text(strings, _without_gaps(strings), [])


def _without_gaps(strings: pa.Array) -> pa.Array:
    return pc.if_else(pc.is_in(strings, pa.array(GAP_SPELLINGS, strings.type)), None, strings)


def _dates_or_text(strings: pa.Array, present: pa.Array, ambiguous_gaps: list[str]) -> Cells:
    if present.null_count < len(present):
        for moment in (
            pa.timestamp("us"),
            pa.timestamp("us", "UTC"),
            pa.timestamp("ns"),
            pa.timestamp("ns", "UTC"),
        ):
            with suppress(pa.ArrowInvalid):
                present.drop_null()[:1].cast(moment)
                return dates(present.cast(moment))
    cells = levels(strings)
    return Cells("text", cells.values, cells.texts, _doubt(strings, present, ambiguous_gaps))


def _doubt(strings: pa.Array, present: pa.Array, ambiguous_gaps: list[str]) -> str | None:
    """Why this text may really be numbers or dates, which fitting as levels would misread."""

    def first(among: pa.Array) -> str:
        row = pc.index(pc.is_in(strings, among), True).as_py()
        return f"{quoted(strings[row].as_py())} in row {row + 1}"

    values, counts = pc.value_counts(present.drop_null()).flatten()

    def is_common(matches: pa.Array) -> bool:
        cells = pc.sum(counts.filter(matches)).as_py() or 0
        return bool(cells and (2 * cells >= pc.sum(counts).as_py() or 2 * matches.true_count >= len(values)))

    trimmed = pc.utf8_trim_whitespace(values)
    plain, dressed, timely = (
        pc.match_substring_regex(trimmed, form) for form in (NUMBER, DRESSED_NUMBER, DATE_OR_TIME)
    )
    if is_common(timely):
        return (
            f"has dates or times such as {first(values.filter(timely))}, not all in one ISO form; "
            "write them all as 2024-01-31 or 2024-01-31T09:30:00"
        )
    if is_common(numeric := pc.or_(plain, dressed)):
        if numeric.false_count:
            return f"has {first(values.filter(pc.invert(numeric)))} among its numbers; make that cell a number or empty"
        if plain.false_count:
            return f"has {first(values.filter(pc.invert(plain)))}, which is not a plain number; write numbers as 1234.5"
        return f"has numbers given as text, such as {first(values)}; send them as numbers"
    gaps = pa.array(ambiguous_gaps, strings.type)
    if pc.any(pc.is_in(strings, gaps)).as_py():
        return f"has {first(gaps)}, which could be a gap or a level; leave a gap's cell empty"
    return None
