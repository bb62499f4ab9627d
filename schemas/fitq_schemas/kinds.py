"""Every model kind. The kind `ols` has the module `ols`, with the spec `Ols` and the result `OlsResult`."""

from functools import reduce
from importlib import import_module
from operator import or_
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Tag

from fitq_schemas.base import chosen_by
from fitq_schemas.model import Model
from fitq_schemas.results import FitResult

KIND_NAMES = ("ols", "lasso", "spline", "local", "gp", "svem")


def _class_of(kind: str, suffix: str = "") -> Any:
    return getattr(import_module(f"fitq_schemas.{kind}"), kind.title() + suffix)


def spec_of(kind: str) -> type[Model]:
    spec: type[Model] = _class_of(kind)
    return spec


if TYPE_CHECKING:
    AnyModel = Model
    AnyFitResult = FitResult
else:
    _SPECS = (Annotated[spec_of(kind), Tag(f"<{kind}>")] for kind in KIND_NAMES)
    AnyModel = Annotated[reduce(or_, _SPECS), chosen_by("kind", KIND_NAMES)]
    AnyFitResult = reduce(or_, (_class_of(kind, "Result") for kind in KIND_NAMES))
