"""Forgiving column names: one that matches no column, but just one when case, spaces and Unicode form are ignored."""

import re
from collections.abc import Iterator
from typing import Any, TypeVar

from pydantic import ValidationError

from fitq_core.table import Facts
from fitq_schemas.model import Mention, Model, Steps
from fitq_schemas.options import fold_column
from fitq_schemas.problems import Refusal, pointer, quoted
from fitq_schemas.requests import TableRequest

# One factor of a term: a column with its power or its level.
FACTOR = re.compile(r"([^:\[^]+)((?:\^\d+|\[[^\]]*\])?(?::|$))")

Request = TypeVar("Request", bound=TableRequest)


def _models(request: TableRequest) -> Iterator[tuple[Model, Steps]]:
    for field, value in vars(request).items():
        if isinstance(value, Model):
            yield value, (field,)
        elif field == "models":
            yield from ((model, (field, name)) for name, model in value.items())


def _columns(request: TableRequest) -> Iterator[Mention]:
    for field in ("response", "weights", "group"):
        if (name := getattr(request, field)) is not None:
            yield name, (field,)
    for field in ("predictors", "exclude", "categorical"):
        yield from ((name, (field, place)) for place, name in enumerate(getattr(request, field) or ()))
    yield from ((name, ("where", name)) for name in request.where)
    yield from getattr(request, "side_columns", tuple)()
    if named := fold_column(getattr(request, "cv", None)):
        yield named[1], ("cv", named[0])
    for model, at in _models(request):
        yield from ((name, (*at, *steps)) for name, steps in model.named_columns())
        if named := fold_column(model.folds):
            yield named[1], (*at, "cv", named[0])


def _exact(name: str, facts: Facts) -> str:
    column = facts.find(name)
    return name if column is None else column.name


def _exact_term(term: str, facts: Facts) -> str:
    factors = FACTOR.findall(term)
    if term in facts.by_name or "".join(map("".join, factors)) != term or not all(facts.find(f[0]) for f in factors):
        return _exact(term, facts)
    return "".join(_exact(name, facts) + rest for name, rest in factors)


def _replace(document: Any, steps: Steps, name: str, exact: str) -> None:
    """The name is the value at these steps, or else the last of them, as a key."""
    for step in steps[:-1]:
        document = document[step]
    if steps[-1] != name or (document[name] == name and steps[:-1] != ("where",)):
        document[steps[-1]] = exact
    elif exact in document:
        raise Refusal("conflicting_roles", f"{quoted(exact)} is named twice; keep one", at=pointer(*steps))
    else:
        document[exact] = document.pop(name)


def with_exact_names(request: Request, facts: Facts) -> Request:
    """The request in the table's own spelling. A name that means no column stays, for the checks that follow."""
    known = facts.by_name
    exact = {steps: (name, _exact(name, facts)) for name, steps in _columns(request) if name not in known}
    for model, at in _models(request):
        exact |= {(*at, *steps): (term, _exact_term(term, facts)) for term, steps in model.named_terms()}
    if not (changes := {steps: names for steps, names in exact.items() if names[0] != names[1]}):
        return request
    document = request.model_dump()
    for steps, names in changes.items():
        _replace(document, steps, *names)
    try:
        return type(request).model_validate(document)
    except ValidationError as error:  # two spellings of one column, where it may be named once
        raise Refusal("conflicting_roles", error.errors()[0]["msg"], at=pointer(*next(iter(changes)))) from None
