"""JSON tables: `{"columns": ...}`, `{"rows": ...}` or a bare list of records; and JSON Lines."""

import json
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from itertools import chain
from operator import ior
from typing import Any

import orjson
import pyarrow as pa

from fitq_core.arrays import Floats
from fitq_schemas.datasets import ReadOptions
from fitq_schemas.problems import Refusal, quoted
from fitq_schemas.settings import Settings
from fitq_service.reading.assembly import Reading, assemble, check_shape, unreadable
from fitq_service.reading.cells import Cells, Spelling, Unjudged, booleans, unusable
from fitq_service.reading.counting import count_unquoted
from fitq_service.reading.text import as_text
from fitq_service.reading.words import floats

AS_FOUND = ReadOptions()
BETWEEN_RECORDS = re.compile(rb"\}(?=[ \t]*+[\r\n]\s*+\{)")
OPENING = re.compile(rb"(\xef\xbb\xbf)?\s*[\[{]")
CHECK_SYNTAX = "check its brackets and quotes, and write a gap as null, not NaN"
OTHER_FORMAT = "if it is CSV or another format, say so in Content-Type"


def _unescaped(body: bytes) -> bytes:
    return body.replace(b"\\\\", b"").replace(b'\\"', b"") if b"\\" in body else body


def _check_values(unescaped: bytes, settings: Settings, spare: int) -> None:
    """Parsed values take ten times the memory of their text, so they are counted first."""
    for marks, extra in ((b",", spare - 1), (b"[{", spare + settings.max_columns + 2)):
        if len(unescaped) > settings.max_cells + extra:
            count = count_unquoted(unescaped, marks, settings.max_cells + extra) - extra
            settings.enforce("max_cells", count, "or more values", "send fewer rows or columns")


def parse_json(body: bytes, settings: Settings, spare_values: int = 0, not_json: str = OTHER_FORMAT) -> Any:
    """`not_json` is the way out for a body that does not even begin like JSON."""
    unescaped = _unescaped(body)
    _check_values(unescaped, settings, spare_values)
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


def _has_booleans(values: list[Any], numbers: Floats) -> bool:
    """pyarrow takes them for 0 and 1."""
    suspects = ((numbers == 0) | (numbers == 1)).nonzero()[0].tolist()
    return bool in map(type, map(values.__getitem__, suspects))


def _cells(values: list[Any], spelling: Spelling) -> Cells | Unjudged:
    first = next((value for value in values if value is not None), 0)
    with suppress(pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
        if isinstance(first, str):
            return Unjudged(pa.chunked_array([pa.array(values, pa.large_string())]), "text", spelling)
        if isinstance(first, bool):
            return booleans(floats(pa.array(values, pa.bool_())))
        numbers = pa.array(values, pa.float64()).to_numpy(zero_copy_only=False)
        if not _has_booleans(values, numbers):
            return Cells("number", numbers)
    if row := next((row for row, value in enumerate(values, 1) if isinstance(value, list | dict)), None):
        return unusable(len(values), f"has a list or an object in row {row}; give one value or null")
    spelt = [value if value is None or isinstance(value, str) else orjson.dumps(value) for value in values]
    return Unjudged(pa.chunked_array([pa.array(spelt, pa.large_string())]), "anything", spelling.of_values())


def _reading(names: list[str], rows: int, values: Callable[[int], list[Any]], options: ReadOptions) -> Reading:
    spelling = Spelling(options)
    table = assemble(names, rows, lambda place: _cells(values(place), spelling))
    return Reading(table, {"format": "json"} | spelling.read_as(), [])


def read_columns(columns: Any, settings: Settings, options: ReadOptions = AS_FOUND) -> Reading:
    if not isinstance(columns, dict):
        raise unreadable('"columns" must be an object that maps each name to a list of values')
    first = next(iter(columns), "")
    for name, values in columns.items():
        if not isinstance(values, list):
            raise unreadable(f"column {quoted(name)} is not a list; give one value for each row")
        if len(values) != len(columns[first]):
            raise unreadable(
                f"column {quoted(name)} has {len(values):,} rows, but {quoted(first)} has {len(columns[first]):,}; "
                "give them the same length, with null for a gap"
            )
    rows = len(columns.get(first, ()))
    check_shape(rows, len(columns), settings)
    return _reading(list(columns), rows, list(columns.values()).__getitem__, options)


def read_rows(rows: Any, settings: Settings, options: ReadOptions = AS_FOUND) -> Reading:
    if not isinstance(rows, list):
        raise unreadable('"rows" must be a list of objects')
    for place, row in enumerate(rows, 1):
        if not isinstance(row, dict):
            raise unreadable(f'row {place} is not an object; write it as {{"name": value, ...}}')
    names: list[str] = list(reduce(ior, rows, {}))
    check_shape(len(rows), len(names), settings)
    # Row by row, which is the order in which they lie in memory.
    values = list(chain.from_iterable(map(row.get, names) for row in rows))
    return _reading(names, len(rows), lambda place: values[place :: len(names)], options)


def _read_document(document: Any, settings: Settings, options: ReadOptions) -> Reading:
    if isinstance(document, list):
        return read_rows(document, settings, options)
    if isinstance(document, dict) and len(document) == 1:
        if "columns" in document:
            return read_columns(document["columns"], settings, options)
        if "rows" in document:
            return read_rows(document["rows"], settings, options)
    raise unreadable('a JSON table is {"columns": {name: [...]}}, {"rows": [{...}]} or a list of records')


def _recoded(body: bytes, options: ReadOptions) -> tuple[bytes, str]:
    text, charset = as_text(body, options.charset)
    return text.encode(), charset


def read_json(body: bytes, settings: Settings, options: ReadOptions) -> Reading:
    body, charset = _recoded(body, options)
    reading = _read_document(parse_json(body, settings), settings, options)
    return replace(reading, read_as={**reading.read_as, "charset": charset})


def read_json_lines(body: bytes, settings: Settings, options: ReadOptions) -> Reading:
    """As one list, whose lines are the file's, so that an error names the right one."""
    # A brace or a comma comes before each cell. They are counted first, since decoding copies the body twice.
    if len(body) > settings.max_cells:
        cells = count_unquoted(_unescaped(body), b"{,", settings.max_cells)
        settings.enforce("max_cells", cells, "or more values", "send fewer rows or columns")
    body, charset = _recoded(body, options)
    listed = b"[" + BETWEEN_RECORDS.sub(b"},", body) + b"]"
    reading = read_rows(parse_json(listed, settings), settings, options)
    return replace(reading, read_as={**reading.read_as, "format": "jsonl", "charset": charset})
