"""What the first lines of a text file show: its delimiter, its header and how many cells a row has."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from fitq_schemas.datasets import ReadOptions
from fitq_schemas.problems import Notice
from fitq_schemas.settings import Settings
from fitq_service.reading.assembly import check_shape, unreadable
from fitq_service.reading.header import SAMPLE_ROWS, find_header, skipped_titles
from fitq_service.reading.numbers import is_number
from fitq_service.reading.words import GAPS

# The likeliest comes last, since commas also stand in names and numbers.
DELIMITERS = "\t;|,"
NAMED_DELIMITERS = {"tab": "\t", "space": " ", "comma": ",", "semicolon": ";"}
LONGEST_LINE = 2**24
SAMPLE_BYTES, SAMPLE_CELLS, FEWEST_LINES = 2**16, 2000, 8
OTHER_FORMATS = "if it is gzipped CSV, or plain JSON, Parquet, Arrow or xlsx, say so in Content-Type"

LINE = re.compile(rb"[^\r\n]*+(?:\r\n?+|\n)|[^\r\n]++")
SEP_LINE = re.compile(rb'(?i)"?sep=([\t -~])"?[\t;|, ]*(?:\r\n?|\n)')

# The first lines have no more than this, and a quote that stays open for longer is given up on.
csv.field_size_limit(2 * LONGEST_LINE)


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    skipped: int  # lines above the header
    start: int  # the byte at which the rows begin
    first_line: int  # the line on which they do
    header: list[str]  # as long as a row
    sample: list[tuple[str, ...]]  # the first cells of each column
    warnings: list[Notice]


def _first_lines(body: memoryview, start: int) -> list[bytes]:
    lines: list[bytes] = []
    for line in islice(LINE.finditer(body, start), SAMPLE_ROWS):
        if line.end() - line.start() > LONGEST_LINE:
            raise unreadable(f"a line is longer than {LONGEST_LINE:,} bytes; shorten it or, {OTHER_FORMATS}")
        lines.append(line[0])
        if line.end() - start > (SAMPLE_BYTES if len(lines) >= FEWEST_LINES else LONGEST_LINE):
            break
    return lines


def _records(lines: list[str], delimiter: str) -> tuple[list[list[str]], list[int]]:
    """The trimmed cells of each record, and how many lines lie before each and before the end."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    records, before = [], [0]
    for record in reader:
        records.append(list(map(str.strip, record)))
        before.append(reader.line_num)
    return records, before


def _fit(lines: list[str], delimiter: str) -> tuple[int, float]:
    """How many rows this delimiter cuts into equally many cells, and the share of numbers among those."""
    rows = [row for row in _records(lines, delimiter)[0] if any(row)]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    width, count = widths.most_common(1)[0] if widths else (0, 0)
    cells = [cell for row in [row for row in rows if len(row) == width][-5:] for cell in row[:100]]
    return count, sum(map(is_number, cells)) / max(len(cells), 1)


def _find_delimiter(lines: list[str]) -> str:
    filled = [text for line in lines if (text := line.strip())]
    fits = {mark: _fit(lines, mark) for mark in DELIMITERS if any(mark in line for line in lines)}
    best = max(fits, key=fits.__getitem__, default=",")
    if best == "," and filled and "," not in filled[0] and all(is_number(line) or line in GAPS for line in filled[1:]):
        return ";" if any("," in line for line in filled) else ","  # one column, perhaps with decimal commas
    if 2 * fits.get(best, (0,))[0] < len(filled) > 1:
        count, numbers = _fit(filled, " ")
        if 2 * count > len(filled) and numbers >= 0.5 and all(" " in line for line in filled):
            raise unreadable('the cells seem to be separated by spaces; if so, set the parameter "delimiter" to space')
    return best


def _widened(header: list[str], rows: list[list[str]], is_quoted: bool) -> list[str]:
    """The header with as many cells as the rows, where all that it lacks or has beyond them is empty."""
    width = Counter(map(len, rows)).most_common(1)[0][0] if rows else len(header)
    if not any(any(row[len(header) :]) for row in rows if len(row) == width) and not any(header[width:]):
        return (header + [""] * width)[:width]
    # R's write.table quotes its row names, and gives them no cell in the header.
    if width == len(header) + 1 and is_quoted and len({row[0] for row in rows}) == len(rows):
        return ["", *header]
    return header


def find_dialect(body: memoryview, options: ReadOptions, settings: Settings) -> Dialect:
    declared = SEP_LINE.match(body)
    skipped = max(options.skip_rows or 0, bool(declared))
    start = max((line.end() for line in islice(LINE.finditer(body), skipped)), default=0)
    raw = _first_lines(body, start)
    lines = [line.decode() for line in raw]
    if any("\0" in line for line in lines) or "".join(lines[:2]).lstrip("[ \t\r\n").startswith(('{"', "{\n", "{\r")):
        raise unreadable(f'the file is not CSV; {OTHER_FORMATS}, or else name its encoding in the parameter "charset"')

    asked = options.delimiter or (declared and declared[1].decode())
    delimiter = NAMED_DELIMITERS.get(asked, asked) if asked else _find_delimiter(lines)
    records, before = _records([line.strip() for line in lines] if delimiter == " " else lines, delimiter)
    check_shape(0, min((len(record) for record in records[-2:] if record), default=0), settings)
    place = find_header(records, options.skip_rows, skipped)
    if before[place + 1] == len(lines) > before[place] + 1:
        raise unreadable('the header has an unclosed quote; close it, or write it as "" inside a quoted cell')

    rows, after = [record for record in records[place + 1 :] if any(record)], before[place + 1]
    is_quoted = all(line.startswith('"') for line in lines[before[place] : after + 1])
    header = _widened(records[place], rows, is_quoted and "" not in records[place])
    sample = [row for row in rows if len(row) == len(header)][: max(FEWEST_LINES, SAMPLE_CELLS // len(header))]
    columns = list(zip(*sample, strict=True)) or [()] * len(header)
    start += sum(map(len, raw[:after]))
    warnings = skipped_titles(records[:place])
    return Dialect(delimiter, skipped + before[place], start, skipped + after + 1, header, columns, warnings)
