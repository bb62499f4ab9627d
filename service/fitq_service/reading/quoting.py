"""Making sure of the rows of a text file. pyarrow would swallow rows after a stray quote, and names no row at fault."""

import csv
import io
import re
from collections.abc import Iterator

import numpy as np

from fitq_schemas.settings import Settings
from fitq_service.reading.assembly import check_shape, unreadable
from fitq_service.reading.dialect import Dialect

STRETCH_BYTES = 2**18
QUOTE, LINE_FEED, RETURN = b'"\n\r'
LINE_END = re.compile(rb"[\r\n]|\Z")
SPACE_AFTER_QUOTES = r'(?:^|(?<=[{0}\r\n])) *+("(?:[^"]++|"")*+") *+'


def has_plain_quotes(body: memoryview, dialect: Dialect) -> bool:
    """Whether every quote opens or closes a whole cell on one line, or is doubled inside one."""
    borders = np.zeros(256, bool)
    borders[[ord(dialect.delimiter), QUOTE, LINE_FEED, RETURN]] = True
    end = dialect.start
    while (first := end) < len(body):
        end = next(LINE_END.finditer(body, min(first + STRETCH_BYTES, len(body)))).start()
        stretch = np.frombuffer(body, np.uint8)[first - 1 : end + 1]
        if not (stretch == QUOTE).any():
            continue
        marks = np.flatnonzero((stretch == QUOTE) | (stretch == LINE_FEED) | (stretch == RETURN))
        places = np.flatnonzero(stretch[marks] == QUOTE)
        opening, closing = places[::2], places[1::2]
        if opening.size != closing.size or (closing - opening > 1).any():
            return False
        if not (borders[stretch[marks[opening] - 1]] & borders[stretch.take(marks[closing] + 1, mode="clip")]).all():
            return False
    return True


def _swallows_rows(record: list[str], delimiter: str) -> bool:
    """Two stray quotes in a column make one valid cell, which holds what are really whole rows."""
    lines = delimiter.join(record).splitlines()
    return len(record) > 1 and all(line.count(delimiter) == len(record) - 1 for line in lines if line)


def _checked_rows(text: str, dialect: Dialect, settings: Settings) -> Iterator[list[str]]:
    delimiter, width = dialect.delimiter, len(dialect.header)
    named = max((place for place, name in enumerate(dialect.header, 1) if name), default=0)
    lines = io.StringIO(text, newline="")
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


def tidied_rows(body: memoryview, dialect: Dialect, settings: Settings) -> bytes:
    """The rows written again in a form that pyarrow cannot misread, unless one is at fault."""
    text, tidy = str(body[dialect.start :], "utf-8"), io.StringIO()
    if dialect.delimiter != " " and '" ' in text:
        text = re.sub(SPACE_AFTER_QUOTES.format(re.escape(dialect.delimiter)), r"\1", text)
    csv.writer(tidy, delimiter=dialect.delimiter).writerows(_checked_rows(text, dialect, settings))
    return tidy.getvalue().encode()
