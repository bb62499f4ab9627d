"""The numbers that a model is fitted to: the terms, the response and the weights of the rows used."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from fitq_core.arrays import Floats, Ints, row_blocks
from fitq_core.fold_count import check_folds
from fitq_core.layout import Layout, Values, reduced_columns
from fitq_core.refusals import check_range
from fitq_core.response import family_of, read_response
from fitq_core.roles import Roles
from fitq_core.table import Table
from fitq_core.terms import check_size, count_terms, list_products
from fitq_schemas.model import Expansion
from fitq_schemas.options import ColumnFolds, fold_column
from fitq_schemas.problems import Refusal, listing, quoted
from fitq_schemas.requests import ModelRequest
from fitq_schemas.settings import Settings

# A job may hold three times its design plus 300 MB; this much of that is for the solver to plan with.
SPARE_BYTES = 200 * 10**6
# Shares that were rounded, such as three of 0.33, still count as a mixture.
MIXTURE_ROUNDING = 0.025


@dataclass(frozen=True)
class Design:
    """Term j is matrix[places[j]]. For plain columns `matrix` is the table's own block: never write to it."""

    layout: Layout
    terms: list[str]
    products: list[str]  # for each term, its name without levels
    matrix: Floats
    places: Ints
    y: Floats
    weights: Floats
    units: Ints | None  # rows with the same number, from 0 without a gap, stay together; None if each is alone
    fold_values: Floats | None  # of the column that `cv` names
    fold_name: Callable[[float], str]
    spare_bytes: int
    family: str = "gaussian"
    classes: Sequence[str] = ()  # those that a binomial y's 0 and 1 stand for

    @property
    def unit_count(self) -> int:
        return self.y.size if self.units is None else int(self.units.max()) + 1

    def term(self, j: int) -> Floats:
        values: Floats = self.matrix[self.places[j]]
        return values

    def blocks(self) -> Iterator[Floats]:
        """The terms, for some rows at a time."""
        return (self.matrix[self.places, rows] for rows in row_blocks(self.y.size, self.places.size))

    def take(self, rows: Ints, with_copies: bool = False) -> "Design":
        """Some rows, with the same terms. Copies of a row stay together."""
        if 2 * self.places.size >= len(self.matrix):
            matrix, places = self.matrix.take(rows, axis=1), self.places
        else:
            matrix, places = self.matrix[self.places[:, None], rows], np.arange(self.places.size)
        units = self.units[rows] if self.units is not None else rows if with_copies else None
        return replace(
            self, matrix=matrix, places=places, y=self.y[rows], weights=self.weights[rows],
            units=None if units is None else (np.cumsum(np.bincount(units) > 0) - 1)[units],
            fold_values=None if self.fold_values is None else self.fold_values[rows],
            spare_bytes=max(self.spare_bytes - matrix.nbytes, SPARE_BYTES),
        )  # fmt: skip


def build_design(request: ModelRequest, roles: Roles, table: Table, rows: Ints | None, settings: Settings) -> Design:
    def values(name: str) -> Floats:
        return table.values(name) if rows is None else table.values(name).take(rows)

    (y, classes), expansion = read_response(request, table, rows), request.model.expansion
    units = None if request.group is None else np.unique(values(request.group), return_inverse=True)[1]
    _, fold_source = fold_column(request.model.folds) or ("", "")
    fold_values = values(fold_source) if fold_source else None
    _check_folds(request, y.size, units, fold_values, settings)
    _check_mixture(expansion, values)

    distinct = {name: np.unique(values(name)) for name in roles.categorical}
    squared = []
    if expansion.terms == "quadratic":
        numeric = [name for name in roles.predictors if name not in distinct and name not in expansion.mixture]
        squared = [name for name in numeric if np.unique(values(name)).size > 2]
    counts = {name: each.size for name, each in distinct.items()}
    width = count_terms(expansion.terms, roles.predictors, len(squared), counts)
    check_size(width, y.size, counts, settings)

    levels = {name: [table.level_name(name, value) for value in each] for name, each in distinct.items()}
    layout = _lay_out(expansion, roles.predictors, levels, squared, values)
    terms, products = layout.names()
    if not layout.products and rows is None:
        matrix, held = table.cells, table.cells.nbytes
        places = np.fromiter(map(table.facts.places.__getitem__, terms), np.int64, len(terms))
    else:
        codes = cache(lambda name: distinct[name].searchsorted(values(name)).astype(float))
        matrix = layout.matrix(lambda name: codes(name) if name in distinct else values(name), y.size)
        places, held = np.arange(len(terms)), table.cells.nbytes + matrix.nbytes
        _check_ranges(matrix, terms, [product not in levels for product in products])
        check_range(request.response, y.min(), y.max(), None)

    weights = np.ones(y.size) if request.weights is None else values(request.weights)
    spare_bytes = SPARE_BYTES + max(3 * 8 * width * y.size - held, 0)
    fold_name = partial(table.level_name, fold_source)
    return Design(
        layout, terms, products, matrix, places, y, weights, units, fold_values, fold_name, spare_bytes,
        family_of(request), classes,
    )  # fmt: skip


def _lay_out(
    expansion: Expansion, predictors: list[str], levels: dict[str, list[str]], squared: list[str], values: Values
) -> Layout:
    if expansion.terms == "linear" and not levels:
        return Layout(predictors, {}, {}, [], [])
    products, centers = list_products(expansion.terms, predictors, squared), {}
    if expansion.center:
        multiplied = {name for columns in products if len(columns) > 1 for name in columns}
        multiplied -= {*levels, *expansion.mixture}
        centers = {name: _center(values(name)) for name in predictors if name in multiplied}
    reducible = [] if expansion.every_level else list(levels)
    return Layout(predictors, levels, centers, products, reduced_columns(products, reducible, expansion.intercept))


def _center(values: Floats) -> float:
    """The mean, or a value within rounding of it: that value's products must be 0, not rounding to be fitted."""
    mean = values.mean()
    nearest = values[np.abs(values - mean).argmin()]
    return float(nearest if abs(nearest - mean) <= 1e-15 * np.abs(values).max() else mean)


def _check_ranges(matrix: Floats, terms: list[str], wanted: list[bool]) -> None:
    """Products, and a choice of rows, may leave the range that the columns' facts were in."""
    ends = np.flatnonzero(np.diff([False, *wanted, False]))
    for run in map(slice, ends[::2], ends[1::2]):
        lows, highs = matrix[run].min(axis=1).tolist(), matrix[run].max(axis=1).tolist()
        for name, low, high in zip(terms[run], lows, highs, strict=True):
            check_range(name, low, high, None)


def _check_folds(request: ModelRequest, rows: int, units: Ints | None, values: Floats | None, limits: Settings) -> None:
    if values is None:
        return check_folds(request, rows if units is None else int(units.max()) + 1, limits)
    check_folds(request, np.unique(values).size, limits)
    if units is not None and isinstance(cv := request.model.folds, ColumnFolds):
        one_of_each = np.empty(rows)
        one_of_each[units] = values
        if (one_of_each[units] != values).any():
            detail = f"column {quoted(cv.column)} puts rows of one group in different folds; give each group one fold"
            raise Refusal("conflicting_roles", detail, at="/model/cv/column")
    return None


def _check_mixture(expansion: Expansion, values: Values) -> None:
    if expansion.mixture:
        totals = np.sum([values(name) for name in expansion.mixture], axis=0)
        if np.ptp(totals) > MIXTURE_ROUNDING * np.abs(totals).max():
            detail = f"the sum of {listing(expansion.mixture)} runs from {totals.min():g} to {totals.max():g}"
            raise Refusal("bad_mixture", f"{detail}; list all of a mixture's columns", at="/model/mixture")
