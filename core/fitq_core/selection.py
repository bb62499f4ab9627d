"""Which rows a fit uses: those that `where` chooses, less those with no weight or with a gap."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np

from fitq_core import refusals
from fitq_core.arrays import Flags, Ints
from fitq_core.roles import Roles
from fitq_core.table import EPOCH, Table, value_name
from fitq_schemas.datasets import Column
from fitq_schemas.jobs import FitRequest, Value
from fitq_schemas.problems import Refusal, pointer, quoted

SMALLEST_WEIGHT_RATIO = 1e-60


@dataclass(frozen=True)
class Selection:
    rows: Ints | None  # None for all of them
    used: int
    dropped: int


def where_number(column: Column, value: Value) -> float:
    """What `where` asks for in a column of numbers or dates."""
    try:
        if column.type == "number":
            return float(value)
        moment = datetime.fromisoformat(str(value))
        return (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH) / timedelta(days=1)
    except ValueError:
        example = "a number" if column.type == "number" else 'a date such as "2024-01-31"'
        detail = f"column {quoted(column.name)} holds {column.type}s, not {quoted(str(value))}; give {example}"
        raise Refusal("unknown_level", detail, at=pointer("where", column.name)) from None


def where_level(column: Column, value: Value) -> str:
    """What `where` asks for, spelt as a level of the column."""
    if column.type != "text":
        return value_name(column.type, where_number(column, value))
    if isinstance(value, bool):
        return str(value).lower()
    return value if isinstance(value, str) else value_name("number", value)


def _matches(table: Table, name: str, value: Value) -> Flags:
    column, values = table.facts.by_name[name], table.values(name)
    level = where_level(column, value)
    if column.type == "text":
        wanted: float = table.texts[name].index(level) if level in table.texts[name] else -1
    else:
        wanted = where_number(column, value)
    matches: Flags = values == wanted
    if not matches.any():
        present = np.unique(values[~np.isnan(values)])[:1000]
        raise refusals.no_such_level(name, level, (table.level_name(name, value) for value in present))
    return matches


def _check_weights(table: Table, name: str, keep: Flags) -> None:
    weights = np.where(keep, table.values(name), 0)
    faults = (weights < 0) | ((weights > 0) & (weights < SMALLEST_WEIGHT_RATIO * np.nanmax(weights, initial=0)))
    if faults.any():
        row = int(faults.argmax())
        fault = "is negative" if weights[row] < 0 else "vanishes beside the largest"
        detail = f"has {weights[row]:g} in row {row + 1}, which {fault}; use 0 to drop a row"
        raise refusals.bad_weight(name, detail)


def select_rows(request: FitRequest, roles: Roles, table: Table) -> Selection:
    total, columns = table.facts.rows, table.facts.by_name
    with_gaps = [name for name in roles.in_use if columns[name].missing]
    if not (request.where or with_gaps or request.weights is not None):
        return Selection(None, total, 0)

    keep = np.ones(total, bool)
    for name, value in request.where.items():
        keep &= _matches(table, name, value)
    chosen = int(np.count_nonzero(keep))
    if request.weights is not None:
        _check_weights(table, request.weights, keep)
        keep &= table.values(request.weights) != 0
    for name in with_gaps:
        gaps = np.isnan(table.values(name)) & keep
        if request.missing == "error" and gaps.any():
            raise refusals.gap(name, int(gaps.argmax()) + 1, int(np.count_nonzero(gaps)))
        keep &= ~gaps
    rows = np.flatnonzero(keep)
    why = f' ({total - chosen:,} do not match "where"; {chosen - rows.size:,} have a gap or a weight of 0)'
    refusals.check_row_count(rows.size, request.model.cv is not None, why)
    return Selection(None if rows.size == total else rows, rows.size, chosen - rows.size)
