"""Which rows a fit uses: those that `where` chooses, less those with no weight or with a gap."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np

from fitq_core import refusals
from fitq_core.arrays import Flags, Ints
from fitq_core.roles import Roles
from fitq_core.table import EPOCH, Table, value_name
from fitq_schemas.datasets import Column
from fitq_schemas.problems import Refusal, pointer, quoted
from fitq_schemas.requests import ModelRequest, Value
from fitq_schemas.settings import Settings

SMALLEST_WEIGHT_RATIO = 1e-60
NO_ROWS = np.empty(0, np.int64)


@dataclass(frozen=True)
class Selection:
    rows: Ints | None  # None for all of them
    dropped: int
    held_out: Ints
    warnings: dict[str, str]


def where_number(column: Column, value: Value, at: str) -> float:
    """What `where` asks for in a column of numbers or dates."""
    try:
        if column.type == "number":
            return float(value)
        moment = datetime.fromisoformat(str(value))
        days = (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH) / timedelta(days=1)
        value_name("date", days)  # overflows at the ends of the calendar
        return days
    except (ValueError, OverflowError):
        example = "a number" if column.type == "number" else 'a date such as "2024-01-31"'
        detail = f"column {quoted(column.name)} holds {column.type}s, not {quoted(str(value))}; give {example}"
        raise Refusal("unknown_level", detail, at=at) from None


def where_level(column: Column, value: Value, at: str) -> str:
    """What `where` asks for, spelt as a level of the column."""
    if column.type != "text":
        return value_name(column.type, where_number(column, value, at))
    if isinstance(value, bool):
        return str(value).lower()
    return value if isinstance(value, str) else value_name("number", value)


def _matches(table: Table, name: str, value: Value, at: str) -> Flags:
    column, values = table.facts.by_name[name], table.values(name)
    level = where_level(column, value, at)
    if column.type == "text":
        wanted: float = table.texts[name].index(level) if level in table.texts[name] else -1
    else:
        wanted = where_number(column, value, at)
    matches: Flags = values == wanted
    if not matches.any():
        present = np.unique(values[~np.isnan(values)])[:1000]
        raise refusals.no_such_level(name, level, (table.level_name(name, value) for value in present), at)
    return matches


def _check_weights(table: Table, name: str, keep: Flags) -> None:
    weights = np.where(keep, table.values(name), 0)
    faults = (weights < 0) | ((weights > 0) & (weights < SMALLEST_WEIGHT_RATIO * np.nanmax(weights, initial=0)))
    if faults.any():
        row = int(faults.argmax())
        fault = "is negative" if weights[row] < 0 else "vanishes beside the largest"
        detail = f"has {weights[row]:g} in row {row + 1}, which {fault}; use 0 to drop a row"
        raise refusals.bad_weight(name, detail)


def _without_gaps(request: ModelRequest, table: Table, names: list[str], keep: Flags) -> tuple[Flags, dict[str, str]]:
    whole, counts = keep.copy(), {}
    for name in names:
        gaps = np.isnan(table.values(name)) & keep
        counts[name] = int(np.count_nonzero(gaps))
        if request.missing == "error" and counts[name]:
            raise refusals.gap(name, int(gaps.argmax()) + 1, counts[name])
        whole &= ~gaps
    before, after = np.count_nonzero(keep), np.count_nonzero(whole)
    if 2 * after >= before:
        return whole, {}
    worst = ", ".join(f"{quoted(name)} ({count:,})" for name, count in Counter(counts).most_common(3) if count)
    detail = f"{before - after:,} of {before:,} rows have a gap and are left out, most in {worst}"
    return whole, {"most_rows_dropped": f'{detail}; to keep them, fill such columns or list them under "exclude"'}


def select_rows(request: ModelRequest, roles: Roles, table: Table, settings: Settings) -> Selection:
    total, columns = table.facts.rows, table.facts.by_name
    with_gaps = [name for name in roles.in_use if columns[name].missing]
    if not (request.where or with_gaps or request.holdout or request.weights is not None):
        return Selection(None, 0, NO_ROWS, {})

    keep = np.ones(total, bool)
    for name, value in request.where.items():
        keep &= _matches(table, name, value, pointer("where", name))
    chosen = int(np.count_nonzero(keep))
    if request.weights is not None:
        _check_weights(table, request.weights, keep)
        keep &= table.values(request.weights) != 0
    keep, warnings = _without_gaps(request, table, with_gaps, keep)
    dropped, held_out = chosen - int(np.count_nonzero(keep)), NO_ROWS
    why = f' ({total - chosen:,} do not match "where"; {dropped:,} have a gap or a weight of 0'
    if (holdout := request.holdout) is not None:
        training = _matches(table, holdout.column, holdout.training, "/holdout/training")
        held_out = np.flatnonzero(keep & ~training)
        keep &= training
        why += f"; {held_out.size:,} are held out"
        sets, what = np.unique(table.values(holdout.column)[held_out]).size, "sets to score"
        settings.enforce("max_levels", sets, what, "choose a column with fewer values", at="/holdout/column")
    rows = np.flatnonzero(keep)
    refusals.check_row_count(rows.size, request.model.folds is not None, "; ".join([why, *warnings.values()]) + ")")
    return Selection(None if rows.size == total else rows, dropped, held_out, warnings)
