"""Dates and times as people write them, as fractional days since 1970 UTC."""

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
from fitq_schemas.problems import Refusal, quoted
from fitq_service.reading.numbers import floats

MICROSECONDS_PER_DAY = 86_400 * 10**6
ISO = "%Y-%m-%d"
MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
MONTH_NAMES = {name[:length]: place for place, name in enumerate(MONTHS, 1) for length in (3, 4, None)}
# A year of two digits is in this century below the first, in the last from the second, and unsure between them.
UNSURE_YEARS = (40, 69)

_PART = r"(?P<{}>[0-9]{{1,4}}|[a-z]{{3,9}})(?:st|nd|rd|th)?"
DATE = re.compile(
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
    + _PART.format("first") + r"(?P<mark>[-/.]|[.,]? )" + _PART.format("second") + r"(?:[-/.]|[.,]? )"
    + r"(?P<third>[0-9]{1,4})"
    r"(?:(?:t|,? +|:)(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<seconds>[0-9]{2}(?:[.,][0-9]+)?))?"
    "[ \u202f]?(?:(?P<half>[ap])[.]?m[.]?)?"
    r" ?(?P<zone>(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<ahead>[01][0-9])(?::?(?P<minutes_ahead>[0-5][0-9]))?)?))?$",
    re.ASCII,
)  # fmt: skip
ORDERS = {"ymd": "%Y{0}%m{0}%d", "dmy": "%d{0}%m{0}%Y", "mdy": "%m{0}%d{0}%Y"}


class Dates(NamedTuple):
    days: Floats
    format: str


class Unclear(Exception):
    """The cells are dates, but the one at `place` cannot be read for certain."""

    def __init__(self, place: int, reason: str) -> None:
        self.place, self.reason = place, reason


def days_of(moments: pa.Array, timezone: str | None = None) -> Floats:
    """Times without an offset are in `timezone`."""
    if timezone and pa.types.is_timestamp(moments.type) and moments.type.tz is None:
        early, moments = (
            pc.assume_timezone(moments, timezone, ambiguous=e, nonexistent=e) for e in ("earliest", "latest")
        )
        if (place := pc.index(pc.equal(early, moments), False).as_py()) >= 0:
            raise Unclear(place, f"which the clocks of {timezone} skip or pass twice; write it with its offset")
    return floats(moments.cast(pa.timestamp("us"), safe=False).cast(pa.int64())) / MICROSECONDS_PER_DAY


def check_timezone(timezone: str | None) -> None:
    try:
        days_of(pa.array([0], pa.timestamp("us")), timezone)
    except pa.ArrowInvalid:
        detail = (
            f"no time zone is named {quoted(timezone or '')}; give one such as Europe/Berlin, or an offset as -05:00"
        )
        raise Refusal("invalid_request", detail, at="/timezone") from None


def _in_zone(clock: Ints, ahead: Floats, timezone: str | None) -> Floats:
    """`clock` is in whole microseconds. `ahead` of UTC is in minutes, and NaN for a time without an offset."""
    local = np.isnan(ahead)
    moments = pa.array(clock, pa.timestamp("us"), mask=~local)
    stated = (clock - np.nan_to_num(ahead).astype(np.int64) * 60 * 10**6) / MICROSECONDS_PER_DAY
    return np.where(local, days_of(moments, timezone), stated)


def _iso(strings: pa.Array, timezone: str | None) -> Dates | None:
    for moment in (pa.date32(), pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):
            strings[:16].cast(moment)
            return Dates(days_of(strings.cast(moment), timezone), ISO)
    return None


class _Parts:
    """The groups of DATE, for every cell."""

    def __init__(self, groups: pa.StructArray) -> None:
        self._groups = groups
        self.marks = groups.field("mark")
        self.values = [self.number(name) for name in ("first", "second", "third")]
        self.is_name = [self.test(name, pc.ascii_is_alpha) for name in ("first", "second", "third")]
        self.lengths = [floats(pc.utf8_length(groups.field(name))) for name in ("first", "second", "third")]

    def test(self, name: str, function: Any, *arguments: str) -> Flags:
        flags: Flags = function(self._groups.field(name), *arguments).to_numpy(zero_copy_only=False)
        return flags

    def number(self, name: str) -> Floats:
        """NaN where the cell lacks this part."""
        texts = pc.replace_substring(self._groups.field(name), ",", ".").dictionary_encode()
        known = [MONTH_NAMES.get(t, np.nan) if t.isalpha() else float(t or "nan") for t in texts.dictionary.to_pylist()]
        values: Floats = np.array(known, float)[texts.indices.to_numpy()]
        return values

    def days(self, order: str) -> Floats:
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

    def microseconds(self) -> Floats:
        """Since midnight; NaN where no clock shows that time."""
        hour, minute, seconds = (np.nan_to_num(self.number(name)) for name in ("hour", "minute", "seconds"))
        before, after = self.test("half", pc.equal, "a"), self.test("half", pc.equal, "p")
        fits = (hour <= np.where(before | after, 12, 23)) & (minute < 60) & (seconds < 61)
        hour = np.where(before | after, hour % 12 + 12 * after, hour)
        return np.where(fits, np.round((3600 * hour + 60 * minute + seconds) * 10**6), np.nan)

    def minutes_ahead(self) -> Floats:
        ahead = 60 * np.nan_to_num(self.number("ahead")) + np.nan_to_num(self.number("minutes_ahead"))
        ahead[self.test("sign", pc.equal, "-")] *= -1
        return np.where(self.test("zone", pc.equal, ""), np.nan, ahead)


def _asked_order(date_format: str | None) -> str:
    return "".join(part.lower().replace("b", "m") for part in re.findall("%([YymbBd])", date_format or ""))


def _choose_order(parts: _Parts, asked: str) -> tuple[str, Floats]:
    is_open = (parts.lengths[0] < 4) & ~parts.is_name[0] & ~parts.is_name[1]
    readings = {order: parts.days(order) for order in ([asked] if asked in ORDERS else ("dmy", "mdy", "ymd"))}
    faults = {order: np.isnan(days) for order, days in readings.items()}
    order = min(readings, key=lambda order: np.count_nonzero(faults[order]))
    days = readings[order]
    if faults[order].any():
        way_out = 'correct it, or give the order of all as the parameter "date_format", such as %d/%m/%Y'
        raise Unclear(int(faults[order].argmax()), f"which is no date if read like the others; {way_out}")
    if asked in ORDERS:
        return order, days
    for rival in (rival for rival in readings if rival != order and not faults[rival].any()):
        # Most dates with short years can be read year first too, but are then spread over decades.
        if np.ptp(readings[rival]) < np.ptp(days) if rival == "ymd" else is_open.any():
            formats = " or ".join(_format(each, parts) for each in (order, rival))
            reason = f'which can be read in two ways; upload the file with the parameter "date_format" set to {formats}'
            raise Unclear(int((readings[rival] != days).argmax()), reason)
    year = parts.values[order.index("y")]
    if (unsure := (parts.lengths[0] != 4) & (year >= UNSURE_YEARS[0]) & (year < UNSURE_YEARS[1])).any():
        way_out = (
            f'write the year in full, or set the parameter "date_format" to {_format(order, parts)} for 1969 to 2068'
        )
        raise Unclear(int(unsure.argmax()), f"whose century is unclear; {way_out}")
    return order, days


def _format(order: str, parts: _Parts) -> str:
    """How the first cell is written."""
    order = "mdy" if parts.is_name[0][0] else "ymd" if parts.lengths[0][0] == 4 else order
    written = ORDERS[order].format(parts.marks[0].as_py())
    written = written.replace("%m", "%b") if parts.is_name[order.index("m")][0] else written
    return written.replace("%Y", "%y") if parts.lengths[order.index("y")][0] == 2 else written


def _spelt(strings: pa.Array, options: ReadOptions) -> Dates | None:
    groups = pc.extract_regex(pc.ascii_lower(strings), DATE.pattern)
    if groups.null_count:
        return None
    parts = _Parts(groups)
    if np.isnan(parts.values).any():
        return None
    order, days = _choose_order(parts, _asked_order(options.date_format))
    since_midnight = parts.microseconds()
    if np.isnan(since_midnight).any():
        raise Unclear(int(np.isnan(since_midnight).argmax()), "which is no time of day; correct it")
    if not parts.test("hour", pc.equal, "").all():
        clock = days.astype(np.int64) * MICROSECONDS_PER_DAY + since_midnight.astype(np.int64)
        days = _in_zone(clock, parts.minutes_ahead(), options.timezone)
    return Dates(days, _format(order, parts))


def moment_in(date_format: str, cell: str) -> datetime | None:
    with suppress(ValueError, re.error):
        moment = datetime.strptime(cell, date_format)
        # strptime would take the number 202411 for the first of January.
        if not cell.isdigit() or moment.strftime(date_format) == cell:
            return moment
    return None


def _formatted(strings: pa.Array, date_format: str, timezone: str | None) -> Dates | None:
    clock, ahead = np.empty(len(strings), np.int64), np.empty(len(strings))
    for place, cell in enumerate(strings):
        if (moment := moment_in(date_format, cell.as_py())) is None:
            return None
        clock[place] = (moment.replace(tzinfo=UTC) - EPOCH) // timedelta(microseconds=1)
        ahead[place] = np.nan if (offset := moment.utcoffset()) is None else offset / timedelta(minutes=1)
    return Dates(_in_zone(clock, ahead, timezone if re.search("%[HIXc]", date_format) else None), date_format)


def read_dates(strings: pa.Array, options: ReadOptions) -> Dates | None:
    """None unless every cell is written like a date."""
    asked, dates = options.date_format, None
    if DATE.match(strings[0].as_py()) and (not asked or _asked_order(asked) in ORDERS):
        dates = _iso(strings, options.timezone) or _spelt(strings, options)
    if dates is None and asked:
        dates = _formatted(strings, asked, options.timezone) or _iso(strings, options.timezone)
    return dates
