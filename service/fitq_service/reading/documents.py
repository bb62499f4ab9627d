"""JSON tables: `{"columns": ...}`, `{"rows": ...}` or a bare list of records; and JSON Lines."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from itertools import chain
from operator import ior
from typing import Any, TypeAlias

import orjson
import pyarrow as pa

from fitq_core.table import value_name
from fitq_schemas.datasets import ReadOptions
from fitq_schemas.problems import quoted
from fitq_schemas.settings import Settings
from fitq_service.reading.assembly import Reading, assemble, check_shape, unreadable
from fitq_service.reading.cells import Cells, Spelling, Unjudged, booleans, unusable
from fitq_service.reading.json_text import check_json_lines, parse_json, parse_json_lines
from fitq_service.reading.text import as_text
from fitq_service.reading.words import floats

AS_FOUND = ReadOptions()
RECORDS_AT_ONCE = 1000
TYPES = {str: pa.large_string(), bool: pa.bool_(), int: pa.float64(), float: pa.float64(), type(None): pa.null()}

# Some rows of a column: an array, or the values themselves if they are not all of one type.
Part: TypeAlias = pa.Array | list[Any]


def _has_booleans(values: list[Any], array: pa.Array) -> bool:
    """Among numbers, pyarrow takes them for 0 and 1."""
    numbers = array.to_numpy(zero_copy_only=False)
    suspects = ((numbers == 0) | (numbers == 1)).nonzero()[0].tolist()
    return bool in map(type, map(values.__getitem__, suspects))


def _part(values: list[Any]) -> Part:
    if kind := TYPES.get(type(next((value for value in values if value is not None), None))):
        with suppress(pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
            array = pa.array(values, kind)
            if kind != TYPES[float] or not _has_booleans(values, array):
                return array
    return values


def _spelt(value: Any) -> str | bytes | None:
    if isinstance(value, float):
        return value_name("number", value)
    return value if value is None or isinstance(value, str) else orjson.dumps(value)


def _mixed_cells(values: list[Any], spelling: Spelling) -> Cells | Unjudged:
    if row := next((row for row, value in enumerate(values, 1) if isinstance(value, list | dict)), None):
        return unusable(len(values), f"has a list or an object in row {row}; give one value or null")
    return Unjudged(pa.chunked_array([list(map(_spelt, values))], TYPES[str]), "anything", spelling.of_values())


def _cells(parts: list[Part], spelling: Spelling) -> Cells | Unjudged:
    kinds = [None if isinstance(part, list) else part.type for part in parts]
    kind, *others = [each for each in kinds if each != pa.null()] or [TYPES[float]]
    if kind is None or any(each != kind for each in others):
        lists = (part if isinstance(part, list) else part.to_pylist() for part in parts)
        return _mixed_cells(list(chain.from_iterable(lists)), spelling)
    column = pa.chunked_array(
        [part if own == kind else pa.nulls(len(part), kind) for part, own in zip(parts, kinds, strict=True)]
    )
    if kind == TYPES[str]:
        return Unjudged(column, "text", spelling)
    return booleans(floats(column)) if kind == TYPES[bool] else Cells("number", floats(column))


def _reading(names: list[str], rows: int, parts: Callable[[str], list[Part]], options: ReadOptions) -> Reading:
    spelling = Spelling(options)
    table = assemble(names, rows, lambda place: _cells(parts(names[place]), spelling), spelling)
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
    return _reading(list(columns), rows, lambda name: [_part(columns[name])], options)


def _read_records(lists: Iterable[list[Any]], settings: Settings, options: ReadOptions) -> Reading:
    columns: dict[str, list[Part]] = {}
    rows = 0
    for records in lists:
        for place, record in enumerate(records, rows + 1):
            if not isinstance(record, dict):
                raise unreadable(f'row {place} is not an object; write it as {{"name": value, ...}}')
        keys: dict[str, Any] = reduce(ior, records, {})
        names = [*columns, *(name for name in keys if name not in columns)]
        check_shape(rows + len(records), len(names), settings)
        # Row by row, which is the order in which they lie in memory.
        values = list(chain.from_iterable(map(record.get, names) for record in records))
        for place, name in enumerate(names):
            if name not in columns:
                columns[name] = [pa.nulls(rows)] if rows else []
            columns[name].append(_part(values[place :: len(names)]))
        rows += len(records)
    return _reading(list(columns), rows, columns.pop, options)


def read_rows(rows: Any, settings: Settings, options: ReadOptions = AS_FOUND) -> Reading:
    if not isinstance(rows, list):
        raise unreadable('"rows" must be a list of objects')
    lists = (rows[first : first + RECORDS_AT_ONCE] for first in range(0, len(rows), RECORDS_AT_ONCE))
    return _read_records(lists, settings, options)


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
    check_json_lines(body, settings)  # before decoding, which copies the body twice
    body, charset = _recoded(body, options)
    reading = _read_records(parse_json_lines(body, RECORDS_AT_ONCE, settings), settings, options)
    return replace(reading, read_as={**reading.read_as, "format": "jsonl", "charset": charset})
