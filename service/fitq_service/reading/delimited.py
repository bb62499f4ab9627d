"""CSV and its relatives. pyarrow is told every column's type, since its own guesses misread silently."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import count

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from fitq_schemas.datasets import ReadOptions
from fitq_schemas.settings import Settings
from fitq_service.reading.assembly import (
    CHECK_TYPE,
    Reading,
    assemble,
    check_shape,
    check_unpacked,
    opening,
    unreadable,
)
from fitq_service.reading.cells import Cells, Spelling, Unjudged, dates, numbers
from fitq_service.reading.dates import moment_in
from fitq_service.reading.dialect import LONGEST_LINE, Dialect, find_dialect
from fitq_service.reading.header import check_last_row, named_places
from fitq_service.reading.moments import ISO, iso_type
from fitq_service.reading.numbers import are_plain, may_group_by_points
from fitq_service.reading.quoting import may_hide_rows, scan_rows, tidied_rows
from fitq_service.reading.text import as_text
from fitq_service.reading.words import GAP_SPELLINGS, GAPS

BLOCK_BYTES, BLOCK_BYTES_PER_COLUMN = 2**20, 2**13
TEXT, NUMBER = pa.string(), pa.float64()


def _type_of(sample: Sequence[str], spelling: Spelling) -> pa.DataType:
    """A column that begins with plain numbers or ISO dates is converted as it is read."""
    mark, options = spelling.plain_mark, spelling.options
    longest = max(sample, key=len, default="")
    if options.date_format and moment_in(options.date_format, longest):
        return TEXT
    if mark and sample and are_plain(sample, mark):
        return NUMBER
    moment = None if options.date_format or options.timezone else iso_type(longest)
    return moment if moment and all(cell in GAPS or iso_type(cell) for cell in sample[:8]) else TEXT


def _block_bytes(rows: memoryview, width: int, spans_lines: bool) -> int:
    if not spans_lines:
        return min(max(BLOCK_BYTES, BLOCK_BYTES_PER_COLUMN * width), LONGEST_LINE)
    # pyarrow drops the LF of a CRLF that two blocks share, even inside a cell.
    sizes = count(LONGEST_LINE)
    return next(
        size for size in sizes if all(bytes(rows[end - 1 : end + 1]) != b"\r\n" for end in range(size, len(rows), size))
    )


def _parse(
    rows: memoryview, dialect: Dialect, types: list[pa.DataType], spelling: Spelling, spans_lines: bool
) -> pa.Table:
    named = {str(place): kind for place, kind in enumerate(types)}
    block = _block_bytes(rows, len(types), spans_lines)
    is_threaded = len(rows) > block and pa.cpu_count() > 1
    return arrow_csv.read_csv(
        pa.BufferReader(rows or b"\n"),
        arrow_csv.ReadOptions(column_names=list(named), block_size=block, use_threads=is_threaded),
        arrow_csv.ParseOptions(delimiter=dialect.delimiter, newlines_in_values=spans_lines),
        arrow_csv.ConvertOptions(
            check_utf8=False,
            column_types=named,
            null_values=[*GAP_SPELLINGS, spelling.options.gap or ""],
            decimal_point=spelling.plain_mark or ".",
        ),
    )


def _is_blank(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.equal(pc.utf8_trim_whitespace(column), "") if column.type == TEXT else column.is_null()


def _blank_rows(table: pa.Table) -> pa.ChunkedArray | None:
    """In a table of one column, an empty cell is a gap."""
    if table.num_columns == 1 or any(c.type != TEXT and not c.null_count for c in table.columns):
        return None
    blank = _is_blank(table.column(0))
    for column in table.columns[1:]:
        if not pc.any(blank).as_py():
            return None
        blank = pc.and_(blank, _is_blank(column))
    return blank if pc.any(blank).as_py() else None


def _read_rows(rows: memoryview, dialect: Dialect, spelling: Spelling, spans_lines: bool) -> pa.Table:
    types = [
        _type_of(cells, spelling) if name else TEXT for name, cells in zip(dialect.header, dialect.sample, strict=True)
    ]
    if any(kind != TEXT for kind in types):
        with suppress(pa.ArrowInvalid):
            table = _parse(rows, dialect, types, spelling, spans_lines)
            # Only as text can a blank row be told from a row of NAs.
            if _blank_rows(table) is None:
                return table
            del table
    table = _parse(rows, dialect, [TEXT] * len(types), spelling, spans_lines)
    return table if (blank := _blank_rows(table)) is None else table.filter(pc.invert(blank))


def _read_table(body: memoryview, dialect: Dialect, spelling: Spelling, settings: Settings) -> pa.Table:
    check_shape(0, len(dialect.header), settings)
    quoting = scan_rows(body, dialect, settings)
    if quoting.is_plain and dialect.delimiter != " ":
        with suppress(pa.ArrowInvalid):
            table = _read_rows(body[dialect.start :], dialect, spelling, quoting.spans_lines)
            if not (quoting.spans_lines and may_hide_rows(table, dialect.delimiter)):
                return table
            del table
    try:
        return _read_rows(tidied_rows(body, dialect, settings), dialect, spelling, spans_lines=True)
    except pa.ArrowInvalid:
        raise unreadable(f"a row is longer than {LONGEST_LINE:,} bytes; shorten its text") from None


def _cells(column: pa.ChunkedArray, spelling: Spelling) -> Cells | Unjudged:
    if column.type == TEXT:
        return Unjudged(column, "anything", spelling)
    if column.type == NUMBER:
        return numbers(column.to_numpy())
    spelling.choices.add(("date_format", ISO))
    return dates(column, spelling.options)


def read_delimited(file: bytes, settings: Settings, options: ReadOptions) -> Reading:
    text, charset = as_text(file, options.charset)
    # pyarrow's allocator makes this copy in a fraction of the time of text.encode().
    body = memoryview(pa.array([text], pa.large_string()).buffers()[-1]).cast("B")
    del text
    dialect = find_dialect(body, options, settings)
    sample = dialect.sample
    trusts_points = dialect.delimiter == "," or (dialect.delimiter != ";" and not may_group_by_points(sample))
    spelling = Spelling.of(options, sample, trusts_points)
    strings = _read_table(body, dialect, spelling, settings)
    del body
    check_shape(strings.num_rows, strings.num_columns, settings)

    places, warnings = named_places(
        dialect.header, lambda place: not pc.any(pc.invert(_is_blank(strings[place]))).as_py()
    )
    names = [dialect.header[place] for place in places]
    table = assemble(names, strings.num_rows, lambda place: _cells(strings[places[place]], spelling), spelling)
    check_last_row(table)
    read_as = {"format": "csv", "charset": charset, "delimiter": dialect.delimiter, "skip_rows": dialect.skipped}
    return Reading(table, read_as | spelling.read_as({"decimal": "."}), dialect.warnings + warnings)


def read_gzipped(file: bytes, settings: Settings, options: ReadOptions) -> Reading:
    with opening("gzip", CHECK_TYPE):
        file = pa.input_stream(pa.py_buffer(file), compression="gzip").read(settings.max_body_bytes + 1)
    check_unpacked(len(file), settings)
    return read_delimited(file, settings, options)
