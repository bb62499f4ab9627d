"""Which columns a request uses, for what, and whether each can serve. Needs only column facts."""

from collections.abc import Iterator
from dataclasses import dataclass

from fitq_core.refusals import LARGEST_VALUE, SMALLEST_SPREAD, check_range
from fitq_core.response import check_response, family_of
from fitq_core.table import Facts
from fitq_schemas.datasets import Column
from fitq_schemas.model import Mention
from fitq_schemas.options import TimeFolds
from fitq_schemas.problems import Refusal, pointer, quoted, suggestion
from fitq_schemas.requests import ModelRequest

NUMERIC_SIDES = {("weights",), ("vary", "mean"), ("model", "cv", "time")}


@dataclass(frozen=True)
class Roles:
    predictors: list[str]
    categorical: list[str]  # the predictors that enter as levels
    in_use: list[str]  # a gap in one of these matters


def assign_roles(request: ModelRequest, facts: Facts) -> Roles:
    columns = facts.by_name
    for name, steps in _mentions(request):
        if name not in columns:
            detail = f"no column {quoted(name)} in this table; {suggestion(name, columns)}"
            raise Refusal("unknown_column", detail, at=pointer(*steps))
    sides = list(request.side_columns())
    predictors = _predictors(request, facts, [name for name, _ in sides])

    in_use = [request.response, *predictors, *(name for name, _ in sides)]
    if family_of(request) != "binomial":
        _check_numbers(columns[request.response], request, "/response")
    if family_of(request) != "gaussian":
        may_drop = request.where or request.weights is not None or any(columns[name].missing for name in in_use)
        check_response(request, columns[request.response], not may_drop)
    for name, steps in sides:
        if steps in NUMERIC_SIDES:
            _check_numbers(columns[name], request, pointer(*steps))
    if request.group is not None and isinstance(request.model.folds, TimeFolds):
        detail = "folds in time order would split a group, or train on its future; use one of the two"
        raise Refusal("conflicting_roles", detail, at="/group")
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
    expansion = request.model.expansion
    if isinstance(expansion.terms, list):
        _check_products(expansion.terms, set(predictors), set(categorical))
    for place, name in enumerate(expansion.mixture):
        if name in categorical or name not in predictors or name in expansion.mixture[:place]:
            detail = f"column {quoted(name)} must be a numeric predictor, and be listed once"
            raise Refusal("bad_mixture", detail, at=pointer("model", "mixture", place))
    return Roles(predictors, categorical, in_use)


def _mentions(request: ModelRequest) -> Iterator[Mention]:
    yield request.response, ("response",)
    for field in ("predictors", "exclude", "categorical"):
        for place, name in enumerate(getattr(request, field) or ()):
            yield name, (field, place)
    yield from request.side_columns()
    for name in request.where:
        yield name, ("where", name)
    for name, steps in request.model.named_columns():
        yield name, ("model", *steps)


def _predictors(request: ModelRequest, facts: Facts, sides: list[str]) -> list[str]:
    terms, left_out = request.model.expansion.terms, {request.response, *request.exclude}
    if request.predictors is not None:
        seen = set()
        for place, name in enumerate(request.predictors):
            if name == request.response or name in seen:
                role = "is listed twice" if name in seen else "is the response"
                detail = f"column {quoted(name)} {role}; remove it here"
                raise Refusal("conflicting_roles", detail, at=pointer("predictors", place))
            seen.add(name)
    elif not isinstance(terms, list):
        left_out.update(sides, request.where)
    listed = facts.by_name if request.predictors is None else request.predictors
    predictors = [name for name in listed if name not in left_out]
    if isinstance(terms, list):
        in_terms = {name for columns in terms for name in columns}
        return [name for name in predictors if name in in_terms]
    if not predictors:
        detail = "no column is left to predict with; add one to the table or name one here"
        raise Refusal("no_predictors", detail, at="/predictors")
    return predictors


def _check_numbers(column: Column, request: ModelRequest, at: str) -> None:
    if column.doubt:
        problem = column.doubt
    elif column.type == "text":
        example = f", such as {quoted(column.levels[0])}" if column.levels else ""
        problem = f"holds text{example}; code it as numbers or choose another column"
        if at == "/response" and column.distinct == 2:
            problem += ', or fit a "lasso" with "family": "binomial"'
    elif column.name in request.categorical:
        problem = 'is listed under "categorical"; remove it there'
    else:
        return check_range(column.name, column.minimum or 0, column.maximum or 0, at)
    raise Refusal("not_numeric", f"numbers are needed, but column {quoted(column.name)} {problem}", at=at)


def _check_not_identifier(column: Column, request: ModelRequest, rows: int) -> None:
    by_default = request.predictors is None and not isinstance(request.model.expansion.terms, list)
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
