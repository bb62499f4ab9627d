"""A comparison as fit requests: one for each model, and a frame that settles the rows and folds they share."""

from collections.abc import Iterator
from contextlib import contextmanager

from fitq_core.admission import admit
from fitq_core.response import family_of
from fitq_core.roles import assign_roles
from fitq_core.table import Facts
from fitq_schemas.compare import Measure
from fitq_schemas.lasso import Lasso
from fitq_schemas.options import fold_column
from fitq_schemas.problems import Refusal, pointer
from fitq_schemas.requests import CompareRequest, FitRequest, TableRequest
from fitq_schemas.settings import Settings


@contextmanager
def pointing_to(place: str) -> Iterator[None]:
    """A refusal that points into a fit's model points here instead."""
    try:
        yield
    except Refusal as refusal:
        if not refusal.errors or not (at := refusal.errors[0]["pointer"]).startswith("/model"):
            raise
        raise Refusal(refusal.code, refusal.errors[0]["detail"], at=place + at.removeprefix("/model")) from None


def _fit(request: CompareRequest, **changes: object) -> FitRequest:
    return FitRequest.model_validate({name: getattr(request, name) for name in TableRequest.model_fields} | changes)


def entry(request: CompareRequest, name: str, facts: Facts) -> FitRequest:
    """No model may predict by default from a column that sets any folds."""
    folds = [request.cv, *(model.folds for model in request.models.values())]
    taken = [named[1] for named in map(fold_column, folds) if named and named[1] in facts.by_name]
    return _fit(request, model=request.models[name], exclude=request.exclude + taken * (request.predictors is None))


def frame(request: CompareRequest, facts: Facts, settings: Settings) -> FitRequest:
    """It uses every model's predictors, and is never fitted."""
    predictors: dict[str, None] = {}
    refusals = []
    for name in request.models:
        try:
            with pointing_to(pointer("models", name)):
                admitted = admit(entry(request, name, facts), facts, None, settings)
            predictors |= dict.fromkeys(assign_roles(admitted, facts).predictors)
        except Refusal as refusal:
            refusals.append(refusal)
    if not predictors:
        raise refusals[0]
    families = [model for model in request.models.values() if getattr(model, "family", "gaussian") != "gaussian"]
    response = families[0].model_dump(include={"family", "event"}) if families else {}
    model = Lasso.model_validate({"kind": "lasso", "cv": request.cv, **response})
    return _fit(request, model=model, predictors=list(predictors))


def measure_of(request: CompareRequest, family: str) -> Measure:
    if request.measure in ("class", "auc") and family != "binomial":
        detail = f'"{request.measure}" scores classes; compare a lasso of the family "binomial", or use "mse"'
        raise Refusal("invalid_request", detail, at="/measure")
    return request.measure or ("mse" if family == "gaussian" else "deviance")


def admit_comparison(request: CompareRequest, facts: Facts, settings: Settings) -> CompareRequest:
    """Only what all models share is refused. One that cannot be fitted is reported in the result."""
    shared = frame(request, facts, settings)
    with pointing_to(""):
        cv = admit(shared, facts, None, settings).model.folds
    return request.model_copy(update={"cv": cv, "measure": measure_of(request, family_of(shared))})
