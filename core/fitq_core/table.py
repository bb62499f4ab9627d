"""A table as one block of floats, its column facts, and its stored form."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property

import numpy as np
import orjson
from pydantic import BaseModel

from fitq_core.arrays import Floats
from fitq_core.packing import pack, unpack
from fitq_schemas.datasets import Column, Data, StoredTable

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MOST_LISTED_NUMBERS = 20
MOST_LISTED_CHARACTERS = 10_000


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


Tables = Callable[[str], Table]


def table_of(data: Data, tables: Tables) -> Table:
    """By the time that a request runs, each of its tables is a dataset."""
    assert isinstance(data, StoredTable)
    return tables(data.dataset)


def encode(table: Table) -> list[memoryview]:
    facts = orjson.Fragment(table.facts.model_dump_json(exclude_none=True))
    return pack({"facts": facts, "texts": table.texts, "cells": table.cells})


def decode(pieces: Iterable[bytes]) -> Table:
    stored = unpack(pieces)
    return Table(Facts.model_validate(stored["facts"]), stored["cells"], stored["texts"])
