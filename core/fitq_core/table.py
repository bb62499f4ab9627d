"""A table as one block of floats, its column facts, and its stored form."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import chain

import numpy as np
from pydantic import BaseModel

from fitq_core.arrays import Floats
from fitq_schemas.datasets import Column

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MOST_LISTED_NUMBERS = 20
MOST_LISTED_CHARACTERS = 10_000
LENGTH_BYTES = 8


class Facts(BaseModel):
    """What a request can be checked against without the cells."""

    rows: int
    columns: list[Column]

    @cached_property
    def by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    @cached_property
    def places(self) -> dict[str, int]:
        return {column.name: place for place, column in enumerate(self.columns)}


@dataclass(frozen=True)
class Table:
    """cells[j] is column j. A gap is NaN; a text cell is its place in the column's sorted `texts`."""

    facts: Facts
    cells: Floats
    texts: dict[str, list[str]]

    def values(self, name: str) -> Floats:
        values: Floats = self.cells[self.facts.places[name]]
        return values

    def level_name(self, name: str, value: float) -> str:
        column = self.facts.by_name[name]
        return self.texts[name][int(value)] if column.type == "text" else value_name(column.type, value)


def value_name(column_type: str, value: float) -> str:
    """A number or date as it is spelt in a level or a message."""
    if column_type == "date":
        moment = EPOCH + timedelta(days=value)
        return moment.isoformat().removesuffix("+00:00").removesuffix("T00:00:00")
    return repr(float(value) + 0.0).removesuffix(".0")


def describe(name: str, column_type: str, values: Floats, texts: list[str] | None, doubt: str | None) -> Column:
    ordered = np.sort(values)
    present = ordered[: np.searchsorted(ordered, np.nan)]
    changes = present[1:] != present[:-1]
    facts: dict[str, object] = {
        "missing": values.size - present.size,
        "distinct": np.count_nonzero(changes) + bool(present.size),
    }
    if present.size < values.size:
        facts["first_missing_row"] = np.isnan(values).argmax() + 1
    if texts is not None:
        if sum(len(text) + 1 for text in texts) <= MOST_LISTED_CHARACTERS:
            facts["levels"] = texts
    elif present.size and not doubt:
        facts["minimum"], facts["maximum"] = present[0], present[-1]
        if np.count_nonzero(changes) < MOST_LISTED_NUMBERS:
            facts["levels"] = [value_name(column_type, value) for value in (present[0], *present[1:][changes])]
    return Column.model_validate({"name": name, "type": column_type, "doubt": doubt, **facts})


def table_of_numbers(names: list[str], cells: Floats) -> Table:
    """A table whose column j is cells[j]."""
    columns = [describe(name, "number", values, None, None) for name, values in zip(names, cells, strict=True)]
    return Table(Facts(rows=cells.shape[1], columns=columns), np.ascontiguousarray(cells), {})


class _Header(BaseModel):
    format: int = 1
    facts: Facts
    texts: dict[str, list[str]]


def encode(table: Table) -> list[memoryview]:
    """The stored form, in parts: the length of a JSON header, the header, and little-endian cells."""
    header = _Header(facts=table.facts, texts=table.texts).model_dump_json(exclude_none=True).encode()
    cells = table.cells.astype("<f8", copy=False).data.cast("B")
    return [memoryview(len(header).to_bytes(LENGTH_BYTES, "little") + header), cells]


def decode(pieces: Iterable[bytes]) -> Table:
    """Read the stored form from pieces of any size, without holding the cells twice."""
    rest: Iterator[bytes] = iter(pieces)
    start = bytearray(next(rest))
    end = LENGTH_BYTES + int.from_bytes(start[:LENGTH_BYTES], "little")
    while len(start) < end:
        start += next(rest)
    header = _Header.model_validate_json(start[LENGTH_BYTES:end])
    cells = np.empty((len(header.facts.columns), header.facts.rows), "<f8")
    target, filled = cells.data.cast("B"), 0
    for piece in chain([bytes(start[end:])], rest):
        target[filled : filled + len(piece)] = piece
        filled += len(piece)
    if filled != len(target):
        raise ValueError(f"a stored table has {filled} of its {len(target)} bytes")
    return Table(header.facts, cells, header.texts)
