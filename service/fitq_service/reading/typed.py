"""Parquet and Arrow IPC, whose columns say what they are."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
from pyarrow import parquet, types

from fitq_schemas.settings import Settings
from fitq_service.reading import cells
from fitq_service.reading.assembly import Reading, assemble, check_shape, dropped_row_names, unreadable

PANDAS_INDEX = re.compile(r"__index_level_\d+__")
UNPACKED = ("bytes once unpacked", "send fewer rows or columns")


def _cells(column: pa.ChunkedArray) -> cells.Cells:
    kind = column.type
    if types.is_dictionary(kind) and _is_text(kind.value_type):
        return cells.levels(column.cast(pa.dictionary(kind.index_type, pa.large_string())).cast(pa.large_string()))
    if types.is_dictionary(kind):
        return _cells(column.cast(kind.value_type))
    if types.is_integer(kind) or types.is_floating(kind) or types.is_null(kind):
        return cells.numbers(column.cast(pa.float64(), safe=False).to_numpy())
    if types.is_decimal(kind) or types.is_boolean(kind):
        return cells.from_untyped(column.cast(pa.string()))
    if types.is_date(kind) or types.is_timestamp(kind):
        return cells.dates(column)
    if _is_text(kind):
        return cells.from_text(column.cast(pa.large_string()))
    return cells.unusable(len(column), f"has the type {str(kind)[:80]}; convert it to numbers, dates or text")


def _is_text(kind: pa.DataType) -> bool:
    return bool(types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind))


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError) as error:
        reason = str(error).partition("\n")[0][:200]
        raise unreadable(f"the body is not a whole {name} file ({reason}); check it and its Content-Type") from None


def _from_arrow(table: pa.Table, name: str) -> Reading:
    table.validate(full=True)
    names = table.column_names
    kept = [place for place, name in enumerate(names) if not PANDAS_INDEX.fullmatch(name)]
    warnings = [dropped_row_names(name) for name in names if PANDAS_INDEX.fullmatch(name)]
    columns = (_cells(table.column(place)) for place in kept)
    return Reading(assemble([names[place] for place in kept], table.num_rows, columns), {"format": name}, warnings)


def read_parquet(body: bytes, settings: Settings) -> Reading:
    with _reading("Parquet"):
        file = parquet.ParquetFile(pa.BufferReader(body))
        groups = [file.metadata.row_group(place) for place in range(file.num_row_groups)]
        check_shape(sum(group.num_rows for group in groups), file.metadata.num_columns, settings)
        settings.enforce("max_body_bytes", sum(group.total_byte_size for group in groups), *UNPACKED)
        return _from_arrow(file.read(), "parquet")


def read_arrow(body: bytes, settings: Settings) -> Reading:
    with _reading("Arrow"):
        if body.startswith(b"ARROW1"):
            reader = pa.ipc.open_file(body)
            source = map(reader.get_batch, range(reader.num_record_batches))
        else:
            reader = source = pa.ipc.open_stream(body)
        batches, rows, size = [], 0, 0
        for batch in source:
            batch.validate()
            batches.append(batch)
            rows, size = rows + batch.num_rows, size + batch.nbytes
            check_shape(rows, batch.num_columns, settings)
            settings.enforce("max_body_bytes", size, *UNPACKED)
        return _from_arrow(pa.Table.from_batches(batches, reader.schema), "arrow")
