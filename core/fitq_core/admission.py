"""The check at submit: all that a request and the column facts show to be wrong, without the cells."""

from fitq_core import refusals
from fitq_core.fold_count import check_column_folds, check_random_folds
from fitq_core.roles import Roles, assign_roles
from fitq_core.selection import where_level, where_number
from fitq_core.table import Facts, value_name
from fitq_core.terms import check_size, check_term_names, count_terms, list_products, product_name, term_names
from fitq_schemas.datasets import Column
from fitq_schemas.jobs import FitRequest, Value
from fitq_schemas.options import DEFAULT_FOLDS, RandomFolds
from fitq_schemas.problems import Refusal, quoted
from fitq_schemas.settings import Settings


def admit(request: FitRequest, facts: Facts, settings: Settings) -> FitRequest:
    """Refuse the request, or return it with its number of folds filled in where that is certain."""
    roles, model = assign_roles(request, facts), request.model
    for name, value in request.where.items():
        _check_where(facts.by_name[name], value)
    uses_every_row = _check_rows(request, roles, facts)
    settings.enforce("max_lambdas", model.lambda_count, "lambdas", "ask for fewer", at="/model/lambdas")
    _check_terms(request, roles, facts, settings, uses_every_row)

    if roles.folds is not None and uses_every_row:
        check_column_folds(roles.folds, facts.by_name[roles.folds].distinct, settings)
    if isinstance(model.cv, RandomFolds) and (uses_every_row or isinstance(model.cv.folds, int)):
        check_random_folds(model.cv, facts.rows, settings)
        if model.cv.folds == "auto":
            cv = RandomFolds(folds=DEFAULT_FOLDS if facts.rows >= DEFAULT_FOLDS else "loo")
            return request.model_copy(update={"model": model.model_copy(update={"cv": cv})})
    return request


def _check_where(column: Column, value: Value) -> None:
    level = where_level(column, value)
    if column.levels is not None and level not in column.levels:
        raise refusals.no_such_level(column.name, level, column.levels)
    low, high = column.minimum, column.maximum
    if low is not None and high is not None and not low <= where_number(column, value) <= high:
        span = f"{value_name(column.type, low)} to {value_name(column.type, high)}"
        raise refusals.no_such_level(column.name, level, [span])


def _check_rows(request: FitRequest, roles: Roles, facts: Facts) -> bool:
    """Return whether the fit is sure to use every row."""
    refusals.check_row_count(facts.rows, request.model.cv is not None)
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
    return not (chooses_rows or with_gaps)


def _check_terms(request: FitRequest, roles: Roles, facts: Facts, settings: Settings, every_row: bool) -> None:
    model, columns = request.model, facts.by_name
    counts = {name: columns[name].distinct for name in roles.categorical}
    squared = [name for name in roles.predictors if name not in counts and columns[name].distinct > 2]
    most = count_terms(model.terms, roles.predictors, len(squared), counts)
    if every_row:
        check_size(most, facts.rows, counts, settings)
    else:
        # Rows that are left out may take levels with them, so only the least size is sure.
        check_size(count_terms(model.terms, roles.predictors, 0, {}), 0, {}, settings)

    levels = {name: listed for name in counts if (listed := columns[name].levels) is not None}
    if model.penalty_factors and len(levels) == len(counts) and most <= settings.max_columns:
        products = list_products(model.terms, roles.predictors, squared)
        names = [name for each in products for name in (product_name(each), *term_names(each, levels))]
        check_term_names(model.penalty_factors, dict.fromkeys(names), "penalty_factors")
