"""Parsing JSON within the limits, and without losing a repeated key."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Any

import orjson

from fitq_schemas.problems import Refusal, quoted
from fitq_schemas.settings import Settings
from fitq_service.reading.counting import count_unquoted

BETWEEN_RECORDS = re.compile(rb"\}(?=[ \t]*+[\r\n]\s*+\{)")
OPENING = re.compile(rb"(\xef\xbb\xbf)?\s*[\[{]")
CHECK_SYNTAX = "check its brackets and quotes, and write a gap as null, not NaN"
OTHER_FORMAT = "if it is CSV or another format, say so in Content-Type"


def _unescaped(body: bytes) -> bytes:
    return body.replace(b"\\\\", b"").replace(b'\\"', b"") if b"\\" in body else body


def _check_values(unescaped: bytes, marks: bytes, spare: int, settings: Settings) -> None:
    """Parsed values take ten times the memory of their text, so they are counted first."""
    if len(unescaped) > settings.max_cells + spare:
        count = count_unquoted(unescaped, marks, settings.max_cells + spare) - spare
        settings.enforce("max_cells", count, "or more values", "send fewer rows or columns")


def parse_json(body: bytes, settings: Settings, spare_values: int = 0, not_json: str = OTHER_FORMAT) -> Any:
    """`not_json` is the way out for a body that does not even begin like JSON."""
    unescaped = _unescaped(body)
    _check_values(unescaped, b",", spare_values - 1, settings)
    _check_values(unescaped, b"[{", spare_values + settings.max_columns + 2, settings)
    try:
        document = orjson.loads(body.removeprefix(b"\xef\xbb\xbf"))
        # orjson keeps the last of two equal keys. Every key has a colon, so equal counts rule that out.
        keys = _count_keys(document)
        if body.count(b":") > keys and count_unquoted(unescaped, b":", keys) > keys:
            json.loads(body, object_pairs_hook=_refuse_repeats, parse_float=len)
    except orjson.JSONDecodeError as error:
        way_out = CHECK_SYNTAX if OPENING.match(body) else not_json
        raise Refusal("malformed_json", f"the body is not JSON: {error}; {way_out}") from None
    except (RecursionError, ValueError):
        raise Refusal(
            "malformed_json", "the body is nested too deeply, or has too long a number; simplify it"
        ) from None
    return document


def _count_keys(value: Any) -> int:
    """A quick count that may fall short: it looks into objects, and one level into lists of them."""
    if isinstance(value, dict):
        return len(value) + sum(map(_count_keys, value.values()))
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return sum(len(item) for item in value if isinstance(item, dict))
    return 0


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
    if len(dict(pairs)) < len(pairs):
        name = Counter(name for name, _ in pairs).most_common(1)[0][0]
        raise Refusal("repeated_key", f"one JSON object has the name {quoted(name)} twice; keep one, or rename it")


def check_json_lines(body: bytes, settings: Settings) -> None:
    """A bracket or a comma comes before each value."""
    _check_values(_unescaped(body), b"{[,", 0, settings)


def parse_json_lines(body: bytes, records: int, settings: Settings) -> Iterator[Any]:
    """Lists of so many records, since all of them at once would take ten times the memory of the file."""
    cuts = (found.end() for found in islice(BETWEEN_RECORDS.finditer(body), records - 1, None, records))
    for first, end in pairwise([0, *cuts, len(body)]):
        listed = b"[%b]" % BETWEEN_RECORDS.sub(b"},", body[first:end])
        try:
            yield parse_json(listed, settings)
        except Refusal:
            # Again at its own place, so that the refusal names the file's line.
            yield parse_json(b"\n" * body.count(b"\n", 0, first) + listed, settings)
