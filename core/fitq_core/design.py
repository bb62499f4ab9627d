"""The numbers that a model is fitted to: the terms, the response and the weights of the rows used."""

from dataclasses import dataclass
from math import prod

import numpy as np

from fitq_core.arrays import Floats, Ints
from fitq_core.fold_count import check_column_folds, check_random_folds
from fitq_core.refusals import check_range
from fitq_core.roles import Roles
from fitq_core.table import Table
from fitq_core.terms import Product, check_size, count_terms, list_products, product_name, term_names
from fitq_schemas.jobs import FitRequest
from fitq_schemas.options import RandomFolds
from fitq_schemas.settings import Settings

# A job may hold three times its design plus 300 MB; this much of that is for the solver to plan with.
SPARE_BYTES = 200 * 10**6


@dataclass(frozen=True)
class Levels:
    names: list[str]
    codes: Ints


@dataclass(frozen=True)
class Design:
    """Term j is matrix[places[j]]. For plain columns `matrix` is the table's own block: never write to it."""

    terms: list[str]
    products: list[str]  # for each term, its name without levels
    matrix: Floats
    places: Ints
    y: Floats
    weights: Floats
    fold_column: Levels | None
    centers: dict[str, float]
    spare_bytes: int


def build_design(request: FitRequest, roles: Roles, table: Table, rows: Ints | None, settings: Settings) -> Design:
    def values(name: str) -> Floats:
        return table.values(name) if rows is None else table.values(name)[rows]

    def levels_of(name: str, limit: int) -> tuple[int, Levels]:
        distinct, codes = np.unique(values(name), return_inverse=True)
        return distinct.size, Levels([table.level_name(name, value) for value in distinct[:limit]], codes)

    model, y = request.model, values(request.response)
    fold_column = None
    if roles.folds is not None:
        count, fold_column = levels_of(roles.folds, settings.max_folds)
        check_column_folds(roles.folds, count, settings)
    elif isinstance(model.cv, RandomFolds):
        check_random_folds(model.cv, y.size, settings)

    counts, levels = {}, {}
    for name in roles.categorical:
        counts[name], levels[name] = levels_of(name, settings.max_levels)
    squared = []
    if model.terms == "quadratic":
        squared = [name for name in roles.predictors if name not in levels and np.unique(values(name)).size > 2]
    width = count_terms(model.terms, roles.predictors, len(squared), counts)
    check_size(width, y.size, counts, settings)

    centers: dict[str, float] = {}
    if model.terms == "linear" and not levels and rows is None:
        names = groups = roles.predictors
        matrix, held = table.cells, table.cells.nbytes
        places = np.fromiter(map(table.facts.places.__getitem__, names), np.int64)
    else:
        products = list_products(model.terms, roles.predictors, squared)
        if model.center:
            multiplied = {name for columns in products if len(columns) > 1 for name in columns} - set(levels)
            centers = {name: float(values(name).mean()) for name in roles.predictors if name in multiplied}
        names, groups = _names(products, levels)
        matrix, places = np.zeros((width, y.size)), np.arange(width)
        with np.errstate(over="ignore", invalid="ignore"):
            _fill(matrix, products, levels, centers, table, rows)
        _check_ranges([*names, request.response], matrix, y)
        held = table.cells.nbytes + matrix.nbytes

    weights = np.ones(y.size) if request.weights is None else values(request.weights)
    spare_bytes = SPARE_BYTES + max(3 * 8 * width * y.size - held, 0)
    return Design(names, groups, matrix, places, y, weights, fold_column, centers, spare_bytes)


def _names(products: list[Product], levels: dict[str, Levels]) -> tuple[list[str], list[str]]:
    level_names = {name: each.names for name, each in levels.items()}
    names: list[str] = []
    groups: list[str] = []
    for columns in products:
        group = product_name(columns)
        names += [group] if level_names.keys().isdisjoint(columns) else term_names(columns, level_names)
        groups += [group] * (len(names) - len(groups))
    return names, groups


def _fill(
    matrix: Floats, products: list[Product], levels: dict[str, Levels], centers: dict[str, float],
    table: Table, rows: Ints | None,
) -> None:  # fmt: skip
    chosen, first = slice(None) if rows is None else rows, 0
    for columns in products:
        numbers: Floats | float = 1.0
        for name in columns:
            if name not in levels:
                center = centers.get(name, 0) if len(columns) > 1 else 0
                numbers = numbers * (table.values(name)[chosen] - center)
        if factors := [levels[name] for name in columns if name in levels]:
            sizes = [len(factor.names) for factor in factors]
            terms = first + np.ravel_multi_index([factor.codes for factor in factors], sizes)
            matrix[terms, np.arange(terms.size)] = numbers
            first += prod(sizes)
        else:
            matrix[first] = numbers
            first += 1


def _check_ranges(names: list[str], matrix: Floats, y: Floats) -> None:
    lows, highs = (
        [*matrix.min(axis=1).tolist(), float(y.min())],
        [*matrix.max(axis=1).tolist(), float(y.max())],
    )
    for name, low, high in zip(names, lows, highs, strict=True):
        check_range(name, low, high, None)
