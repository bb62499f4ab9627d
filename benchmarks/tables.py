"""Reading a table, beside the time that the library underneath takes for the same bytes."""

import gzip
import io
from contextlib import nullcontext

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter
from pyarrow import csv, parquet
from python_calamine import CalamineWorkbook

from benchmarks.fits import service
from benchmarks.timing import duration, is_picked, median_seconds, print_header, print_row
from fitq_schemas.datasets import ReadOptions
from fitq_schemas.settings import Settings
from fitq_service.reading.formats import ARROW, CSV, GZIP, JSON, JSON_LINES, PARQUET, XLSX, file_in

# For a clean CSV of 100 MB.
MOST_TIMES = 1.5
SECONDS = 0.25
rng = np.random.default_rng(0)


def _numbers(rows, count=100, digits=17):
    return {f"x{j}": rng.standard_normal(rows).round(digits) for j in range(count)}


def _mixed(rows, sites=("north", "south", "east", "west")):
    return _numbers(rows, 8, 4) | {
        "count": rng.poisson(40, rows),
        "site": rng.choice(sites, rows),
        "day": np.datetime64("2020-01-01") + rng.integers(0, 2000, rows),
    }


def _times(rows, written):
    moments = np.datetime64("2020-01-01T00:00:00") + rng.integers(0, 10**8, rows)
    return _numbers(rows, 2, 4) | {"at": pc.strftime(pa.array(moments), written)}


def _identifiers(rows):
    return _numbers(rows, 2, 4) | {"id": [f"ID-{number:x}" for number in rng.integers(0, 2**40, rows)]}


def _gaps(rows):
    return {name: pa.array(values, mask=rng.random(rows) < 0.8) for name, values in _numbers(rows, 50, 4).items()}


def _genotypes(rows, count):
    return {f"x{j}": column for j, column in enumerate(rng.choice(["AA", "AG", "GG"], (count, rows)))}


def _written(write, columns, **options):
    file = io.BytesIO()
    write(pa.table(columns), file, **options)
    return file.getvalue()


# Each of these gives a file's type, its bytes, and the library's own reading of them.
def _csv(columns, quoting="none", marks=",.", last_line=b"", spans_lines=False):
    body = _written(csv.write_csv, columns, write_options=csv.WriteOptions(quoting_style=quoting)) + last_line
    options = {
        "read_options": csv.ReadOptions(use_threads=False, block_size=2**24 if len(columns) > 1000 else 2**20),
        "parse_options": csv.ParseOptions(delimiter=marks[0], newlines_in_values=spans_lines),
        "convert_options": csv.ConvertOptions(decimal_point=marks[1]),
    }
    body = body.translate(bytes.maketrans(b",.", marks.encode()))
    return CSV, body, lambda: csv.read_csv(pa.BufferReader(body), **options)


def _gzip(columns):
    body, options = gzip.compress(_csv(columns)[1], 1), csv.ReadOptions(use_threads=False)
    return GZIP, body, lambda: csv.read_csv(pa.input_stream(pa.py_buffer(body), compression="gzip"), options)


def _parquet(columns):
    body = _written(parquet.write_table, columns)
    return PARQUET, body, lambda: parquet.ParquetFile(pa.BufferReader(body)).read(use_threads=False)


def _arrow(columns):
    table, file = pa.table(columns), io.BytesIO()
    with pa.ipc.new_file(file, table.schema) as writer:
        writer.write_table(table)
    return ARROW, file.getvalue(), None


def _json(columns):
    body = orjson.dumps({"columns": pa.table(columns).to_pydict()})
    return JSON, body, lambda: orjson.loads(body)


def _records(columns):
    body = orjson.dumps(pa.table(columns).to_pylist())
    return JSON, body, lambda: orjson.loads(body)


def _json_lines(columns):
    body = b"\n".join(map(orjson.dumps, pa.table(columns).to_pylist()))
    return JSON_LINES, body, lambda: [*map(orjson.loads, body.splitlines())]


def _workbook(columns):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True, "default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet()
        for place, (name, values) in enumerate(columns.items()):
            sheet.write_column(0, place, [name, *values.tolist()])

    def read():
        book = CalamineWorkbook.from_filelike(io.BytesIO(file.getvalue()))
        return book.get_sheet_by_index(0, load_merged_cells=False).to_python()

    return XLSX, file.getvalue(), read


# A mixed table has nine columns of short numbers, one of text and one of dates.
CLEAN_FILES = {
    "CSV, 51,000 x 100 numbers": lambda: _csv(_numbers(51_000)),
    "CSV, 1,270,000 mixed rows": lambda: _csv(_mixed(1_270_000)),
    "CSV, 1,240,000 mixed rows with quotes": lambda: _csv(_mixed(1_240_000), "needed"),
}
FILES = CLEAN_FILES | {
    "CSV, 100 mixed rows": lambda: _csv(_mixed(100)),
    "CSV, 127,000 mixed rows": lambda: _csv(_mixed(127_000)),
    "CSV, the same with decimal commas": lambda: _csv(_mixed(127_000), marks=";,"),
    "CSV, the same with cells of two lines": lambda: _csv(_mixed(127_000, ["a\nb", "c"]), "needed", spans_lines=True),
    "CSV, the same with a blank last row": lambda: _csv(_mixed(127_000), last_line=b",,,,,,,,,,\n"),
    "CSV, 300,000 ISO times": lambda: _csv(_times(300_000, "%Y-%m-%d %H:%M:%S")),
    "CSV, 300,000 American times, which pyarrow leaves as text": lambda: _csv(_times(300_000, "%m/%d/%Y %H:%M:%S")),
    "CSV, 300,000 identifiers": lambda: _csv(_identifiers(300_000)),
    "CSV, 30,000 x 50, 80% gaps": lambda: _csv(_gaps(30_000)),
    "CSV, 5,000,000 x 2 counts": lambda: _csv({name: rng.poisson(40, 5_000_000) for name in "ab"}),
    "CSV, 50 x 20,000 numbers": lambda: _csv(_numbers(50, 20_000, 4)),
    "CSV, 50 x 20,000 of text": lambda: _csv(_genotypes(50, 20_000)),
    "gzip, 127,000 mixed rows": lambda: _gzip(_mixed(127_000)),
    "JSON columns, 100 mixed rows": lambda: _json(_mixed(100)),
    "JSON columns, 10,000 x 100": lambda: _json(_numbers(10_000)),
    "JSON columns, 30,000 x 50, 80% gaps": lambda: _json(_gaps(30_000)),
    "JSON columns, 50 x 2,000 of text": lambda: _json(_genotypes(50, 2_000)),
    "JSON records, 10,000 x 100": lambda: _records(_numbers(10_000)),
    "JSON Lines, 10,000 x 100": lambda: _json_lines(_numbers(10_000)),
    "xlsx, 100 mixed rows": lambda: _workbook(_mixed(100)),
    "xlsx, 10,000 x 20": lambda: _workbook(_numbers(10_000, 20)),
    "Parquet, 100 mixed rows": lambda: _parquet(_mixed(100)),
    "Parquet, 1,000,000 mixed rows": lambda: _parquet(_mixed(1_000_000)),
    "Arrow, 10,000 x 100": lambda: _arrow(_numbers(10_000)),
}


def _measure(name, caller):
    (content_type, body, library), settings, uploaded = FILES[name](), Settings(), []

    def upload():
        uploaded.append(caller.call("POST", "/v1/datasets", body, {"Content-Type": content_type})["id"])

    # The first runs of either reader also pay for fresh memory.
    runs = 5 if name in CLEAN_FILES else 3
    ours = median_seconds(lambda: file_in(body, content_type).read(settings, ReadOptions()), SECONDS, runs)
    beside = ["", ""]
    if library:
        theirs = median_seconds(library, SECONDS, runs)
        verdict = f" ({'limit' if ours <= MOST_TIMES * theirs else 'MISSED'} {MOST_TIMES}x)" * (name in CLEAN_FILES)
        beside = [duration(theirs), f"{ours / theirs:.2f}x{verdict}"]
    over_http = duration(median_seconds(upload, SECONDS, 1 if len(body) > 2e7 else 3)) if caller else ""
    for id in uploaded:
        caller.call("DELETE", f"/v1/datasets/{id}")
    size = f"{len(body) / 1e6:.3g} MB" if len(body) >= 1e6 else f"{len(body) / 1e3:.0f} KB"
    print_row(name, size, duration(ours), *beside, over_http)


def main(arguments):
    """Arguments choose files by a part of their name. `local` leaves out the service."""
    parts = [argument for argument in arguments if argument != "local"]
    with nullcontext((None, None)) if "local" in arguments else service(1) as (_, caller):
        print_header("File", "Size", "fitq's reading", "The library's", "Ratio", "Upload, stored durably")
        for name in FILES:
            if is_picked(parts, name):
                _measure(name, caller)
