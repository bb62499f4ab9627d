"""Parquet and Arrow IPC, whose columns say what they are."""

import re
from collections.abc import Iterable

import pyarrow as pa
from pyarrow import parquet, types

from fitq_schemas.datasets import ReadOptions
from fitq_schemas.settings import Settings
from fitq_service.reading import cells
from fitq_service.reading.assembly import (
    CHECK_TYPE,
    Reading,
    assemble,
    check_shape,
    check_unpacked,
    dropped_row_names,
    opening,
    unpacking,
)
from fitq_service.reading.words import floats

PANDAS_INDEX = re.compile(r"__index_level_\d+__")


def _cells(column: pa.ChunkedArray, spelling: cells.Spelling) -> cells.Cells | cells.Unjudged:
    kind = column.type
    if types.is_integer(kind) or types.is_floating(kind) or types.is_null(kind):
        return cells.numbers(floats(column))
    if types.is_dictionary(kind) and _is_text(kind.value_type):
        return cells.Unjudged(column.cast(pa.dictionary(pa.int64(), pa.large_string())), "levels", spelling)
    if types.is_dictionary(kind) and (types.is_primitive(kind.value_type) or types.is_decimal(kind.value_type)):
        return _cells(column.cast(kind.value_type), spelling)
    if types.is_decimal(kind):
        # A direct cast does not give the nearest float.
        return cells.numbers(floats(column.cast(pa.string())))
    if types.is_boolean(kind):
        return cells.booleans(floats(column))
    if types.is_date(kind) or types.is_timestamp(kind):
        return cells.dates(column, spelling.options)
    if _is_text(kind):
        return cells.Unjudged(column, "text", spelling)
    return cells.unusable(len(column), f"has the type {str(kind)[:80]}; convert it to numbers, dates or text")


def _is_text(kind: pa.DataType) -> bool:
    return bool(types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind))


def _without_views(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Views may share their bytes, and so hide their size."""
    if pa.string_view() not in batch.schema.types:
        return batch
    fields = [
        field.with_type(pa.large_string()) if types.is_string_view(field.type) else field for field in batch.schema
    ]
    return batch.cast(pa.schema(fields))


def _gather(batches: Iterable[pa.RecordBatch], settings: Settings) -> pa.Table:
    kept, rows, size = [], 0, 0
    with unpacking(settings):
        for batch in batches:
            rows += batch.num_rows
            check_shape(rows, batch.num_columns, settings)
            batch.validate(full=True)
            kept.append(_without_views(batch))
            size += kept[-1].nbytes
            check_unpacked(size, settings)
    return pa.Table.from_batches(kept) if kept else pa.table({})


def _from_arrow(table: pa.Table, name: str, options: ReadOptions) -> Reading:
    names = table.column_names
    kept = [place for place, name in enumerate(names) if not PANDAS_INDEX.fullmatch(name)]
    warnings = [dropped_row_names(name) for name in names if PANDAS_INDEX.fullmatch(name)]
    columns, spelling = table.select(kept), cells.Spelling(options)
    assembled = assemble(columns.column_names, table.num_rows, lambda place: _cells(columns[place], spelling), spelling)
    return Reading(assembled, {"format": name} | spelling.read_as(), warnings)


def read_parquet(body: bytes, settings: Settings, options: ReadOptions) -> Reading:
    with opening("Parquet", CHECK_TYPE, pa.ArrowException):
        file = parquet.ParquetFile(pa.BufferReader(body))
        groups = [file.metadata.row_group(place) for place in range(file.num_row_groups)]
        check_shape(sum(group.num_rows for group in groups), file.metadata.num_columns, settings)
        check_unpacked(sum(group.total_byte_size for group in groups), settings)
        return _from_arrow(_gather(file.iter_batches(), settings), "parquet", options)


def read_arrow(body: bytes, settings: Settings, options: ReadOptions) -> Reading:
    with opening("Arrow", CHECK_TYPE, pa.ArrowException):
        if body.startswith(b"ARROW1"):
            reader = pa.ipc.open_file(body)
            source = map(reader.get_batch, range(reader.num_record_batches))
        else:
            source = pa.ipc.open_stream(body)
        return _from_arrow(_gather(source, settings), "arrow", options)
