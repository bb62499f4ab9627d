"""Deciding what a column is: numbers, dates or text, and whether there is reason to doubt it."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from fitq_core.arrays import Floats
from fitq_schemas.datasets import ReadOptions
from fitq_service.reading.dates import read_dates
from fitq_service.reading.doubts import doubt
from fitq_service.reading.moments import ISO, Unclear, days_of, lacks_offset
from fitq_service.reading.numbers import are_plain, asked_mark, plain_numbers, shown_marks, spelt_numbers
from fitq_service.reading.words import GAPS, Strings, among, share_words

# In a column of text these may be a gap or a level, such as Namibia's country code.
AMBIGUOUS_GAPS = ("NA", "N/A", "NaN", "nan", "null", "NULL", "#N/A", "<NA>")
FIRST_DAY, LAST_DAY = -719_162, 2_932_897  # the years 1 to 9999


class Cells(NamedTuple):
    """A gap is NaN. Text cells are places in `texts`, which is sorted."""

    type: str
    values: Floats
    texts: list[str] | None = None
    doubt: str | None = None
    has_local_times: bool = False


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

    def of_values(self) -> "Spelling":
        """For numbers that we have written out ourselves, to be judged beside the text of their column."""
        return Spelling(ReadOptions(decimal=".", gap=self.options.gap), ".")

    @property
    def plain_mark(self) -> str | None:
        """The decimal mark of a cell such as 1.250, if that is settled."""
        return self.decimal or ("." if self.trusts_points else None)

    @property
    def gap_number(self) -> float | None:
        """The `gap` that was asked for, if it is a number such as -999."""
        gap = self.options.gap or ""
        if gap in GAPS or not all(are_plain([gap], mark) for mark in self.plain_mark or ".,"):
            return None
        return float(gap.replace(",", "."))

    def read_as(self, defaults: dict[str, str] | None = None) -> dict[str, str]:
        """Where columns differ, one of their choices; ISO dates need none."""
        chosen = (defaults or {}) | dict(sorted(self.choices, key=lambda choice: (choice[1] != ISO, choice)))
        if "date_format" in chosen:
            chosen["timezone"] = "UTC"
        asked = self.options.model_dump(include={"thousands", "date_format", "timezone", "gap"}, exclude_none=True)
        return chosen | ({"decimal": self.decimal} if self.decimal else {}) | asked


class Unjudged(NamedTuple):
    """Strings, and what their format says that they are.

    In CSV they may be `anything`. JSON has its own numbers and gaps, so its strings are `text` or dates.
    A factor's strings are `levels`.
    """

    strings: pa.ChunkedArray
    meaning: Literal["anything", "text", "levels"]
    spelling: Spelling


def numbers(values: Floats) -> Cells:
    infinite = np.isinf(values)
    if not np.count_nonzero(infinite):
        return Cells("number", values)
    row = int(infinite.argmax())
    return Cells("number", values, doubt=f"has {values[row]} in row {row + 1}; make that cell finite or empty")


def _dates(days: Floats, has_local_times: bool) -> Cells:
    if np.count_nonzero(outside := (days < FIRST_DAY) | (days >= LAST_DAY)):
        return unusable(days.size, f"has a date outside the years 1 to 9999 in row {outside.argmax() + 1}; correct it")
    return Cells("date", days, has_local_times=has_local_times)


def dates(array: pa.Array, options: ReadOptions) -> Cells:
    try:
        return _dates(days_of(array, options.timezone), lacks_offset(array.type))
    except Unclear as unclear:
        return unusable(len(array), f"has a time in row {unclear.faults.argmax() + 1}, {unclear.reason}")


def booleans(values: Floats) -> Cells:
    """From 0 and 1."""
    has_false, has_true = 0 in values, 1 in values
    return Cells("text", values - (not has_false), ["false"] * has_false + ["true"] * has_true)


def unusable(rows: int, reason: str) -> Cells:
    return Cells("text", np.full(rows, np.nan), [], reason)


def _as_text(column: Strings, reason: str | None) -> Cells:
    return Cells("text", *column.levels(), reason)


def _as_dates(column: Strings, spelling: Spelling) -> Cells | None:
    try:
        found = read_dates(column, spelling.options)
    except Unclear as unclear:
        return _as_text(column, f"has {column.cite(unclear.faults)}, {unclear.reason}")
    if found is None:
        return None
    spelling.choices.add(("date_format", found.format))
    return _dates(column.spread(found.days), found.has_local_times)


def _as_numbers(column: Strings, spelling: Spelling) -> Cells | None:
    marks, thousands = asked_mark(spelling.options) or ".,", spelling.options.thousands
    readings = {mark: found for mark in marks if (found := spelt_numbers(column, mark, thousands))}
    if not readings:
        return None
    mark = next(iter(readings))
    if len(readings) == 1:
        spelling.choices.add(("decimal", mark))
    elif (differ := readings["."].values != readings[","].values).any():
        if spelling.decimal is None and not (spelling.trusts_points and readings["."].grouped_by is None):
            way_out = 'upload the file with the parameter "decimal" set to "." or ","'
            cell = column.cite(differ)
            return _as_text(column, f"has {cell}, whose mark could stand for decimals or for thousands; {way_out}")
        mark = spelling.decimal or "."
    values, grouped_by = readings[mark]
    if grouped_by:
        spelling.choices.add(("thousands", grouped_by))
    return numbers(column.spread(values))


def _as_anything(column: Strings, spelling: Spelling) -> Cells:
    if not column.present.size:
        return numbers(np.full(column.which.size, np.nan))
    if cells := _as_dates(column, spelling) or _as_numbers(column, spelling):
        return cells
    reason = doubt(column, asked_mark(spelling.options))
    if reason is None and column.present.size < column.used.size:
        is_ambiguous = column.words.once(among, AMBIGUOUS_GAPS)[column.which]
        if is_ambiguous.any():
            row = int(is_ambiguous.argmax())
            way_out = f'if it is a gap, upload the file with the parameter "gap" set to {column.cell(row)}'
            reason = f"has {column.cite_row(row)}, which could be a gap or a level; {way_out}"
    return _as_text(column, reason)


def _judge(column: Strings, meaning: str, spelling: Spelling) -> Cells:
    if meaning == "anything":
        return _as_anything(column, spelling)
    if meaning == "levels" or not column.present.size:
        return _as_text(column, None)
    return _as_dates(column, spelling) or _as_text(column, doubt(column, None))


def _as_plain_numbers(column: Unjudged) -> Cells | None:
    """The commonest column needs no words."""
    spelling, options = column.spelling, column.spelling.options
    is_plain = spelling.plain_mark == "." and not options.date_format and (options.gap or "") in GAPS
    if column.meaning == "anything" and is_plain and (values := plain_numbers(column.strings)) is not None:
        return numbers(values)
    return None


def judged(columns: Sequence[Cells | Unjudged]) -> list[Cells]:
    """The columns are equally long, and those that are still to be judged share their words."""
    done: dict[int, Cells] = {}
    alike: defaultdict[Hashable, dict[int, Unjudged]] = defaultdict(dict)
    for place, column in enumerate(columns):
        if isinstance(column, Cells):
            done[place] = column
        elif cells := _as_plain_numbers(column):
            done[place] = cells
        else:
            alike[column.meaning, column.strings.type][place] = column
    for group in alike.values():
        _, meaning, spelling = next(iter(group.values()))
        gap = None if meaning == "levels" else spelling.options.gap
        shared = share_words([column.strings for column in group.values()], meaning == "anything", gap)
        for (place, column), strings in zip(group.items(), shared, strict=True):
            done[place] = _judge(strings, meaning, column.spelling)
    return [done[place] for place in range(len(columns))]
