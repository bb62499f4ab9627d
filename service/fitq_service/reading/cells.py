"""Deciding what a column is: numbers, dates or text, and whether there is reason to doubt it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fitq_core.arrays import Floats
from fitq_schemas.datasets import ReadOptions
from fitq_schemas.problems import quoted
from fitq_service.reading.dates import ISO, Unclear, days_of, read_dates
from fitq_service.reading.doubts import doubt
from fitq_service.reading.numbers import (
    GAP_SPELLINGS,
    asked_mark,
    floats,
    plain_numbers,
    shown_marks,
    spelt_numbers,
)

GAPS = pa.array(GAP_SPELLINGS)
# In a column of text these may be a gap or a level, such as Namibia's country code.
AMBIGUOUS_GAPS = pa.array(["NA", "N/A", "NaN", "nan", "null", "NULL", "#N/A", "<NA>"])
FIRST_DAY, LAST_DAY = -719_162, 2_932_897  # the years 1 to 9999


@dataclass(frozen=True)
class Cells:
    """A gap is NaN. Text cells are places in `texts`, which is sorted."""

    type: str
    values: Floats
    texts: list[str] | None = None
    doubt: str | None = None


@dataclass
class Spelling:
    """How one file writes its cells. `choices` gathers what its columns turn out to need."""

    options: ReadOptions
    decimal: str | None = None  # as asked, or as the file's clear columns agree
    trusts_points: bool = True  # whether, with nothing else to go by, 1.250 is a number below 2
    choices: set[tuple[str, str]] = field(default_factory=set)

    @classmethod
    def of(cls, options: ReadOptions, sample: Iterable[Sequence[str]], trusts_points: bool) -> "Spelling":
        shown = {asked} if (asked := asked_mark(options)) else shown_marks(sample)
        return cls(options, min(shown) if len(shown) == 1 else None, trusts_points)

    @property
    def plain_mark(self) -> str | None:
        """The decimal mark of a cell such as 1.250, if that is settled."""
        return self.decimal or ("." if self.trusts_points else None)

    def read_as(self, defaults: dict[str, str] | None = None) -> dict[str, str]:
        """Where columns differ, one of their choices; ISO dates need none."""
        chosen = (defaults or {}) | dict(sorted(self.choices, key=lambda choice: (choice[1] != ISO, choice)))
        if "date_format" in chosen:
            chosen["timezone"] = "UTC"
        asked = self.options.model_dump(include={"thousands", "date_format", "timezone", "gap"}, exclude_none=True)
        return chosen | ({"decimal": self.decimal} if self.decimal else {}) | asked


def numbers(values: Floats) -> Cells:
    infinite = np.isinf(values)
    if not infinite.any():
        return Cells("number", values)
    row = int(infinite.argmax())
    return Cells("number", values, doubt=f"has {values[row]} in row {row + 1}; make that cell finite or empty")


def _dates(days: Floats) -> Cells:
    if (outside := (days < FIRST_DAY) | (days >= LAST_DAY)).any():
        return unusable(days.size, f"has a date outside the years 1 to 9999 in row {outside.argmax() + 1}; correct it")
    return Cells("date", days)


def dates(array: pa.Array, options: ReadOptions) -> Cells:
    try:
        return _dates(days_of(array, options.timezone))
    except Unclear as unclear:
        return unusable(len(array), f"has a time in row {unclear.place + 1}, {unclear.reason}")


def unusable(rows: int, reason: str) -> Cells:
    return Cells("text", np.full(rows, np.nan), [], reason)


def levels(strings: pa.Array) -> Cells:
    texts = pc.unique(strings).drop_null()
    texts = texts.filter(pc.not_equal(texts, "")).sort()
    return Cells("text", floats(pc.index_in(strings, texts)), texts.to_pylist())


class _Strings:
    """A column by its distinct cells, in order of appearance, so that each is judged once."""

    def __init__(self, strings: pa.Array | pa.ChunkedArray, trim: bool, gap: str | None) -> None:
        encoded = pc.dictionary_encode(strings, null_encoding="encode")
        encoded = encoded.combine_chunks() if isinstance(encoded, pa.ChunkedArray) else encoded
        self.which = encoded.indices.to_numpy()
        self.distinct = encoded.dictionary.fill_null("")
        if gap:
            self.distinct = pc.if_else(pc.equal(pc.utf8_trim_whitespace(self.distinct), gap), "", self.distinct)
        trimmed = pc.utf8_trim_whitespace(self.distinct)
        self.distinct = trimmed if trim else self.distinct
        self.places = np.flatnonzero(~pc.is_in(trimmed, GAPS).to_numpy(zero_copy_only=False))
        self.present = trimmed.take(self.places)

    def spread(self, of_present: Floats) -> Floats:
        values = np.full(len(self.distinct), np.nan)
        values[self.places] = of_present
        spread: Floats = values[self.which]
        return spread

    def cite_distinct(self, place: int) -> str:
        return f"{quoted(self.distinct[place].as_py())} in row {(self.which == place).argmax() + 1}"

    def cite(self, place: int) -> str:
        return self.cite_distinct(int(self.places[place]))

    def as_text(self, reason: str | None) -> Cells:
        cells = levels(self.distinct)
        return Cells("text", cells.values[self.which], cells.texts, reason)

    def doubt(self, decimal: str | None) -> str | None:
        counts = np.bincount(self.which, minlength=len(self.distinct))[self.places]
        return doubt(self.present, counts, self.cite, decimal) if counts.size else None


def _as_dates(column: _Strings, spelling: Spelling) -> Cells | None:
    try:
        found = read_dates(column.present, spelling.options) if column.places.size else None
    except Unclear as unclear:
        return column.as_text(f"has {column.cite(unclear.place)}, {unclear.reason}")
    if found is None:
        return None
    spelling.choices.add(("date_format", found.format))
    return _dates(column.spread(found.days))


def _as_numbers(column: _Strings, spelling: Spelling) -> Cells | None:
    marks, thousands = asked_mark(spelling.options) or ".,", spelling.options.thousands
    readings = {mark: found for mark in marks if (found := spelt_numbers(column.present, mark, thousands))}
    if not readings:
        return None
    mark = next(iter(readings))
    if len(readings) == 1:
        spelling.choices.add(("decimal", mark))
    elif (differ := readings["."][0] != readings[","][0]).any():
        if spelling.decimal is None and not (spelling.trusts_points and readings["."][1] is None):
            way_out = 'upload the file with the parameter "decimal" set to "." or ","'
            cell = column.cite(int(differ.argmax()))
            return column.as_text(f"has {cell}, whose mark could stand for decimals or for thousands; {way_out}")
        mark = spelling.decimal or "."
    values, grouped_by = readings[mark]
    if grouped_by:
        spelling.choices.add(("thousands", grouped_by))
    return numbers(column.spread(values))


def from_untyped(strings: pa.Array | pa.ChunkedArray, spelling: Spelling) -> Cells:
    """Cells of a format that has only text, such as CSV."""
    may_be_dates = spelling.options.date_format is not None
    is_plain = spelling.plain_mark == "." and not may_be_dates and spelling.options.gap in (None, *GAP_SPELLINGS)
    if is_plain and (values := plain_numbers(strings)) is not None:
        return numbers(values)
    column = _Strings(strings, trim=True, gap=spelling.options.gap)
    if not column.places.size:
        return numbers(np.full(len(strings), np.nan))
    if cells := _as_dates(column, spelling) or _as_numbers(column, spelling):
        return cells
    reason = column.doubt(asked_mark(spelling.options))
    if reason is None and (place := pc.index(pc.is_in(column.distinct, AMBIGUOUS_GAPS), True).as_py()) >= 0:
        way_out = 'upload the file with the parameter "gap" set to that word'
        reason = f"has {column.cite_distinct(place)}, which could be a gap or a level; {way_out}"
    return column.as_text(reason)


def from_text(strings: pa.Array | pa.ChunkedArray, spelling: Spelling) -> Cells:
    """Cells that a typed format, such as JSON, says are text. It has its own way to write a gap."""
    column = _Strings(strings, trim=False, gap=spelling.options.gap)
    return _as_dates(column, spelling) or column.as_text(column.doubt(None))
