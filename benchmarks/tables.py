"""Reading a table, beside the time that the library underneath takes for the same bytes."""

import io
from contextlib import nullcontext

import numpy as np
import orjson
import pyarrow as pa
import xlsxwriter
from pyarrow import csv
from python_calamine import CalamineWorkbook

from benchmarks.fits import service
from benchmarks.timing import duration, median_seconds, print_header, print_row
from fitq_schemas.datasets import ReadOptions
from fitq_schemas.settings import Settings
from fitq_service.reading.formats import ARROW, CSV, JSON, JSON_LINES, XLSX, file_in

CSV_BYTES = 10**8
MOST_TIMES = 1.5
# The first runs of either reader also pay for fresh memory.
SECONDS, RUNS = 1, 7
rng = np.random.default_rng(0)


def _numbers(rows, count, digits=17):
    return {f"x{j}": rng.standard_normal(rows).round(digits) for j in range(count)}


def _mixed(rows):
    return _numbers(rows, 8, 4) | {
        "count": rng.poisson(40, rows),
        "site": rng.choice(["north", "south", "east", "west"], rows),
        "day": np.datetime64("2020-01-01") + rng.integers(0, 2000, rows),
    }


def _csv(columns, quoting="none"):
    """Of about CSV_BYTES."""

    def written(rows):
        file = io.BytesIO()
        csv.write_csv(pa.table(columns(rows)), file, csv.WriteOptions(quoting_style=quoting))
        return file.getvalue()

    return written(1000 * CSV_BYTES // len(written(1000)))


def _workbook(columns):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        for place, (name, values) in enumerate(columns.items()):
            sheet.write_column(0, place, [name, *values.tolist()])
    return file.getvalue()


def _arrow(columns):
    table, file = pa.table(columns), io.BytesIO()
    with pa.ipc.new_file(file, table.schema) as writer:
        writer.write_table(table)
    return file.getvalue()


def _json(columns):
    return orjson.dumps({"columns": columns}, option=orjson.OPT_SERIALIZE_NUMPY)


def _json_lines(columns):
    return b"\n".join(map(orjson.dumps, pa.table(columns).to_pylist()))


def _pyarrow(body, delimiter=",", decimal="."):
    options = {
        "parse_options": csv.ParseOptions(delimiter=delimiter),
        "convert_options": csv.ConvertOptions(decimal_point=decimal),
    }
    return csv.read_csv(pa.BufferReader(body), **options)


def _orjson_lines(body):
    return [*map(orjson.loads, body.splitlines())]


def _calamine(body):
    return CalamineWorkbook.from_filelike(io.BytesIO(body)).get_sheet_by_index(0, load_merged_cells=False).to_python()


# For each file: its type, its bytes, the library's own reading, and how many times as long fitq may take.
FILES = {
    "CSV, 100 numbers a row": (CSV, lambda: _csv(lambda rows: _numbers(rows, 100)), _pyarrow, MOST_TIMES),
    "CSV, short numbers, text and dates": (CSV, lambda: _csv(_mixed), _pyarrow, MOST_TIMES),
    "CSV, the same with quotes": (CSV, lambda: _csv(_mixed, "needed"), _pyarrow, MOST_TIMES),
    "CSV, the same with decimal commas": (
        CSV, lambda: _csv(_mixed).translate(bytes.maketrans(b",.", b";,")), lambda body: _pyarrow(body, ";", ","), None,
    ),
    "JSON, 10,000 x 100": (JSON, lambda: _json(_numbers(10_000, 100)), orjson.loads, None),
    "JSON Lines, 10,000 x 100": (JSON_LINES, lambda: _json_lines(_numbers(10_000, 100)), _orjson_lines, None),
    "xlsx, 10,000 x 20": (XLSX, lambda: _workbook(_numbers(10_000, 20)), _calamine, None),
    "Arrow, 10,000 x 100": (ARROW, lambda: _arrow(_numbers(10_000, 100)), None, None),
}  # fmt: skip


def _measure(name, caller):
    content_type, make, library, most = FILES[name]
    body, settings, uploaded = make(), Settings(), []

    def upload():
        uploaded.append(caller.call("POST", "/v1/datasets", body, {"Content-Type": content_type})["id"])

    ours = median_seconds(lambda: file_in(body, content_type).read(settings, ReadOptions()), SECONDS, RUNS)
    beside = ["", ""]
    if library:
        theirs = median_seconds(lambda: library(body), SECONDS, RUNS)
        verdict = f" ({'limit' if ours <= most * theirs else 'MISSED'} {most}x)" if most else ""
        beside = [duration(theirs), f"{ours / theirs:.2f}x{verdict}"]
    over_http = duration(median_seconds(upload, SECONDS / 2)) if caller else ""
    for id in uploaded:
        caller.call("DELETE", f"/v1/datasets/{id}")
    print_row(name, f"{len(body) / 1e6:.0f} MB", duration(ours), *beside, over_http)


def main(arguments):
    """Arguments choose files by a part of their name. `local` leaves out the service."""
    parts = [argument for argument in arguments if argument != "local"] or [""]
    with nullcontext((None, None)) if "local" in arguments else service(1) as (_, caller):
        print_header("File", "Size", "fitq's reading", "The library's", "Ratio", "Upload, stored durably")
        for name in FILES:
            if any(part in name for part in parts):
                _measure(name, caller)
