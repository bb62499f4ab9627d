"""Putting read columns together as a table, whatever the format."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fitq_core.table import Facts, Table, describe
from fitq_schemas.problems import Notice, Refusal, quoted
from fitq_schemas.settings import Settings
from fitq_service.reading.cells import Cells

LONGEST_NAME = 1000


@dataclass(frozen=True)
class Reading:
    table: Table
    read_as: dict[str, str]
    warnings: list[Notice]


def unreadable(detail: str) -> Refusal:
    return Refusal("unreadable_table", detail)


def check_shape(rows: int, columns: int, settings: Settings) -> None:
    """Call this before reading the cells."""
    settings.enforce("max_columns", columns, "columns", "send fewer")
    settings.enforce("max_cells", rows * columns, "or more cells", "send fewer rows or columns")


def dropped_row_names(name: str) -> Notice:
    detail = f"the column {quoted(name)} holds R's row names or pandas' index, and was dropped; rename it to keep it"
    return {"code": "row_names_dropped", "detail": detail}


def assemble(names: list[str], rows: int, columns: Iterable[Cells]) -> Table:
    if not (rows and names):
        raise unreadable(f"the table has no {'columns' if rows else 'rows'}; send at least one row of data")
    for place, name in enumerate(names, 1):
        if not name.strip() or len(name) > LONGEST_NAME:
            raise unreadable(
                f"column {place} has {'too long a' if name.strip() else 'no'} name; name or remove it, "
                "and remove any title above the header"
            )
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise unreadable(f"{count} columns are named {quoted(name)}; give each its own name")

    block, described, texts = np.empty((len(names), rows)), [], {}
    for name, target, cells in zip(names, block, columns, strict=True):
        target[:] = cells.values
        described.append(describe(name, cells.type, target, cells.texts, cells.doubt))
        if cells.texts is not None:
            texts[name] = cells.texts
    return Table(Facts(rows=rows, columns=described), block, texts)
