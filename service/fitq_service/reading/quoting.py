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
from fitq_service.reading.counting import QUOTE, STRETCH_BYTES, count, following, inside_quotes, places_of
from fitq_service.reading.dialect import LONGEST_LINE, Dialect

LINE_ENDS = b"\r\n"
LINE_END = re.compile(rb"[\r\n]|\Z")
SPACE_AFTER_QUOTES = rb'(?:^|(?<=[%b\r\n])) *+("(?:[^"]++|"")*+") *+'


class Quoting(NamedTuple):
    is_plain: bool  # pyarrow takes every quote as `tidied_rows` would
    spans_lines: bool


def _stretches(body: memoryview, start: int) -> Iterator[NDArray[np.uint8]]:
    """Whole lines, each with its end."""
    every, end = np.frombuffer(body, np.uint8), start
    while (first := end) < every.size:
        least = min(first + STRETCH_BYTES, every.size)
        end = next(LINE_END.finditer(body, least, least + LONGEST_LINE)).start() + 1
        yield every[first:end] if end <= every.size else np.append(every[first:], np.uint8(LINE_ENDS[0]))


def scan_rows(body: memoryview, dialect: Dialect, settings: Settings) -> Quoting:
    """Look at every quote, and refuse a body of too many rows, in a tenth of the time that parsing takes."""
    width, is_plain, spans_lines, is_inside = len(dialect.header), True, False, False
    rows, unread = 0, len(body)
    for stretch in _stretches(body, dialect.start):
        may_be_too_large = rows * width + unread > settings.max_cells
        unread -= stretch.size
        quotes = places_of(QUOTE, stretch)
        has_quotes = is_inside or quotes.any()
        if not (has_quotes or may_be_too_large):
            continue
        ends = places_of(LINE_ENDS, stretch)
        begins_line = following(ends)
        begins_line[0] |= 1
        found = count(ends_row := ends & ~begins_line)
        if has_quotes:
            delimiters = places_of(dialect.delimiter.encode(), stretch)
            may_open = begins_line | following(delimiters | quotes)
            # Where none begins a cell, as in 5" pipe, quotes are letters like any other.
            if is_inside or (quotes & may_open).any() or (quotes & following(places_of(b" ", stretch))).any():
                inside, is_inside = inside_quotes(quotes, is_inside)
                may_follow, after_closing = ends | delimiters | quotes, following(quotes & ~inside)
                if (quotes & inside & ~may_open).any() or (after_closing & ~may_follow).any():
                    # Some line ends may lie inside cells, so the delimiters have their say too.
                    is_plain = is_inside = False
                    found = min(found, count(delimiters) // (width - 1)) if width > 1 else found
                elif (ends & inside).any():
                    spans_lines, found = True, count(ends_row & ~inside)
        rows += found
        if may_be_too_large:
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
