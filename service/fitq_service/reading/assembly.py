"""Putting read columns together as a table, whatever the format."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa

from fitq_core.table import Facts, Table, describe
from fitq_runtime.memory import growing_by_at_most
from fitq_schemas.datasets import Column
from fitq_schemas.problems import Notice, Refusal, quoted
from fitq_schemas.settings import Settings
from fitq_service.reading.cells import Cells, Spelling, Unjudged, judged, numbers

LONGEST_NAME = 1000
# From here on a column's work is mostly in numpy and pyarrow, which let other threads run.
THREADED_ROWS = 30_000
# Short columns are read in batches of about this many cells, which share their words.
BATCH_CELLS = 2**14
CHECK_TYPE = "check it and its Content-Type"
# What the libraries may take beside the table itself, for threads and buffers.
WORKING_BYTES = 2**28


@dataclass(frozen=True)
class Reading:
    table: Table
    read_as: Mapping[str, object]
    warnings: list[Notice]


def unreadable(detail: str) -> Refusal:
    return Refusal("unreadable_table", detail)


def check_unpacked(size: int, settings: Settings) -> None:
    settings.enforce("max_body_bytes", size, "or more bytes once unpacked", "send fewer rows or columns")


def check_shape(rows: int, columns: int, settings: Settings) -> None:
    """Call this before reading the cells."""
    settings.enforce("max_columns", columns, "columns", "send fewer")
    settings.enforce("max_cells", rows * columns, "or more cells", "send fewer rows or columns")


@contextmanager
def unpacking(settings: Settings, growth: int = 1) -> Iterator[None]:
    """No compressed format declares all that it unpacks to, so the memory for it is capped."""
    try:
        with growing_by_at_most(growth * settings.max_body_bytes + WORKING_BYTES):
            yield
    except MemoryError:
        check_unpacked(settings.max_body_bytes + 1, settings)


@contextmanager
def opening(format: str, way_out: str, *errors: type[Exception]) -> Iterator[None]:
    """A library's `errors` mean that the file is damaged, or of another format."""
    errors += (OSError, ValueError)
    try:
        yield
    except MemoryError:
        raise
    except errors as error:
        reason = str(error).partition("\n")[0][:200]
        raise unreadable(f"the body is not a whole {format} file ({reason}); {way_out}") from None


def dropped_row_names(name: str) -> Notice:
    column = f"the column {quoted(name)}" if name else "the first column has no name, so it"
    detail = (
        f"{column} was taken for R's row names or pandas' index, and dropped; give it a name of your own to keep it"
    )
    return {"code": "row_names_dropped", "detail": detail}


def _check_names(names: list[str]) -> None:
    for place, name in enumerate(names, 1):
        if not name.strip() or len(name) > LONGEST_NAME:
            raise unreadable(f"column {place} has {'too long a' if name.strip() else 'no'} name; name or remove it")
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise unreadable(f"{count} columns are named {quoted(name)}; give each its own name")


def assemble(names: list[str], rows: int, read_column: Callable[[int], Cells | Unjudged], spelling: Spelling) -> Table:
    if not (rows and names):
        raise unreadable(f"the table has no {'columns' if rows else 'rows'}; send at least one row of data")
    _check_names(names)
    gap = spelling.gap_number
    # pyarrow's allocator still has the memory that parsing took; fresh pages would cost as much as filling them.
    block = np.frombuffer(pa.allocate_buffer(8 * len(names) * rows)).reshape(len(names), rows)

    def fill(places: range) -> list[tuple[Column, list[str] | None]]:
        filled = []
        for place, cells in zip(places, judged([read_column(place) for place in places]), strict=True):
            if gap is not None and cells.type == "number":
                cells = numbers(np.where(cells.values == gap, np.nan, cells.values))
            block[place] = cells.values
            column = describe(names[place], cells.type, block[place], cells.texts, cells.doubt, len(names))
            if cells.has_local_times:
                column = column.model_copy(update={"local_times": spelling.options.timezone or "UTC"})
            filled.append((column, cells.texts))
        return filled

    step = max(BATCH_CELLS // rows, 1)
    batches = [range(len(names))[first : first + step] for first in range(0, len(names), step)]
    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        filled = list(chain.from_iterable((map if rows < THREADED_ROWS else threads.map)(fill, batches)))
    texts = {column.name: texts for column, texts in filled if texts is not None}
    facts = Facts(rows=rows, columns=[column for column, _ in filled], timezone=spelling.options.timezone)
    return Table(facts, block, texts)
