"""Which of a fit's levels a new cell means. The two tables were typed apart, so `01` may be a number in only one."""

from collections import defaultdict
from contextlib import suppress

from fitq_core.table import value_name
from fitq_schemas.datasets import Column
from fitq_schemas.problems import Refusal, listing, quoted, suggestion


def _as_number(text: str) -> str | None:
    with suppress(ValueError):
        return value_name("number", float(text))
    return None


class LevelMatcher:
    def __init__(self, levels: list[str], column: Column) -> None:
        """`column` is the new table's."""
        self._levels, self._column = levels, column
        self._places = {level: place for place, level in enumerate(levels)}
        self._by_number: dict[str | None, list[str]] = defaultdict(list)
        if column.type == "number" or all(_as_number(level) == level for level in levels):
            for level in levels:
                self._by_number[_as_number(level)].append(level)

    def place(self, cell: str, at: str | None) -> int | None:
        """Without a place `at` to refuse it at, an unseen level gives None."""
        number = _as_number(cell)
        meant = (self._by_number.get(number) if number else None) or [cell]
        if len(meant) > 1:
            detail = f"column {quoted(self._column.name)} holds numbers, so {cell} could be any of {listing(meant)}"
            raise Refusal("unknown_level", f"{detail}; send it as text, in JSON, Parquet or Arrow", at=at)
        if meant[0] not in self._places and at is not None:
            detail = f"column {quoted(self._column.name)} has the level {quoted(cell)}, which the fit has not seen"
            way_out = "leave such cells empty to get no prediction, or correct them"
            raise Refusal("unknown_level", f"{detail}; {way_out}: {suggestion(cell, self._levels)}", at=at)
        return self._places.get(meant[0])
