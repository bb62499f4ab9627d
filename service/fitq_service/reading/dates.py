"""Dates and times as people write them, in any order of day, month and year."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fitq_core.arrays import Flags, Floats, Ints
from fitq_core.table import EPOCH
from fitq_schemas.datasets import ReadOptions
from fitq_service.reading.moments import (
    ISO,
    MICROSECONDS_PER_DAY,
    Unclear,
    days_of,
    days_of_clock,
    iso_type,
    lacks_offset,
)
from fitq_service.reading.words import Strings, among, flags, floats

MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
MONTH_NAMES = {name[:length]: place for place, name in enumerate(MONTHS, 1) for length in (3, 4, None)}
# A year of two digits is in this century below the first, in the last from the second, and unsure between them.
UNSURE_YEARS = (40, 69)

_PART = r"(?P<{}>[0-9]{{1,4}}|[a-z]{{3,9}})(?:st|nd|rd|th)?"
DAY = (
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
    + _PART.format("first") + r"(?P<mark>[-/.]|[.,]? )" + _PART.format("second") + r"(?P<later_mark>[-/.]|[.,]? )"
    + r"(?P<third>[0-9]{1,4})"
)  # fmt: skip
BEFORE_CLOCK = "(?:t|,? +|:)"
CLOCK = (
    BEFORE_CLOCK + r"(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<seconds>[0-9]{2}(?:[.,][0-9]+)?))?"
    "[ \u202f]?(?:(?P<half>[ap])[.]?m[.]?)?"
    r" ?(?P<zone>(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<ahead>[01][0-9])(?::?(?P<minutes_ahead>[0-5][0-9]))?)?)"
)
DATE = re.compile(f"(?i)^{DAY}(?:{CLOCK})?$", re.ASCII)
ORDERS = {"ymd": "%Y{0}%m{0}%d", "dmy": "%d{0}%m{0}%Y", "mdy": "%m{0}%d{0}%Y"}


class Dates(NamedTuple):
    days: Floats
    format: str
    has_local_times: bool


class _Groups:
    """A pattern's groups in each distinct string, or empty ones. String i is number which[i] of those."""

    def __init__(self, strings: pa.Array, pattern: str) -> None:
        encoded = strings.dictionary_encode()
        self.which: Ints = encoded.indices.to_numpy()
        found = pc.extract_regex(encoded.dictionary, f"^{pattern}$")
        self.fits = flags(found.is_valid())
        self._groups = {part.name: texts.fill_null("") for part, texts in zip(found.type, found.flatten(), strict=True)}

    def test(self, name: str, function: Any, *arguments: str) -> Flags:
        return flags(function(self._groups[name], *arguments))

    def number(self, name: str) -> Floats:
        """NaN where the cell lacks this part."""
        encoded = self._groups[name].dictionary_encode()
        known = [
            MONTH_NAMES.get(text, np.nan) if text.isalpha() else float(text.replace(",", ".") or "nan")
            for text in encoded.dictionary.to_pylist()
        ]
        values: Floats = np.array(known, float)[encoded.indices.to_numpy()]
        return values


class _Days(_Groups):
    def __init__(self, strings: pa.Array) -> None:
        super().__init__(strings, DAY)
        self.marks = self._groups["mark"]
        self.values = [self.number(name) for name in ("first", "second", "third")]
        self.is_name = [self.test(name, pc.ascii_is_alpha) for name in ("first", "second")]
        self.lengths = [floats(pc.binary_length(self._groups[name])) for name in ("first", "second", "third")]
        both_marks = pc.binary_join_element_wise(self.marks, self._groups["later_mark"], pa.scalar("", self.marks.type))
        is_range = among(both_marks, [".-", "-."])  # 1.5-10
        self.fits = ~np.isnan(self.values[0] + self.values[1] + self.values[2]) & ~is_range
        self.has_open_order = (self.lengths[0] < 4) & ~self.is_name[0] & ~self.is_name[1]
        self.readings = {order: self._read(order) for order in ORDERS}

    def _read(self, order: str) -> Floats:
        """NaN where the cell is no date in this order. A cell with its year first or its month named has its own."""
        places = np.tile([order.index(part) for part in "ymd"], (len(self.marks), 1))
        places[self.is_name[1] & (order != "ymd")] = 2, 1, 0
        places[self.lengths[0] == 4] = 0, 1, 2
        places[self.is_name[0]] = 2, 0, 1
        year, month, day = (np.choose(place, self.values) for place in places.T)
        digits = np.choose(places[:, 0], self.lengths)
        year = np.where(digits == 2, year + np.where(year < UNSURE_YEARS[1], 2000, 1900), year)
        fits = ((digits == 2) | (digits == 4)) & (year >= 1) & (month >= 1) & (month <= 12) & (day >= 1)
        months = np.where(fits, 12 * (year - 1970) + month - 1, 0).astype(np.int64).astype("M8[M]")
        first, following = (each.astype("M8[D]").astype(np.int64) for each in (months, months + 1))
        return np.where(fits & (day <= following - first), first + day - 1, np.nan)


class _Clocks(_Groups):
    """An empty string stands for a day without a time."""

    def __init__(self, strings: pa.Array) -> None:
        super().__init__(strings, f"(?:{CLOCK})?")
        self.has_time = self.test("hour", pc.not_equal, "")
        self.microseconds, self.minutes_ahead = self._microseconds(), self._minutes_ahead()

    def _microseconds(self) -> Floats:
        """Since midnight; NaN where no clock shows that time."""
        hour, minute, seconds = (np.nan_to_num(self.number(name)) for name in ("hour", "minute", "seconds"))
        before, after = self.test("half", pc.equal, "a"), self.test("half", pc.equal, "p")
        fits = (hour <= np.where(before | after, 12, 23)) & (minute < 60) & (seconds < 61)
        hour = np.where(before | after, hour % 12 + 12 * after, hour)
        return np.where(fits, np.round((3600 * hour + 60 * minute + seconds) * 10**6), np.nan)

    def _minutes_ahead(self) -> Floats:
        ahead = 60 * np.nan_to_num(self.number("ahead")) + np.nan_to_num(self.number("minutes_ahead"))
        ahead[self.test("sign", pc.equal, "-")] *= -1
        return np.where(self.test("zone", pc.equal, ""), np.nan, ahead)


def _days_and_clocks(strings: pa.Array) -> tuple[_Days, _Clocks]:
    """Taking a string apart is slow, and a million moments have few distinct days and times of day."""
    strings = pc.ascii_lower(strings).cast(pa.large_string())
    _, offsets, letters = strings.buffers()
    ends = np.frombuffer(offsets, np.int64, len(strings) + 1)
    clock_at = pc.find_substring_regex(strings, BEFORE_CLOCK + "[0-9]{1,2}:").to_numpy()
    # The same bytes, with one more cut in each string.
    cuts = np.repeat(ends, 2)[1:]
    cuts[1::2] = np.where(clock_at < 0, ends[1:], ends[:-1] + clock_at)
    halves = pa.LargeStringArray.from_buffers(2 * len(strings), pa.py_buffer(cuts), letters)
    return _Days(halves[::2]), _Clocks(halves[1::2])


def _asked_order(date_format: str | None) -> str:
    return "".join(part.lower().replace("b", "m") for part in re.findall("%([YymbBd])", date_format or ""))


def _choose_order(column: Strings, parts: _Days, asked: str) -> tuple[str, Floats]:
    own = parts.which[column.present]
    readings = {order: parts.readings[order][own] for order in ([asked] if asked in ORDERS else ("dmy", "mdy", "ymd"))}
    faults = {order: np.count_nonzero(np.isnan(days)) for order, days in readings.items()}
    order = min(faults, key=faults.__getitem__)
    days = readings[order]
    if faults[order]:
        way_out = 'correct it, or give the order of all as the parameter "date_format", such as %d/%m/%Y'
        raise Unclear(np.isnan(days), f"which is no date if read like the others; {way_out}")
    if asked in ORDERS:
        return order, days
    for rival in (rival for rival in readings if rival != order and not faults[rival]):
        # Most dates with short years can be read year first too, but are then spread over decades.
        if np.ptp(readings[rival]) < np.ptp(days) if rival == "ymd" else parts.has_open_order[own].any():
            formats = " or ".join(_format(each, parts, column) for each in (order, rival))
            reason = f'which can be read in two ways; upload the file with the parameter "date_format" set to {formats}'
            differ = readings[rival] != days
            raise Unclear(differ if differ.any() else parts.has_open_order[own], reason)
    year = parts.values[order.index("y")][own]
    if (unsure := (parts.lengths[0][own] != 4) & (year >= UNSURE_YEARS[0]) & (year < UNSURE_YEARS[1])).any():
        written = _format(order, parts, column)
        way_out = f'write the year in full, or set the parameter "date_format" to {written} for 1969 to 2068'
        raise Unclear(unsure, f"whose century is unclear; {way_out}")
    return order, days


def _format(order: str, parts: _Days, column: Strings) -> str:
    """How the first cell is written."""
    word = int(parts.which[column.first_word()])
    order = "mdy" if parts.is_name[0][word] else "ymd" if parts.lengths[0][word] == 4 else order
    written = ORDERS[order].format(parts.marks[word].as_py())
    written = written.replace("%m", "%b") if parts.is_name[order.index("m")][word] else written
    return written.replace("%Y", "%y") if parts.lengths[order.index("y")][word] == 2 else written


def _spelt(column: Strings, options: ReadOptions) -> Dates | None:
    parts, clocks = column.words.once(_days_and_clocks)
    own = clocks.which[column.present]
    if not (parts.fits[parts.which[column.present]].all() and clocks.fits[own].all()):
        return None
    order, days = _choose_order(column, parts, _asked_order(options.date_format))
    if has_times := clocks.has_time[own].any():
        since_midnight = clocks.microseconds[own]
        if (faults := np.isnan(since_midnight)).any():
            raise Unclear(faults, "which is no time of day; correct it")
        clock = days.astype(np.int64) * MICROSECONDS_PER_DAY + since_midnight.astype(np.int64)
        days = days_of_clock(clock, clocks.minutes_ahead[own], options.timezone)
    return Dates(days, _format(order, parts, column), bool(has_times and np.isnan(clocks.minutes_ahead[own]).any()))


def _iso(column: Strings, timezone: str | None) -> Dates | None:
    if moment := iso_type(column.any_cell()):
        with suppress(pa.ArrowInvalid):
            moments = column.words.trimmed.take(column.present).cast(moment)
            return Dates(days_of(moments, timezone), ISO, lacks_offset(moment))
    return None


def moment_in(date_format: str, cell: str) -> datetime | None:
    with suppress(ValueError, re.error):
        moment = datetime.strptime(cell, date_format)
        # strptime would take the number 202411 for the first of January.
        if not cell.isdigit() or moment.strftime(date_format) == cell:
            return moment
    return None


def _formatted(column: Strings, date_format: str, timezone: str | None) -> Dates | None:
    clock, ahead = np.empty(column.present.size, np.int64), np.empty(column.present.size)
    for place, word in enumerate(column.present.tolist()):
        if (moment := moment_in(date_format, column.words.trimmed[word].as_py())) is None:
            return None
        clock[place] = (moment.replace(tzinfo=UTC) - EPOCH) // timedelta(microseconds=1)
        ahead[place] = np.nan if (offset := moment.utcoffset()) is None else offset / timedelta(minutes=1)
    is_local = bool(re.search("%[HIXc]", date_format) and np.isnan(ahead).any())
    return Dates(days_of_clock(clock, ahead, timezone if is_local else None), date_format, is_local)


def read_dates(column: Strings, options: ReadOptions) -> Dates | None:
    """For each of the present words, if all are written like dates."""
    asked, dates = options.date_format, None
    if DATE.match(column.any_cell()) and (not asked or _asked_order(asked) in ORDERS):
        dates = _iso(column, options.timezone) or _spelt(column, options)
    if dates is None and asked:
        dates = _formatted(column, asked, options.timezone) or _iso(column, options.timezone)
    return dates
