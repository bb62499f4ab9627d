"""One table, written in the many ways that people and programs save it."""

import csv
import io
import json
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import xlsxwriter

from fitq_service.reading.formats import JSON_LINES, XLSX

GAPS = ["", "NA", "N/A", "NaN", "null", "#N/A", "."]
DATE_FORMATS = ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%b-%y", "%B %d, %Y", "%a %d %b %Y"]
TIME_FORMATS = [" %H:%M", " %H:%M:%S", " %I:%M:%S %p", " %H:%M:%S.%f"]
TITLES = [["Trial 7"], ["Exported by the lab, 2nd run; draft"], ["Operator:", "Jörg"], ["# run", "12"], []]


def random_table(rng, rows=16):
    start = datetime(2024, 1, 13, tzinfo=UTC)
    columns = {
        "température, °C": [1170.25, *rng.uniform(-3000, 3e6, rows - 1).round(2).tolist()],
        "count": rng.integers(0, 5000, rows).tolist(),
        "site": rng.permutation(["None", "Zürich", 'a "b", c; d|e', "São Tomé"] * (rows // 4)).tolist(),
        "at": [start + timedelta(minutes=int(m)) for m in [720, *rng.integers(0, 50_000, rows - 1)]],
        "yield": rng.normal(20, 5, rows).round(3).tolist(),
    }
    for name in ("count", "at"):
        columns[name][rng.integers(1, rows)] = None
    return columns


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def _laid_out(rng, header, rows):
    """With titles, blank rows, row names and empty columns, or without."""
    lines = [header, *rows]
    if rng.random() < 0.3:
        lines = [[f"{place or ''}", *line] for place, line in enumerate(lines)]
    before, after = [""] * pick(rng, [0, 0, 0, 1]), [""] * pick(rng, [0, 0, 2])
    lines = [[*before, *line, *after] for line in lines]
    width = len(lines[0]) * pick(rng, [0, 1])
    for _ in range(pick(rng, [0, 0, 3])):
        lines.insert(rng.integers(1, len(lines) + 1), [""] * width)
    titles = [pick(rng, TITLES) for _ in range(pick(rng, [0, 1, 3]))]
    return [title + [""] * (width - len(title)) for title in titles] + lines


def as_text(rng, columns):
    """The body, its content type, and the parameters that it needs."""
    delimiter, (decimal, thousands) = pick(rng, ",;\t|"), pick(rng, [".", ".,", ",", ",.", ",\u00a0", ".'"]).ljust(2)
    zone = pick(rng, [UTC, ZoneInfo("America/New_York"), timezone(timedelta(hours=5.5))])
    date_format = pick(rng, DATE_FORMATS) + pick(rng, TIME_FORMATS) + "%z" * (zone.tzname(None) == "UTC+05:30")
    padding = pick(rng, ["", "", " "])

    def spelt(cell):
        if isinstance(cell, int | float):
            return f"{cell:,}".translate({ord(","): thousands.strip(" "), ord("."): decimal})
        return (
            pick(rng, GAPS)
            if cell is None
            else cell
            if isinstance(cell, str)
            else f"{cell.astimezone(zone):{date_format}}"
        )

    rows = [[padding + spelt(cell) + padding for cell in row] for row in zip(*columns.values(), strict=True)]
    text = io.StringIO()
    text.write(pick(rng, ["", "", "", f"sep={delimiter}\n"]))
    dialect = {
        "lineterminator": pick(rng, ["\n", "\r\n", "\r"]),
        "quoting": pick(rng, [csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    }
    csv.writer(text, delimiter=delimiter, **dialect).writerows(_laid_out(rng, list(columns), rows))
    body = text.getvalue().encode(pick(rng, ["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return body, "text/csv", {"timezone": zone.key} if isinstance(zone, ZoneInfo) else {}


def workbook(**sheets):
    file = io.BytesIO()
    options = {"in_memory": True, "default_date_format": "yyyy-mm-dd hh:mm", "remove_timezone": True}
    with xlsxwriter.Workbook(file, options) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for place, row in rows.items() if isinstance(rows, dict) else enumerate(rows):
                sheet.write_row(place, 0, row)
    return file.getvalue()


def as_workbook(rng, columns):
    rows = [[pick(rng, GAPS) if cell is None else cell for cell in row] for row in zip(*columns.values(), strict=True)]
    return workbook(Data=_laid_out(rng, list(columns), rows)), XLSX, {}


def as_json_lines(rng, columns):
    records = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    text = pick(rng, ["\n", "\r\n", "\n\n"]).join(json.dumps(r, default=str, ensure_ascii=False) for r in records)
    return text.encode(pick(rng, ["utf-8", "utf-8-sig", "utf-16"])), JSON_LINES, {}


def any_spelling(rng, columns):
    return pick(rng, [as_text] * 8 + [as_workbook, as_json_lines])(rng, columns)
