"""Every model kind's spec and result."""

from typing import Annotated

from pydantic import Tag

from fitq_schemas.base import chosen_by
from fitq_schemas.gp import Gp, GpResult
from fitq_schemas.lasso import Lasso, LassoResult
from fitq_schemas.local import Local, LocalResult
from fitq_schemas.ols import Ols, OlsResult
from fitq_schemas.spline import Spline, SplineResult
from fitq_schemas.svem import Svem, SvemResult

KIND_NAMES = ("ols", "lasso", "spline", "local", "gp", "svem")
AnyModel = Annotated[
    Annotated[Ols, Tag("<ols>")]
    | Annotated[Lasso, Tag("<lasso>")]
    | Annotated[Spline, Tag("<spline>")]
    | Annotated[Local, Tag("<local>")]
    | Annotated[Gp, Tag("<gp>")]
    | Annotated[Svem, Tag("<svem>")],
    chosen_by("kind", KIND_NAMES),
]
AnyFitResult = OlsResult | LassoResult | SplineResult | LocalResult | GpResult | SvemResult
