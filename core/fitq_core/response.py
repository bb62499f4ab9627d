"""What a binomial or Poisson response may hold, and the numbers that a model sees of it."""

from collections.abc import Sequence

import numpy as np

from fitq_core.arrays import Floats, Ints
from fitq_core.table import Table, value_name
from fitq_schemas.datasets import Column
from fitq_schemas.monte_carlo import Noise
from fitq_schemas.problems import Refusal, listing, quoted, suggestion
from fitq_schemas.requests import ModelRequest

# The other class, and the event.
OBVIOUS_CLASSES = [("0", "1"), ("false", "true"), ("no", "yes")]
LARGEST_SIMULATED_MEAN = 1e9


def family_of(request: ModelRequest) -> str:
    # A `getattr` that misses is slow on pydantic's models.
    family: str = vars(request.model).get("family", "gaussian")
    return family


def check_response(request: ModelRequest, column: Column, every_row: bool) -> None:
    """Refuse what the column's facts show to be wrong. `every_row` says that none will be left out."""
    family, vary = family_of(request), vars(request).get("vary")
    if family != "gaussian" and isinstance(vary, Noise) and vary.sd is not None:
        detail = f"the mean of a {family} response sets its spread; remove this field"
        raise Refusal("conflicting_options", detail, at="/vary/sd")
    if family == "binomial" and every_row:
        _classes(request, column, column.levels or [], column.distinct)
    if family == "poisson" and every_row and column.minimum is not None and column.minimum < 0:
        raise _negative_count(column.name, f"{column.minimum:g}")


def _negative_count(name: str, value: str) -> Refusal:
    detail = f'column {quoted(name)} has the negative count {value}; correct it, or use "family": "gaussian"'
    return Refusal("negative_count", detail, at="/response")


def _classes(request: ModelRequest, column: Column, levels: Sequence[str], count: int) -> list[str]:
    """The other class and the event."""
    if count != 2:
        way_out = 'merge some, or choose rows with "where"' if count > 2 else "supply rows of the other class"
        detail = f"a binomial response needs two classes, and column {quoted(column.name)} has {count:,}"
        raise Refusal("not_two_classes", f"{detail}{f' ({listing(levels)})' * bool(levels)}; {way_out}", at="/response")
    event = getattr(request.model, "event", None)
    if not levels:
        return []
    if event is None:
        if tuple(sorted(level.casefold() for level in levels)) in OBVIOUS_CLASSES:
            return sorted(levels, key=str.casefold)
        detail = f'the classes are {listing(levels)}; name the one whose probability is modelled as "event"'
        raise Refusal("event_needed", detail, at="/model/event")
    if isinstance(event, bool):
        spellings = {pair[event] for pair in OBVIOUS_CLASSES}
        event = next((level for level in levels if level.casefold() in spellings), str(event).lower())
    elif not isinstance(event, str):
        event = value_name("number", event)
    if event not in levels:
        detail = (
            f"the event {quoted(event)} is not a class of column {quoted(column.name)}; {suggestion(event, levels)}"
        )
        raise Refusal("unknown_level", detail, at="/model/event")
    return sorted(levels, key=event.__eq__)


def read_response(request: ModelRequest, table: Table, rows: Ints | None) -> tuple[Floats, list[str]]:
    """The response in these rows and, if it is binomial, the classes that became 0 and 1."""
    name, family, chosen = request.response, family_of(request), slice(None) if rows is None else rows
    y, vary = table.values(name)[chosen], vars(request).get("vary")
    if family != "gaussian" and isinstance(vary, Noise) and vary.mean is not None:
        means, largest = table.values(vary.mean)[chosen], 1 if family == "binomial" else LARGEST_SIMULATED_MEAN
        if means.min() < 0 or means.max() > largest:
            detail = f"column {quoted(vary.mean)} must hold {family} means, from 0 to {largest:g}; choose another"
            raise Refusal("out_of_range", detail, at="/vary/mean")
    if family == "poisson" and y.min() < 0:
        place = int(np.argmax(y < 0))
        raise _negative_count(name, f"{y[place]:g} in row {(place if rows is None else rows[place]) + 1}")
    if family != "binomial":
        return y, []
    values = np.unique(y)
    levels = [table.level_name(name, value) for value in values] if values.size <= 10 else []
    classes = _classes(request, table.facts.by_name[name], levels, values.size)
    return (y == values[levels.index(classes[1])]).astype(float), classes
