"""CSV and its relatives. pyarrow is told every column's type, since its own guesses misread silently."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from fitq_schemas.datasets import ReadOptions
from fitq_schemas.settings import Settings
from fitq_service.reading.assembly import Reading, assemble, check_shape, unreadable
from fitq_service.reading.cells import Cells, Spelling, from_untyped, numbers
from fitq_service.reading.counting import count_line_ends, count_unquoted
from fitq_service.reading.dates import moment_in
from fitq_service.reading.dialect import LONGEST_LINE, Dialect, find_dialect
from fitq_service.reading.header import check_last_row, named_places
from fitq_service.reading.numbers import GAP_SPELLINGS, are_plain, may_group_by_points
from fitq_service.reading.quoting import has_plain_quotes, tidied_rows
from fitq_service.reading.text import as_text

BLOCK_BYTES, BLOCK_BYTES_PER_COLUMN = 2**20, 2**13


def _check_cells(body: memoryview, dialect: Dialect, settings: Settings) -> None:
    """Every cell but the last ends in a delimiter or a line's end."""
    width = len(dialect.header)
    marks = dialect.delimiter.encode() + (b"\r" if body[dialect.start - 1] == ord("\r") else b"\n")
    if len(body) > settings.max_cells:
        check_shape(
            count_unquoted(body[dialect.start :], marks, settings.max_cells + width, LONGEST_LINE) // width,
            width,
            settings,
        )


def _number_places(dialect: Dialect, spelling: Spelling) -> set[int]:
    """The columns that begin with plain numbers, which pyarrow can convert as it reads."""
    mark, date_format = spelling.plain_mark, spelling.options.date_format
    return {
        place for place, cells in enumerate(zip(*dialect.sample, strict=True))
        if mark and dialect.header[place] and are_plain(cells, mark)
        and not (date_format and moment_in(date_format, max(cells, key=len)))
    }  # fmt: skip


def _parse(rows: memoryview, dialect: Dialect, typed: set[int], decimal: str, is_tidied: bool) -> pa.Table:
    width = len(dialect.header)
    types = {str(place): pa.float64() if place in typed else pa.string() for place in range(width)}
    block = LONGEST_LINE if is_tidied else min(max(BLOCK_BYTES, BLOCK_BYTES_PER_COLUMN * width), LONGEST_LINE)
    return arrow_csv.read_csv(
        pa.BufferReader(rows or b"\n"),
        arrow_csv.ReadOptions(column_names=list(types), block_size=block),
        arrow_csv.ParseOptions(delimiter=dialect.delimiter, newlines_in_values=is_tidied),
        arrow_csv.ConvertOptions(
            check_utf8=False, column_types=types, null_values=GAP_SPELLINGS, decimal_point=decimal
        ),
    )


def _is_blank(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return column.is_null() if column.type == pa.float64() else pc.equal(pc.utf8_trim_whitespace(column), "")


def _blank_rows(table: pa.Table) -> pa.ChunkedArray | None:
    """In a table of one column, an empty cell is a gap."""
    if table.num_columns == 1 or any(c.type == pa.float64() and not c.null_count for c in table.columns):
        return None
    blank = _is_blank(table.column(0))
    for column in table.columns[1:]:
        if not pc.any(blank).as_py():
            return None
        blank = pc.and_(blank, _is_blank(column))
    return blank if pc.any(blank).as_py() else None


def _read_rows(rows: memoryview, dialect: Dialect, spelling: Spelling, is_tidied: bool) -> pa.Table:
    if typed := _number_places(dialect, spelling):
        with suppress(pa.ArrowInvalid):
            table = _parse(rows, dialect, typed, spelling.plain_mark or ".", is_tidied)
            # Only as text can a blank row be told from a row of NAs.
            if _blank_rows(table) is None:
                return table
    table = _parse(rows, dialect, set(), ".", is_tidied)
    return table if (blank := _blank_rows(table)) is None else table.filter(pc.invert(blank))


def _read_table(body: memoryview, dialect: Dialect, spelling: Spelling, settings: Settings) -> pa.Table:
    width = len(dialect.header)
    check_shape(0, width, settings)
    if len(body) > settings.max_cells and count_line_ends(body) * width > settings.max_cells:
        _check_cells(body, dialect, settings)
    if dialect.delimiter != " ":
        with ThreadPoolExecutor(1) as beside, suppress(pa.ArrowInvalid):
            is_plain = beside.submit(has_plain_quotes, body, dialect)
            table = _read_rows(body[dialect.start :], dialect, spelling, is_tidied=False)
            if is_plain.result():
                return table
            del table
    _check_cells(body, dialect, settings)
    try:
        return _read_rows(memoryview(tidied_rows(body, dialect, settings)), dialect, spelling, is_tidied=True)
    except pa.ArrowInvalid:
        raise unreadable(f"a row is longer than {LONGEST_LINE:,} bytes; shorten its text") from None


def _cells(column: pa.ChunkedArray, spelling: Spelling) -> Cells:
    return numbers(column.to_numpy()) if column.type == pa.float64() else from_untyped(column, spelling)


def read_delimited(file: bytes, settings: Settings, options: ReadOptions) -> Reading:
    text, charset = as_text(file, options.charset)
    # pyarrow's allocator makes this copy in a fraction of the time of text.encode().
    body = memoryview(pa.array([text], pa.large_string()).buffers()[-1]).cast("B")
    del text
    dialect = find_dialect(body, options, settings)
    sample = list(zip(*dialect.sample, strict=True))
    trusts_points = dialect.delimiter == "," or (dialect.delimiter != ";" and not may_group_by_points(sample))
    spelling = Spelling.of(options, sample, trusts_points)
    strings = _read_table(body, dialect, spelling, settings)
    check_shape(strings.num_rows, strings.num_columns, settings)

    places, warnings = named_places(
        dialect.header, lambda place: not pc.any(pc.invert(_is_blank(strings[place]))).as_py()
    )
    names = [dialect.header[place] for place in places]
    table = assemble(names, strings.num_rows, lambda place: _cells(strings[places[place]], spelling))
    check_last_row(table)
    read_as = {"format": "csv", "charset": charset, "delimiter": dialect.delimiter, "skip_rows": dialect.skipped}
    return Reading(table, read_as | spelling.read_as({"decimal": "."}), dialect.warnings + warnings)
