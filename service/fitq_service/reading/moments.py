"""Moments as fractional days since 1970 UTC: time zones, and the ISO forms that pyarrow reads itself."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fitq_core.arrays import Flags, Floats, Ints
from fitq_schemas.problems import Refusal, quoted
from fitq_service.reading.words import flags, floats

MICROSECONDS_PER_DAY = 86_400 * 10**6
ISO = "%Y-%m-%d"
ISO_MOMENT = re.compile(
    r"\d{4}-\d\d-\d\d(?P<time>[T ]\d\d:\d\d(:\d\d([.]\d{1,6})?)?(?P<zone>Z|[-+]\d\d(:?\d\d)?)?)?", re.ASCII
)


class Unclear(Exception):
    """The cells are dates, but those with `faults` cannot be read for certain."""

    def __init__(self, faults: Flags, reason: str) -> None:
        self.faults, self.reason = faults, reason


def iso_type(cell: str) -> pa.DataType | None:
    """As what pyarrow can read it."""
    if not (found := ISO_MOMENT.fullmatch(cell)):
        return None
    return pa.timestamp("us", "UTC" if found["zone"] else None) if found["time"] else pa.date32()


def lacks_offset(moments: pa.DataType) -> bool:
    return pa.types.is_timestamp(moments) and moments.tz is None


def days_of(moments: pa.Array, timezone: str | None = None) -> Floats:
    """Times without an offset are in `timezone`."""
    if moments.type == pa.date32():
        return floats(moments.cast(pa.int32()))
    if timezone and lacks_offset(moments.type):
        early, moments = (
            pc.assume_timezone(moments, timezone, ambiguous=e, nonexistent=e) for e in ("earliest", "latest")
        )
        if (differ := flags(pc.not_equal(early, moments).fill_null(False))).any():
            raise Unclear(differ, f"which the clocks of {timezone} skip or pass twice; write it with its offset")
    return floats(moments.cast(pa.timestamp("us"), safe=False).cast(pa.int64())) / MICROSECONDS_PER_DAY


def check_timezone(timezone: str) -> None:
    try:
        days_of(pa.array([0], pa.timestamp("us")), timezone)
    except pa.ArrowInvalid:
        detail = f"no time zone is named {quoted(timezone)}; give one such as Europe/Berlin, or an offset as -05:00"
        raise Refusal("invalid_request", detail, at="/timezone") from None


def days_of_clock(clock: Ints, ahead: Floats, timezone: str | None) -> Floats:
    """`clock` is in whole microseconds. `ahead` of UTC is in minutes, and NaN for a time without an offset."""
    local = np.isnan(ahead)
    days = (clock - np.where(local, 0, ahead).astype(np.int64) * 60 * 10**6) / MICROSECONDS_PER_DAY
    if timezone is None:
        return days
    return np.where(local, days_of(pa.array(clock, pa.timestamp("us"), mask=~local), timezone), days)
