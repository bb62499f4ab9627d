"""A table as one block of floats, its column facts, and its stored form."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from unicodedata import normalize

import numpy as np
import orjson
from pydantic import BaseModel

from fitq_core.arrays import Floats
from fitq_core.packing import pack, unpack
from fitq_schemas.datasets import Column, Data, StoredTable

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MOST_LISTED_NUMBERS = 20
# Facts are parsed at every submit, so the levels that they list are bounded: for a column, and for the table.
MOST_LISTED_CHARACTERS, MOST_LISTED_IN_ALL = 10_000, 1_000_000


def _loosely(name: str) -> str:
    return " ".join(normalize("NFKC", normalize("NFKC", name).casefold()).split())


class Facts(BaseModel):
    """What a request can be checked against without the cells."""

    rows: int
    columns: list[Column]
    timezone: str | None = None  # only if the upload gave one

    @cached_property
    def by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    @cached_property
    def places(self) -> dict[str, int]:
        return {column.name: place for place, column in enumerate(self.columns)}

    @cached_property
    def _by_loose_name(self) -> dict[str, Column | None]:
        found: dict[str, Column | None] = {}
        for column in self.columns:
            key = _loosely(column.name)
            found[key] = None if key in found else column
        return found

    def find(self, name: str) -> Column | None:
        """The column of this name, or else the only one that differs just in case, spaces or Unicode form."""
        return self.by_name.get(name) or self._by_loose_name.get(_loosely(name))


@dataclass(frozen=True)
class Table:
    """cells[j] is column j. A gap is NaN; a text cell is its place in the column's sorted `texts`."""

    facts: Facts
    cells: Floats
    texts: dict[str, list[str]]

    def values(self, name: str) -> Floats:
        values: Floats = self.cells[self.facts.places[name]]
        return values

    def renamed(self, names: dict[str, str]) -> "Table":
        columns = [c.model_copy(update={"name": names[c.name]}) if c.name in names else c for c in self.facts.columns]
        texts = {names.get(name, name): texts for name, texts in self.texts.items()}
        return Table(Facts(rows=self.facts.rows, columns=columns), self.cells, texts)

    def level_name(self, name: str, value: float) -> str:
        column = self.facts.by_name[name]
        return self.texts[name][int(value)] if column.type == "text" else value_name(column.type, value)


def value_name(column_type: str, value: float) -> str:
    """A number or date as it is spelt in a level or a message."""
    if column_type == "date":
        moment = EPOCH + timedelta(days=value)
        return moment.isoformat().removesuffix("+00:00").removesuffix("T00:00:00")
    return repr(float(value) + 0.0).removesuffix(".0")


def describe(
    name: str, column_type: str, values: Floats, texts: list[str] | None, doubt: str | None, width: int = 1
) -> Column:
    """Each of `texts` occurs in some row. `width` is how many columns the table has."""
    gaps = np.isnan(values)
    missing = np.count_nonzero(gaps)
    facts: dict[str, object] = {"missing": missing, "distinct": len(texts or ())}
    if missing:
        facts["first_missing_row"] = int(gaps.argmax()) + 1
    if texts is None and missing < values.size:
        present = values[~gaps] if missing else values.copy()
        present.sort()
        changes = present[1:] != present[:-1]
        facts["distinct"] = distinct = np.count_nonzero(changes) + 1
        if not doubt:
            facts["minimum"], facts["maximum"] = present[0], present[-1]
            if distinct <= MOST_LISTED_NUMBERS:
                texts = [value_name(column_type, value) for value in (present[0], *present[1:][changes].tolist())]
    room = min(MOST_LISTED_CHARACTERS, MOST_LISTED_IN_ALL // width)
    if texts is not None and len(texts) <= room and sum(map(len, texts)) + len(texts) <= room:
        facts["levels"] = texts
    return Column.model_validate({"name": name, "type": column_type, "doubt": doubt, **facts})


def table_of_numbers(names: list[str], cells: Floats) -> Table:
    """A table whose column j is cells[j]."""
    columns = [
        describe(name, "number", values, None, None, len(names)) for name, values in zip(names, cells, strict=True)
    ]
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
