"""Bytes to text."""

import codecs
import math

from charset_normalizer import from_bytes

from fitq_schemas.problems import Refusal

# With more candidates, small Windows-1252 files are taken for other code pages.
CHARSETS = ["utf_8", "utf_16", "cp1252"]


def as_utf8(body: bytes, charset: str | None) -> tuple[bytes, str]:
    """The text, without a byte-order mark, and the charset that it came in."""
    candidates = [charset] if charset else CHARSETS
    match = from_bytes(body, cp_isolation=candidates, threshold=math.inf, preemptive_behaviour=False).best()
    if match is None:
        raise Refusal(
            "unreadable_table",
            f"the file is not text in {charset or 'UTF-8, UTF-16 or Windows-1252'}; name its encoding in the parameter "
            '"charset" or, if it is Parquet, Arrow or xlsx, say so in Content-Type',
        )
    return match.output(), codecs.lookup(match.encoding).name
