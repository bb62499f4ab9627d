"""CSV and TSV in UTF-8. pyarrow reads every cell as text, since its own guesses misread silently."""

import csv
import io
import re
import sys
from collections.abc import Iterator
from itertools import islice

import pyarrow as pa
from pyarrow import csv as arrow_csv

from fitq_schemas.problems import quoted
from fitq_schemas.settings import Settings
from fitq_service.reading.assembly import Reading, assemble, check_shape, dropped_row_names, unreadable
from fitq_service.reading.cells import GAP_SPELLINGS, NUMBER, from_untyped
from fitq_service.reading.counting import count_unquoted

BLOCK_BYTES = 2**24
SAMPLE_BYTES = 2**16
DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
OTHER_FORMATS = "if it is JSON, Parquet or Arrow, say so in Content-Type"

csv.field_size_limit(sys.maxsize)


def _records(body: bytes, delimiter: str) -> Iterator[list[str]]:
    """The header and then each row, checked more strictly than pyarrow would."""
    reader = csv.reader(io.TextIOWrapper(io.BytesIO(body), "utf-8-sig", newline=""), delimiter=delimiter, strict=True)
    row = line = width = 0

    def here() -> str:
        return f"row {row} (line {line + 1})" if row else "the header"

    try:
        for record in reader:
            if record:
                width = width or len(record)
                if len(record) != width:
                    raise unreadable(
                        f"{here()} has {len(record)} cells, but the header has {width}; give every row the same "
                        "cells, and remove any title or notes around the table"
                    )
                if reader.line_num > line + 1 and _swallows_rows(record, delimiter):
                    raise csv.Error
                yield record
                row += 1
            line = reader.line_num
    except csv.Error:
        detail = f'{here()} has an unclosed or stray quote; close it, or write it as "" inside a quoted cell'
        raise unreadable(f"{detail}; {OTHER_FORMATS}" if row == 0 else detail) from None
    except UnicodeDecodeError:
        raise unreadable(f"the file is not UTF-8 text; save it as CSV in UTF-8, or {OTHER_FORMATS}") from None


def _swallows_rows(record: list[str], delimiter: str) -> bool:
    """Two stray quotes in a column make one valid cell, which holds what are really whole rows."""
    lines = delimiter.join(record).splitlines()
    return len(record) > 1 and all(line.count(delimiter) == len(record) - 1 for line in lines)


def _check_header(header: list[str]) -> None:
    if any("\0" in name for name in header) or header[0].startswith(("{", "[{")):
        raise unreadable(f"the file is not CSV in UTF-8; save it as that, or {OTHER_FORMATS}")
    if all(re.match(NUMBER, name) or name in GAP_SPELLINGS for name in header) and any(header):
        raise unreadable(f"the first line has numbers such as {quoted(max(header))}, not names; add a header row")


def _check_delimiter(body: bytes, delimiter: str) -> None:
    """Refuse a file whose header another delimiter splits into more cells, and the next rows into as many."""

    def widths(separator: str) -> list[int]:
        start = body[:SAMPLE_BYTES].decode("utf-8-sig", "replace").splitlines()
        return [len(record) for record in islice(filter(None, csv.reader(start, delimiter=separator)), 3)]

    ours = widths(delimiter)
    for other, name in DELIMITERS.items():
        theirs = widths(other)
        if ours and theirs[0] > ours[0] and (ours[0] == 1 or len(set(theirs)) == 1):
            raise unreadable(
                f"the cells seem to be separated by {name}; save the file with commas between cells and points in "
                "numbers, and send it as text/csv (or with tabs, as text/tab-separated-values)"
            )


def read_delimited(body: bytes, settings: Settings, delimiter: str) -> Reading:
    _check_delimiter(body, delimiter)
    records = _records(body, delimiter)
    header = [name.strip() for name in next(records, [])]
    if not header:
        raise unreadable("the file is empty; send a header and at least one row")
    _check_header(header)

    mark, per_row = (delimiter.encode(), len(header) - 1) if len(header) > 1 else (b"\n", 1)
    check_shape(count_unquoted(body, mark, settings.max_cells + len(header)) // per_row - 1, len(header), settings)
    has_quotes = b'"' in body
    if has_quotes or len(header) == 1:
        check_shape(sum(1 for _ in islice(records, settings.max_cells // len(header) + 1)), len(header), settings)

    places = [str(place) for place in range(len(header))]
    try:
        strings = arrow_csv.read_csv(
            pa.BufferReader(body),
            arrow_csv.ReadOptions(column_names=places, block_size=BLOCK_BYTES),
            arrow_csv.ParseOptions(delimiter=delimiter, newlines_in_values=has_quotes),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(places, pa.string()), null_values=[""], strings_can_be_null=True
            ),
        ).slice(1)
    except pa.ArrowInvalid:
        for _ in records:  # raises at the row that is at fault
            pass
        raise unreadable(f"a row is longer than {BLOCK_BYTES:,} bytes; shorten its text") from None

    first = 1 if header[0] == "" and len(header) > 1 else 0
    columns = (from_untyped(column) for column in strings.columns[first:])
    table = assemble(header[first:], strings.num_rows, columns)
    read_as = {"format": "csv", "charset": "utf-8", "delimiter": delimiter, "decimal": "."}
    return Reading(table, read_as, [dropped_row_names("")] * first)
