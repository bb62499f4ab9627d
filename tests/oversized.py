"""Requests that are past one limit each, for any settings. Every one is a path, a content type and a body."""

import gzip
import io
import json
import zipfile

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from fitq_service.reading.formats import GZIP, JSON_LINES, XLSX
from tests.samples import ARROW, small_fit
from tests.spellings import workbook

JSON, PARQUET = "application/json", "application/vnd.apache.parquet"


def _job(request):
    return "/v1/jobs", JSON, json.dumps(request).encode()


def _parquet(table):
    file = io.BytesIO()
    parquet.write_table(table, file, compression="zstd")
    return "/v1/datasets", PARQUET, file.getvalue()


def _arrow(table):
    file = io.BytesIO()
    with pa.ipc.new_stream(file, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_table(table)
    return "/v1/datasets", ARROW, file.getvalue()


def _padded_workbook(size):
    file = io.BytesIO(workbook(Data=[["x"], [1]]))
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/padding.xml", b" " * size)
    return "/v1/datasets", XLSX, file.getvalue()


def _far_corners(cells):
    width = cells // 2**19 + 2
    return "/v1/datasets", XLSX, workbook(Data={0: ["x"], 2**20 - 1: [None] * width + [1]})


def _zeros(count):
    return pa.table({"x": np.zeros(count, np.int8)})


def _repeated_text(size):
    """Rows that all view the same megabyte."""
    rows, (_, view, text) = size // 2**20 + 1, pa.array(["x" * 2**20], pa.string_view()).buffers()
    views = pa.py_buffer(view.to_pybytes()[:16] * rows)
    return pa.table({"x": pa.Array.from_buffers(pa.string_view(), rows, [None, views, text])})


def _columns(rows, count):
    return {"columns": {"y": list(range(rows))} | {f"x{j}": list(range(rows)) for j in range(count)}}


def _design_past(settings):
    width = int((2 * settings.max_columns) ** 0.5) - 1
    rows = settings.max_design_cells // (width * (width + 1) // 2) + 1
    return small_fit({"terms": "interactions"}, data=_columns(rows, width))


# For each case, the setting that its refusal must name.
CASES = {
    "CSV cells": ("max_cells", lambda s: ("/v1/datasets", "text/csv", b"a,b\n" + b"1,2\n" * (s.max_cells // 2 + 1))),
    "JSON cells": ("max_cells", lambda s: ("/v1/datasets", JSON, b'{"columns":{"x":[' + b"1," * s.max_cells + b"1]}}")),
    "JSON objects": ("max_cells", lambda s: ("/v1/jobs", JSON, b"[" + b"{}," * (s.max_cells + 100_000) + b"{}]")),
    "JSON lines": ("max_cells", lambda s: ("/v1/datasets", JSON_LINES, b'{"x":1}\n' * (s.max_cells + 1))),
    "untidy CSV": ("max_cells", lambda s: ("/v1/datasets", "text/csv", b'a;b\n5";2\n' + b"1;2\r" * s.max_cells)),
    "gzip bytes": (
        "max_body_bytes",
        lambda s: ("/v1/datasets", GZIP, gzip.compress(b"1,2\n" * 2**18) * (s.max_body_bytes // 2**20 + 1)),
    ),
    "xlsx bytes": ("max_body_bytes", lambda s: _padded_workbook(s.max_body_bytes)),
    "xlsx corners": ("max_cells", lambda s: _far_corners(s.max_cells)),
    "Parquet cells": ("max_cells", lambda s: _parquet(_zeros(s.max_cells + 1))),
    "Arrow cells": ("max_cells", lambda s: _arrow(_zeros(s.max_cells + 1))),
    "Arrow views": ("max_body_bytes", lambda s: _arrow(_repeated_text(8 * s.max_body_bytes))),
    "Parquet text": (
        "max_body_bytes",
        lambda s: _parquet(_repeated_text(s.max_body_bytes).cast(pa.schema({"x": pa.large_string()}))),
    ),
    "CSV columns": (
        "max_columns",
        lambda s: ("/v1/datasets", "text/csv", ",".join(f"x{j}" for j in range(s.max_columns + 1)).encode()),
    ),
    "JSON columns": ("max_columns", lambda s: _job(small_fit(data=_columns(3, s.max_columns)))),
    "terms": (
        "max_columns",
        lambda s: _job(small_fit({"terms": "interactions"}, data=_columns(3, s.max_columns // 2))),
    ),
    "design": ("max_design_cells", lambda s: _job(_design_past(s))),
    "levels": ("max_levels", lambda s: _job(small_fit(data=_columns(s.max_levels + 1, 1), categorical=["x0"]))),
    "lambdas": ("max_lambdas", lambda s: _job(small_fit({"lambdas": {"count": 10**15}}))),
    "folds": ("max_folds", lambda s: _job(small_fit({"cv": {"folds": "loo"}}, data=_columns(s.max_folds + 1, 1)))),
    "spec": ("max_spec_bytes", lambda s: _job(small_fit(exclude=["z"] * (s.max_spec_bytes // 4)))),
}
