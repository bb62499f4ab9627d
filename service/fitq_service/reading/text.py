"""Bytes to text."""

import codecs
import math

from charset_normalizer import from_bytes

from fitq_schemas.problems import Refusal

# With more candidates, small Windows-1252 files are taken for other code pages.
CHARSETS = ["utf_8", "utf_16", "cp1252"]


def as_text(body: bytes, charset: str | None) -> tuple[str, str]:
    """The text, without a byte-order mark, and the charset that it came in."""
    # A probe of one byte lets the first candidate that decodes win: probing more takes UTF-8's minus for Windows-1252.
    match = from_bytes(
        body, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=[charset] if charset else CHARSETS,
        preemptive_behaviour=False,
    ).best()  # fmt: skip
    if match is None:
        raise Refusal(
            "unreadable_table",
            f"the file is not text in {charset or 'UTF-8, UTF-16 or Windows-1252'}; name its encoding in the parameter "
            '"charset" or, if it is gzipped CSV, Parquet, Arrow or xlsx, say so in Content-Type',
        )
    return str(match), codecs.lookup(match.encoding).name
