"""Which columns a request uses, for what, and whether each can serve. Needs only column facts."""

from collections.abc import Iterator
from dataclasses import dataclass

from fitq_core.refusals import LARGEST_VALUE, SMALLEST_SPREAD, check_range
from fitq_core.table import Facts
from fitq_schemas.datasets import Column
from fitq_schemas.jobs import FitRequest
from fitq_schemas.options import ColumnFolds
from fitq_schemas.problems import Refusal, pointer, quoted, suggestion

Steps = tuple[str | int, ...]


@dataclass(frozen=True)
class Roles:
    predictors: list[str]
    categorical: list[str]  # the predictors that enter as levels
    folds: str | None
    in_use: list[str]  # a gap in one of these matters


def assign_roles(request: FitRequest, facts: Facts) -> Roles:
    columns = facts.by_name
    for name, steps in _mentions(request):
        if name not in columns:
            detail = f"no column {quoted(name)} in this table; {suggestion(name, columns)}"
            raise Refusal("unknown_column", detail, at=pointer(*steps))
    folds = request.model.cv.column if isinstance(request.model.cv, ColumnFolds) else None
    predictors = _predictors(request, facts, folds)

    _check_numbers(columns[request.response], request, "/response")
    if request.weights is not None:
        _check_numbers(columns[request.weights], request, "/weights")
    declared, categorical = set(request.categorical), []
    for name in predictors:
        column = columns[name]
        if name in declared:
            categorical.append(name)
        elif column.doubt:
            detail = f'{column.doubt}, leave it out with "exclude", or list it under "categorical"'
            raise Refusal("doubtful_column", f"column {quoted(name)} {detail}", at="/predictors")
        elif column.type == "text":
            _check_not_identifier(column, request, facts.rows)
            categorical.append(name)
        elif column.minimum is not None and column.maximum is not None:
            low, high = column.minimum, column.maximum
            if not (low > -LARGEST_VALUE and low + SMALLEST_SPREAD < high < LARGEST_VALUE):
                check_range(name, low, high, "/predictors")
    if isinstance(request.model.terms, list):
        _check_products(request.model.terms, set(predictors), set(categorical))
    others = [name for name in (request.weights, folds) if name is not None]
    return Roles(predictors, categorical, folds, [request.response, *predictors, *others])


def _mentions(request: FitRequest) -> Iterator[tuple[str, Steps]]:
    yield request.response, ("response",)
    for field in ("predictors", "exclude", "categorical"):
        for place, name in enumerate(getattr(request, field) or ()):
            yield name, (field, place)
    if request.weights is not None:
        yield request.weights, ("weights",)
    for name in request.where:
        yield name, ("where", name)
    if isinstance(request.model.cv, ColumnFolds):
        yield request.model.cv.column, ("model", "cv", "column")
    if isinstance(request.model.terms, list):
        for place, columns in enumerate(request.model.terms):
            for inner, name in enumerate(columns):
                yield name, ("model", "terms", place, inner)


def _predictors(request: FitRequest, facts: Facts, folds: str | None) -> list[str]:
    terms, left_out = request.model.terms, {request.response, *request.exclude}
    if request.predictors is not None:
        seen = set()
        for place, name in enumerate(request.predictors):
            if name == request.response or name in seen:
                role = "is listed twice" if name in seen else "is the response"
                detail = f"column {quoted(name)} {role}; remove it here"
                raise Refusal("conflicting_roles", detail, at=pointer("predictors", place))
            seen.add(name)
    elif not isinstance(terms, list):
        left_out.update(name for name in (request.weights, folds, *request.where) if name is not None)
    listed = facts.by_name if request.predictors is None else request.predictors
    predictors = [name for name in listed if name not in left_out]
    if isinstance(terms, list):
        in_terms = {name for columns in terms for name in columns}
        return [name for name in predictors if name in in_terms]
    if not predictors:
        detail = "no column is left to predict with; add one to the table or name one here"
        raise Refusal("no_predictors", detail, at="/predictors")
    return predictors


def _check_numbers(column: Column, request: FitRequest, at: str) -> None:
    if column.doubt:
        problem = column.doubt
    elif column.type == "text":
        example = f", such as {quoted(column.levels[0])}" if column.levels else ""
        problem = f"holds text{example}; code it as numbers or choose another column"
    elif column.name in request.categorical:
        problem = 'is listed under "categorical"; remove it there'
    else:
        return check_range(column.name, column.minimum or 0, column.maximum or 0, at)
    raise Refusal("not_numeric", f"numbers are needed, but column {quoted(column.name)} {problem}", at=at)


def _check_not_identifier(column: Column, request: FitRequest, rows: int) -> None:
    by_default = request.predictors is None and not isinstance(request.model.terms, list)
    if by_default and column.distinct == rows - column.missing > 1:
        raise Refusal(
            "identifier_column",
            f"column {quoted(column.name)} has a different text in every row, like an identifier; "
            'leave it out with "exclude", or list it under "categorical" to use it',
            at="/exclude",
        )


def _check_products(terms: list[list[str]], predictors: set[str], categorical: set[str]) -> None:
    seen = set()
    for place, columns in enumerate(terms):
        key = tuple(sorted(columns))
        if outside := [name for name in columns if name not in predictors]:
            detail = f"column {quoted(outside[0])} is not among the predictors; add it or remove this product"
        elif powers := [name for name in columns if name in categorical and columns.count(name) > 1]:
            detail = f"column {quoted(powers[0])} is categorical and has no powers; name it once"
        elif key in seen:
            detail = "this product is listed twice; remove one"
        else:
            seen.add(key)
            continue
        raise Refusal("bad_term", detail, at=pointer("model", "terms", place))
