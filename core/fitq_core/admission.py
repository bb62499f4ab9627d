"""The check at submit: all that a request and the column facts show to be wrong, without the cells."""

from typing import TypeVar

from fitq_core import refusals
from fitq_core.fold_count import check_folds, random_fold_count
from fitq_core.inputs import check_new_column
from fitq_core.layout import Layout, reduced_columns
from fitq_core.prediction import check_draws, check_options
from fitq_core.roles import Roles, assign_roles
from fitq_core.selection import where_level, where_number
from fitq_core.table import Facts, value_name
from fitq_core.terms import check_size, check_term_names, count_terms, list_products
from fitq_schemas.datasets import Column
from fitq_schemas.model import Scope
from fitq_schemas.monte_carlo import BySeed, Subsample
from fitq_schemas.options import DEFAULT_FOLDS, RandomFolds, fold_column
from fitq_schemas.problems import Refusal, pointer, quoted
from fitq_schemas.requests import ModelRequest, MonteCarloRequest, Value
from fitq_schemas.settings import Settings

# Every summary has at least this many numbers.
FEWEST_STATISTICS = 4

Request = TypeVar("Request", bound=ModelRequest)


def admit(request: Request, facts: Facts, new: Facts | None, settings: Settings) -> Request:
    """Refuse the request, or return it with its folds counted where that is certain. `new` is the table to predict."""
    roles, model, columns = assign_roles(request, facts), request.model, facts.by_name
    for name, value in request.where.items():
        _check_value(columns[name], value, pointer("where", name))
    if request.holdout is not None:
        _check_value(columns[request.holdout.column], request.holdout.training, "/holdout/training")
    every_row = _check_rows(request, roles, facts)
    numeric = {name: columns[name] for name in roles.predictors}
    for name in roles.categorical:
        del numeric[name]
    units = facts.rows if request.group is None else columns[request.group].distinct
    levels = {name: columns[name].distinct for name in roles.categorical if every_row}
    model.check(Scope(numeric, roles.categorical, facts.rows, settings, units, levels))
    fewest_terms = _check_terms(request, roles, facts, settings, every_row)
    predictions = 0 if request.predict is None else new.rows if new else facts.rows * every_row
    if request.predict is not None:
        check_options(model, request.predict, "/predict")
        check_draws(request.predict, predictions, "/predict")
        for name in roles.predictors if new else ():
            kind = columns[name].type if name in numeric else "levels"
            check_new_column(name, new or facts, kind, columns[name].levels, columns[name].local_times, "/predict/data")

    cv, named = model.folds, fold_column(model.folds)
    if every_row or isinstance(getattr(cv, "folds", None), int):
        check_folds(request, columns[named[1]].distinct if named else units, settings)
    if every_row and isinstance(cv, RandomFolds) and cv.folds == "auto":
        cv = RandomFolds(folds=DEFAULT_FOLDS if units >= DEFAULT_FOLDS else "loo")
        request = request.model_copy(update={"model": model.model_copy(update={"cv": cv})})
    if isinstance(request, MonteCarloRequest):
        _check_batch(request, units, FEWEST_STATISTICS + fewest_terms + predictions, settings)
    return request


def check_kept_numbers(request: MonteCarloRequest, each: int, settings: Settings) -> None:
    what, way_out = "numbers to keep (repetitions times statistics, terms and predictions)", "repeat or predict less"
    settings.enforce("max_kept_numbers", request.repetitions * each, what, way_out, at="/repetitions")


def _check_batch(request: MonteCarloRequest, units: int, numbers: int, settings: Settings) -> None:
    settings.enforce("max_repetitions", request.repetitions, "repetitions", "ask for fewer", at="/repetitions")
    check_kept_numbers(request, numbers, settings)
    check_varies(request, units)


def check_varies(request: MonteCarloRequest, units: int) -> None:
    model = request.model
    if isinstance(cv := model.folds, RandomFolds) and random_fold_count(cv, units) >= units:
        model = model.model_copy(update={"cv": RandomFolds(folds="loo")})
    if isinstance(request.vary, BySeed) and not model.is_random:
        detail = (
            "nothing in this model depends on the seed, so every repetition would be the same; "
            'vary by "bootstrap", "subsample" or "noise", or use fewer random folds than rows'
        )
        raise Refusal("nothing_to_vary", detail, at="/vary")
    if isinstance(request.vary, Subsample):
        request.vary.size(units)


def _check_value(column: Column, value: Value, at: str) -> None:
    level = where_level(column, value, at)
    if column.levels is not None and level not in column.levels:
        raise refusals.no_such_level(column.name, level, column.levels, at)
    low, high = column.minimum, column.maximum
    if low is not None and high is not None and not low <= where_number(column, value, at) <= high:
        span = f"{value_name(column.type, low)} to {value_name(column.type, high)}"
        raise refusals.no_such_level(column.name, level, [span], at)


def _check_rows(request: ModelRequest, roles: Roles, facts: Facts) -> bool:
    """Return whether the fit is sure to use every row."""
    refusals.check_row_count(facts.rows, request.model.folds is not None)
    chooses_rows = bool(request.where)
    if request.weights is not None:
        weights = facts.by_name[request.weights]
        if weights.maximum == 0 == weights.minimum:
            raise refusals.bad_weight(weights.name, "is 0 in every row; give some rows a positive weight")
        if (weights.minimum or 0) < 0 and not chooses_rows:
            raise refusals.bad_weight(weights.name, f"has the negative weight {weights.minimum:g}; use 0 or more")
        chooses_rows |= weights.minimum == 0
    with_gaps = [facts.by_name[name] for name in roles.in_use if facts.by_name[name].missing]
    for column in with_gaps:
        if column.missing == facts.rows:
            detail = f"column {quoted(column.name)} is missing in every row; fill it or leave it out"
            raise Refusal("missing_value", detail, at="/data")
        if request.missing == "error" and not chooses_rows:
            raise refusals.gap(column.name, column.first_missing_row or 0, column.missing)
    return not (chooses_rows or with_gaps or request.holdout)


def _check_terms(request: ModelRequest, roles: Roles, facts: Facts, settings: Settings, every_row: bool) -> int:
    """Return how many terms the model has at least."""
    expansion, columns = request.model.expansion, facts.by_name
    counts = {name: columns[name].distinct for name in roles.categorical}
    plain = {*counts, *expansion.mixture}
    squared = [name for name in roles.predictors if name not in plain and columns[name].distinct > 2]
    most = count_terms(expansion.terms, roles.predictors, len(squared), counts)
    # Rows that are left out may take levels with them, so only the least size is sure.
    fewest = most if every_row else count_terms(expansion.terms, roles.predictors, 0, {})
    check_size(fewest, facts.rows * every_row, counts if every_row else {}, settings)

    levels = {name: listed for name in counts if (listed := columns[name].levels) is not None}
    named = list(request.model.named_terms())
    if named and len(levels) == len(counts) and most <= settings.max_columns:
        products = list_products(expansion.terms, roles.predictors, squared)
        reduced = reduced_columns(products, [] if expansion.every_level else roles.categorical, expansion.intercept)
        terms, groups = Layout(roles.predictors, levels, {}, products, reduced).names()
        check_term_names(named, dict.fromkeys(terms + groups))
    return fewest if expansion.every_level or not counts else 0
