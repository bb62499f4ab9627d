"""The `local` kind: its options and its result."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator
from typing_extensions import TypedDict

from fitq_schemas.base import expecting
from fitq_schemas.model import Model, Scope
from fitq_schemas.problems import Refusal, listing
from fitq_schemas.results import FitResult, Summary

LARGEST_SPAN = 1000

Span = Annotated[float, Field(gt=0, le=LARGEST_SPAN)]
Spans = Annotated[
    Span | Annotated[list[Span], Field(min_length=1)] | None,
    expecting(f"a share of the rows, above 0 and at most {LARGEST_SPAN}, such as 0.3, or a list of them"),
]


class Local(Model):
    """Local polynomial regression on one numeric predictor, as locfit gives it when evaluated at every point."""

    kind: Literal["local"]
    degree: int = Field(1, ge=0, le=2)
    """0 is Nadaraya-Watson, 1 local linear, 2 local quadratic."""
    kernel: Literal["gaussian", "tricube", "epanechnikov"] = "gaussian"
    span: Spans = None
    """The share of the rows within a bandwidth of each point. GCV chooses from a list, or by default from a grid."""
    bandwidth: float | None = Field(None, ge=1e-100)
    """In place of a span, a fixed half-width in the predictor's units. The gaussian kernel's sd is this over 2.5."""

    @property
    def spans(self) -> list[float]:
        return self.span if isinstance(self.span, list) else [] if self.span is None else [self.span]

    def check(self, scope: Scope) -> None:
        scope.settings.enforce("max_lambdas", len(self.spans), "spans", "ask for fewer", at="/model/span")
        if scope.categorical:
            problem = f"cannot use the text or categorical {listing(scope.categorical)}"
        elif len(scope.numeric) != 1:
            problem = f"was given {listing(list(scope.numeric)) or 'none'}"
        else:
            return
        detail = f'"local" takes one numeric predictor, and {problem}; name one in "predictors", or fit a "spline"'
        raise Refusal("bad_predictors", detail, at="/predictors")

    @model_validator(mode="after")
    def _has_one_window(self) -> Self:
        if self.span is not None and self.bandwidth is not None:
            raise ValueError('"span" and "bandwidth" both set the window; give one of them')
        return self


class LocalSummary(Summary):
    """`span` is null with a fixed bandwidth. `gcv` and `sigma` are null if the fit passes through every row."""

    span: float | None
    gcv: float | None
    df1: float
    df2: float
    sigma: float | None


class SpanSearch(TypedDict):
    """One entry for each span tried, in the order given; none with a fixed bandwidth."""

    span: list[float]
    gcv: list[float | None]
    df1: list[float]


class LocalResult(FitResult):
    kind: Literal["local"]
    summary: LocalSummary
    search: SpanSearch
