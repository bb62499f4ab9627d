"""What a fit knows of its training columns, and how new rows are matched to them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property, partial
from typing import Self

import numpy as np

from fitq_core.arrays import Flags, Floats, Ints, row_blocks
from fitq_core.design import Design
from fitq_core.layout import Layout
from fitq_core.level_matching import LevelMatcher
from fitq_core.packing import Tree
from fitq_core.table import Facts, Table
from fitq_schemas.datasets import Column
from fitq_schemas.problems import LONGEST_QUOTE, Refusal, quoted
from fitq_schemas.requests import ModelRequest

MIXTURE_TOLERANCE = 1e-6
EVERY = slice(None)


def check_new_column(name: str, facts: Facts, kind: str, levels: list[str] | None, zone: str | None, at: str) -> None:
    """`kind` is the type of the training column, or `levels` if it is categorical. `zone` is its `local_times`."""
    if (column := facts.find(name)) is None:
        detail = f"the fit needs the column {quoted(name)}, which this table lacks; add it"
        if nearest := get_close_matches(name[:LONGEST_QUOTE], [known[:LONGEST_QUOTE] for known in facts.by_name], n=1):
            detail += f", or rename {quoted(nearest[0])}"
        raise Refusal("unknown_column", detail, at=at)
    if column.local_times and facts.timezone is None and zone not in (None, "UTC"):
        detail = f"the fit's times were read in {zone}, and those of column {quoted(name)} have no zone"
        way_out = 'write them with an offset, or upload the table with the parameter "timezone"'
        raise Refusal("doubtful_column", f"{detail}; {way_out}", at=at)
    if kind != "levels":
        _check_type(column, kind, facts.rows, at)
    elif levels is not None:
        matcher = LevelMatcher(levels, column)
        for cell in column.levels or ():
            matcher.place(cell, at)


def _check_type(column: Column, kind: str, rows: int, at: str) -> None:
    if column.doubt or (column.type != kind and column.missing < rows):
        example = f", such as {quoted(column.levels[0])}" if column.levels else ""
        problem = column.doubt or f"has the type {column.type}{example}; give {kind}s"
        raise Refusal("not_numeric", f"the fit needs {kind}s, but column {quoted(column.name)} {problem}", at=at)


@dataclass(frozen=True)
class NewRows:
    """Of `count` rows, those that are `known`: they have no gap and no unseen level."""

    layout: Layout
    table: Table
    codes: dict[str, Floats]
    rows: Ints  # in the table, in order
    known: Flags

    @property
    def count(self) -> int:
        return self.known.size

    def values(self, name: str, some: slice = EVERY) -> Floats:
        column = self.codes[name] if name in self.codes else self.table.values(name)
        return column[some] if self.rows.size == column.size else column.take(self.rows[some])

    def blocks(self) -> Iterable[Floats]:
        """The terms, for some rows at a time. A single block is kept, for a batch's many fits: never write to it."""
        return self._only_block or map(self._block, self._slices)

    def _block(self, some: slice) -> Floats:
        return self.layout.matrix(partial(self.values, some=some), some.stop - some.start)

    @cached_property
    def _slices(self) -> list[slice]:
        return list(row_blocks(self.rows.size, len(self.layout.names()[0]))) or [slice(0, 0)]

    @cached_property
    def _only_block(self) -> list[Floats]:
        return [self._block(self._slices[0])] if len(self._slices) == 1 else []

    def spread_out(self, values: Floats) -> Floats:
        """From a value for each known row, one for every row."""
        if self.rows.size == self.count:
            return values
        every = np.full((*values.shape[:-1], self.count), np.nan)
        every[..., self.known] = values
        return every


@dataclass(frozen=True)
class Inputs:
    layout: Layout
    dates: list[str]
    ranges: Floats  # the least and the greatest value of each numeric predictor
    mixture: list[str]
    mixture_range: list[float]
    weights: str | None
    mean_weight: float
    zones: dict[str, str] = field(default_factory=dict)  # each predictor's `local_times`, if any

    @classmethod
    def of(cls, request: ModelRequest, table: Table, rows: Ints | None, design: Design) -> Self:
        def extremes(values: Floats) -> list[float]:
            used = values if rows is None else values.take(rows)
            return [float(used.min()), float(used.max())]

        layout, mixture = design.layout, list(request.model.expansion.mixture)
        numeric = [table.facts.by_name[name] for name in layout.predictors if name not in layout.levels]
        ranges = [[c.minimum, c.maximum] if rows is None else extremes(table.values(c.name)) for c in numeric]
        totals = extremes(np.sum([table.values(name) for name in mixture], axis=0)) if mixture else []
        dates, mean_weight = [c.name for c in numeric if c.type == "date"], float(design.weights.sum() / design.y.size)
        zones = {name: zone for name in layout.predictors if (zone := table.facts.by_name[name].local_times)}
        return cls(layout, dates, np.array(ranges, float), mixture, totals, request.weights, mean_weight, zones)

    def plain(self) -> Tree:
        return vars(self) | {"layout": vars(self.layout)}

    @classmethod
    def load(cls, plain: Tree) -> Self:
        fields: Tree = plain | {"layout": Layout(**plain["layout"])}
        return cls(**fields)

    def _spellings(self, facts: Facts, at: str | None) -> dict[str, str]:
        """The fit's name for each column that the new table spells otherwise."""
        needed = dict.fromkeys([*self.layout.predictors, *filter(None, [self.weights])])
        names: dict[str, str] = {}
        for name in needed:
            if name not in facts.by_name and (column := facts.find(name)):
                if column.name not in needed and column.name not in names:
                    names[column.name] = name
                elif name in self.layout.predictors:
                    detail = f"the fit needs the column {quoted(name)} as well as {quoted(column.name)}; add it"
                    raise Refusal("unknown_column", detail, at=at)
        return names

    def check(self, facts: Facts, at: str) -> None:
        self._spellings(facts, at)
        levels, dates = self.layout.levels, set(self.dates)
        for name in self.layout.predictors:
            kind = "levels" if name in levels else "date" if name in dates else "number"
            check_new_column(name, facts, kind, levels.get(name), self.zones.get(name), at)

    def read(self, table: Table, rows: Ints | None, at: str | None) -> NewRows:
        """Without a place `at` to refuse an unseen level at, its rows count as having a gap."""
        if names := self._spellings(table.facts, at):
            table = table.renamed(names)
        chosen = np.arange(table.facts.rows) if rows is None else rows
        codes = {name: self._codes(table, name, chosen, at) for name in self.layout.levels}
        known = np.ones(chosen.size, bool)
        for name in self.layout.predictors:
            if name in codes or table.facts.by_name[name].missing:
                known &= ~np.isnan(codes.get(name, table.values(name))[chosen])
        return NewRows(self.layout, table, codes, chosen[known], known)

    def _codes(self, table: Table, name: str, chosen: Ints, at: str | None) -> Floats:
        matcher = LevelMatcher(self.layout.levels[name], table.facts.by_name[name])
        codes = np.full(table.facts.rows, np.nan)
        distinct, which = np.unique(table.values(name)[chosen], return_inverse=True)
        found = np.full(distinct.size, np.nan)
        for k, value in enumerate(distinct[~np.isnan(distinct)]):
            if (place := matcher.place(table.level_name(name, value), at)) is not None:
                found[k] = place
        codes[chosen] = found[which]
        return codes

    def extrapolated(self, new: NewRows) -> Flags:
        outside = np.zeros(new.rows.size, bool)
        numeric = (name for name in self.layout.predictors if name not in self.layout.levels)
        for name, (low, high) in zip(numeric, self.ranges.tolist(), strict=True):
            column = new.values(name)
            outside |= (column < low) | (column > high)
        if self.mixture:
            (low, high), totals = self.mixture_range, np.sum([new.values(name) for name in self.mixture], axis=0)
            slack = MIXTURE_TOLERANCE * abs(high)
            outside |= (totals < low - slack) | (totals > high + slack)
        return outside

    def relative_weights(self, new: NewRows, at: str) -> Floats | float:
        """Each row's own weight, where it has one, over the mean training weight."""
        if self.weights is None or (column := new.table.facts.by_name.get(self.weights)) is None:
            return 1.0
        _check_type(column, "number", new.table.facts.rows, at)
        weights = new.table.values(column.name)[new.rows]
        if (weights < 0).any():
            raise Refusal("bad_weights", f"column {quoted(column.name)} has a negative weight; use 0 or more", at=at)
        return np.where(np.isnan(weights), 1.0, weights / self.mean_weight)
