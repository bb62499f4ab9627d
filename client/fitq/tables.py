"""From a caller's table to the body of an upload. Judging its cells is left to the service."""

import io
import json
import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import date, time
from decimal import Decimal
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from fitq.records import Dataset

JSON, ARROW = "application/json", "application/vnd.apache.arrow.stream"
MEDIA_TYPES = {
    ".tsv": "text/tab-separated-values",
    ".json": JSON,
    ".jsonl": "application/x-ndjson",
    ".ndjson": "application/x-ndjson",
    ".parquet": "application/vnd.apache.parquet",
    ".gz": "application/gzip",
    **dict.fromkeys([".arrow", ".arrows", ".feather", ".ipc"], ARROW),
    **dict.fromkeys([".xlsx", ".xlsm"], "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
}
# Below this, JSON is quicker than loading pyarrow.
FEW_CELLS = 10_000


class Frame(Protocol):
    """A pandas, polars or Arrow table."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Source = str | PathLike[str] | Mapping[str, Collection[Any]] | Sequence[Mapping[str, Any]] | Frame
Table = Source | Dataset


class Encoded(NamedTuple):
    content: bytes | memoryview
    media_type: str


def _library(value: object) -> set[str]:
    return {kind.__module__.partition(".")[0] for kind in type(value).__mro__}


def _plain(value: Any) -> Any:
    """What `json` writes for a value that it does not know."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal):
        return _cell(float(value))
    if getattr(getattr(value, "dtype", None), "kind", "") == "M" and "numpy" in _library(value):
        value = value.astype("datetime64[us]")  # at nanoseconds, tolist gives integers
    for method in ("tolist", "to_list", "to_pylist"):
        if hasattr(value, method):
            return _cell(getattr(value, method)())
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Sequence) and not isinstance(value, bytes):
        return list(value)
    raise TypeError(f"a {type(value).__name__} cannot be sent to fitq; use numbers, text, dates, lists or dicts")


def _cell(value: Any) -> Any:
    """JSON has no NaN, which is a gap, and no infinity, which the service knows by its name."""
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return [_cell(inner) for inner in value] if isinstance(value, list | tuple) else value


def to_json(document: Any) -> bytes:
    return json.dumps(document, default=_plain, allow_nan=False, separators=(",", ":")).encode()


def inline(table: Table) -> dict[str, Any] | None:
    """The `data` of a request, unless the table is better uploaded."""
    if isinstance(table, Dataset):
        return {"dataset": table.id}
    if isinstance(table, Mapping) and not _has_large_arrays(table):
        return _columns(table)
    if isinstance(table, list | tuple) and all(isinstance(row, Mapping) for row in table):
        return {"rows": [{name: _cell(value) for name, value in row.items()} for row in table]}
    return None


def _columns(columns: Mapping[Any, Any]) -> dict[str, Any]:
    return {"columns": {str(name): _cell(values) for name, values in columns.items()}}


def _has_large_arrays(columns: Mapping[str, Any]) -> bool:
    arrays = columns.values()
    return all(getattr(array, "ndim", 0) == 1 for array in arrays) and sum(map(len, arrays)) > FEW_CELLS


def _arrow_stream(table: Any) -> Encoded:
    arrow = import_module("pyarrow")
    table, sink = arrow.table(table), arrow.BufferOutputStream()
    with arrow.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return Encoded(memoryview(sink.getvalue()), ARROW)


def _is_floats(array: Any) -> bool:
    return str(getattr(array, "dtype", "")) == "float64"


def _arrays(columns: Mapping[str, Any]) -> Encoded:
    # Without pyarrow, or with a column that it has no type for, JSON lets the service name the cell at fault.
    with suppress(ImportError, ValueError, TypeError, OverflowError):
        array = import_module("pyarrow").array
        # Among floats the service takes NaN for a gap, so there is no need to look for it.
        arrays = {name: array(each, from_pandas=not _is_floats(each)) for name, each in columns.items()}
        return _arrow_stream(arrays)
    return Encoded(to_json(_columns(columns)), JSON)


def encode(table: Any) -> Encoded:
    if isinstance(table, str | PathLike):
        path = Path(table).expanduser()
        return Encoded(path.read_bytes(), MEDIA_TYPES.get(path.suffix.lower(), "text/csv"))
    if data := inline(table):
        return Encoded(to_json(data), JSON)
    if isinstance(table, Mapping) or ("pandas" in _library(table) and table.ndim == 2):
        pairs = [(str(name), values) for name, values in table.items()]
        if repeated := [name for name, count in Counter(name for name, _ in pairs).items() if count > 1]:
            raise ValueError(f"two columns are named {repeated[0]!r}; rename one")
        return _arrays(dict(pairs))
    if "polars" in _library(table) and hasattr(table, "write_ipc_stream"):
        table.write_ipc_stream(file := io.BytesIO())
        return Encoded(file.getbuffer(), ARROW)
    if hasattr(table, "__arrow_c_stream__") and getattr(table, "ndim", 2) == 2:
        return _arrow_stream(table)
    raise TypeError(
        f"this {type(table).__name__} is not a table with named columns; give a path, a dict of columns, "
        "a list of dicts, or a pandas, polars or Arrow table"
    )
