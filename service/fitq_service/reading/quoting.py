"""Making sure of the rows of a text file. pyarrow would swallow rows after a stray quote, and names no row at fault."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fitq_schemas.settings import Settings
from fitq_service.reading.assembly import check_shape, unreadable
from fitq_service.reading.counting import QUOTE, STRETCH_BYTES, are_any_of, count, inside_quotes, packed
from fitq_service.reading.dialect import LONGEST_LINE, Dialect

LINE_ENDS = b"\r\n"
LINE_END = re.compile(rb"[\r\n]|\Z")
SPACE_AFTER_QUOTES = rb'(?:^|(?<=[%b\r\n])) *+("(?:[^"]++|"")*+") *+'


class Quoting(NamedTuple):
    is_plain: bool  # pyarrow takes every quote as `tidied_rows` would
    spans_lines: bool


def _stretches(body: memoryview, start: int) -> Iterator[NDArray[np.uint8]]:
    """Whole lines, with the line end before them and the one after."""
    every, end = np.frombuffer(body, np.uint8), start - 1
    while (first := end) < every.size - 1:
        least = min(first + STRETCH_BYTES, every.size)
        end = next(LINE_END.finditer(body, least, least + LONGEST_LINE)).start()
        yield every[first : end + 1] if end < every.size else np.append(every[first:], np.uint8(LINE_ENDS[0]))


def scan_rows(body: memoryview, dialect: Dialect, settings: Settings) -> Quoting:
    """Look at every quote, and refuse a large body of too many rows, in a twentieth of the time that parsing takes."""
    width, delimiter = len(dialect.header), ord(dialect.delimiter)
    is_plain, spans_lines, is_inside, rows = True, False, False, 0
    for stretch in _stretches(body, dialect.start):
        is_quote = stretch == QUOTE
        has_quotes = is_inside or is_quote.any()
        if not has_quotes and len(body) <= settings.max_cells:
            continue
        is_end = are_any_of(stretch, LINE_ENDS)
        ends_row = is_end[1:] > is_end[:-1]
        found = int(np.count_nonzero(ends_row))
        if has_quotes:
            is_border = is_end | is_quote | (stretch == delimiter)
            quotes, after_border = packed(is_quote[1:]), packed(is_border[:-1])
            # Where none begins a cell, as in 5" pipe, quotes are letters like any other.
            if is_inside or (quotes & after_border).any() or (is_quote[1:] & (stretch[:-1] == ord(" "))).any():
                inside, is_inside = inside_quotes(quotes, is_inside)
                before_border = packed(np.append(is_border[2:], True))
                if (quotes & ~((inside & after_border) | (~inside & before_border))).any():
                    # Some line ends may lie inside cells, so the delimiters have their say too.
                    is_plain = is_inside = False
                    if width > 1:
                        found = min(found, count(packed(stretch == delimiter)) // (width - 1))
                elif hidden := count(packed(ends_row) & inside):
                    spans_lines, found = True, found - hidden
        rows += found
        if len(body) > settings.max_cells:
            check_shape(rows, width, settings)
    return Quoting(is_plain and not is_inside, spans_lines)


def may_hide_rows(table: pa.Table, delimiter: str) -> bool:
    """Whether a cell has the lines and the delimiters that `_swallows_rows` looks for."""
    texts = [chunk for column in table.columns if column.type == pa.string() for chunk in column.chunks]
    cells = pa.chunked_array(texts, pa.string())
    cells = cells.filter(pc.greater_equal(pc.count_substring(cells, delimiter), table.num_columns - 1))
    return bool(pc.any(pc.match_substring_regex(cells, r"[\r\n]")).as_py())


def _swallows_rows(record: list[str], delimiter: str) -> bool:
    """Two stray quotes in a column make one valid cell, which holds what are really whole rows."""
    per_row, lines = len(record) - 1, delimiter.join(record).splitlines()
    has_room = per_row > 0 and any(cell.count(delimiter) >= per_row for cell in record)
    return has_room and all(line.count(delimiter) == per_row for line in lines if line)


def _checked_rows(lines: Iterable[str], dialect: Dialect, settings: Settings) -> Iterator[list[str]]:
    delimiter, width = dialect.delimiter, len(dialect.header)
    named = max((place for place, name in enumerate(dialect.header, 1) if name), default=0)
    reader = csv.reader(
        map(str.strip, lines) if delimiter == " " else lines, delimiter=delimiter, skipinitialspace=True, strict=True
    )
    row, line = 1, 0

    def here() -> str:
        return f"row {row} (line {dialect.first_line + line})"

    try:
        for record in reader:
            if len(record) == width or "".join(record).strip():
                if len(record) != width and (not named <= len(record) <= width or any(record[named:])):
                    raise unreadable(
                        f"{here()} has {len(record)} cells, but the header has {width}; give every row the same "
                        'cells and remove any notes below the table, or check "delimiter" and "skip_rows"'
                    )
                if reader.line_num > line + 1 and _swallows_rows(record, delimiter):
                    raise csv.Error
                if row * width > settings.max_cells and any(record):
                    check_shape(row, width, settings)
                yield record + [""] * (width - len(record))
                row += any(record)
            line = reader.line_num
    except csv.Error:
        detail = f'{here()} has an unclosed or stray quote; close it, or write it as "" inside a quoted cell'
        raise unreadable(detail) from None


def tidied_rows(body: memoryview, dialect: Dialect, settings: Settings) -> memoryview:
    """The rows written again in a form that pyarrow cannot misread, unless one is at fault."""
    rows: bytes | memoryview = body[dialect.start :]
    if dialect.delimiter != " " and re.search(b'" ', rows):
        rows = re.sub(SPACE_AFTER_QUOTES % re.escape(dialect.delimiter.encode()), rb"\1", bytes(rows))
    lines, tidy = io.TextIOWrapper(pa.BufferReader(rows), "utf-8", newline=""), io.BytesIO()
    text = io.TextIOWrapper(tidy, "utf-8", newline="")
    csv.writer(text, delimiter=dialect.delimiter).writerows(_checked_rows(lines, dialect, settings))
    return text.detach().getbuffer()
