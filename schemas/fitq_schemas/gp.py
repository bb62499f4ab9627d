"""The `gp` kind: its options and its result."""

from collections.abc import Iterable
from typing import Annotated, ClassVar, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from fitq_schemas.base import expecting
from fitq_schemas.model import Expansion, Mention, Model, Scope
from fitq_schemas.problems import Refusal, listing, pointer, quoted
from fitq_schemas.results import FitResult, Summary

# Within these, the square of one scale over another stays finite.
LEAST_SCALE, GREATEST_SCALE = 1e-70, 1e70
MOST_TERMS = 500
MOST_EXACT_POINTS = 15_000

_Scale = Annotated[float, Field(ge=LEAST_SCALE, le=GREATEST_SCALE)]
_RANGE = f"from {LEAST_SCALE:g} to {GREATEST_SCALE:g}"
Scale = Annotated[_Scale, expecting(f"a positive number, {_RANGE}")]
Kernel = Literal["matern52", "matern32", "matern12", "squared_exponential", "rational_quadratic", "periodic"]
Lengths = Annotated[
    _Scale | dict[str, _Scale], expecting(f"a positive number {_RANGE}, or one for each column by name")
]
NoiseSd = Annotated[_Scale | Annotated[float, Field(ge=0, le=0)], expecting(f"0, or a number {_RANGE}")]


class Gp(Model):
    """Gaussian process regression. A hyperparameter is fixed if given, in the data's units, and fitted if omitted."""

    has_draws: ClassVar[bool] = True

    kind: Literal["gp"]
    kernel: Kernel = "matern52"
    length_scale: Lengths | None = None
    """One for all columns, or by column; those left out are fitted."""
    signal_sd: Scale | None = None
    noise_sd: NoiseSd | None = None
    """Of a row with the mean weight. With 0 the fit passes through every row."""
    shape: Annotated[float, Field(ge=1e-6, le=1e12)] | None = None
    """Of the rational quadratic kernel."""
    period: Scale | None = None
    """Of the periodic kernel."""
    mean: Annotated[float, Field(ge=-GREATEST_SCALE, le=GREATEST_SCALE)] | None = None
    """Of the prior. By default the response's weighted mean."""
    method: Literal["auto", "exact", "inducing_points"] = "auto"
    """`auto` is exact up to 5,000 distinct rows."""
    inducing_points: Annotated[int, Field(ge=1, le=3_000)] | None = None
    """The most that an approximate fit may use. By default 1,000, and fewer beyond 20,000 distinct rows."""

    @property
    def expansion(self) -> Expansion:
        return Expansion(every_level=True)

    def named_columns(self) -> Iterable[Mention]:
        return [(name, ("length_scale", name)) for name in self._named_lengths]

    @property
    def _named_lengths(self) -> dict[str, float]:
        return self.length_scale if isinstance(self.length_scale, dict) else {}

    def length_of(self, column: str) -> float | None:
        return self.length_scale.get(column) if isinstance(self.length_scale, dict) else self.length_scale

    def check(self, scope: Scope) -> None:
        predictors = [*scope.numeric, *scope.categorical]
        for option, kernel in (("shape", "rational_quadratic"), ("period", "periodic")):
            if getattr(self, option) is not None and self.kernel != kernel:
                detail = f'only the kernel "{kernel}" has a {option}; choose that kernel, or remove this option'
                raise Refusal("unused_option", detail, at=f"/model/{option}")
        if self.method == "exact" and self.inducing_points is not None:
            detail = 'an exact fit has no inducing points; remove this option, or change "method"'
            raise Refusal("unused_option", detail, at="/model/inducing_points")
        if self.kernel == "periodic" and (len(predictors) > 1 or scope.categorical):
            detail = f"the periodic kernel takes one numeric predictor, not {listing(predictors)}"
            raise Refusal("bad_predictors", f"{detail}; name one, or choose another kernel", at="/predictors")
        for name in self._named_lengths:
            if name not in predictors:
                detail = f"column {quoted(name)} is not a predictor; choose from {listing(predictors)}"
                raise Refusal("unknown_column", detail, at=pointer("model", "length_scale", name))
        check_term_count(len(predictors))


def check_term_count(count: int) -> None:
    if count > MOST_TERMS:
        detail = f"a gp takes at most {MOST_TERMS} numeric predictors and levels, and there are {count:,}"
        raise Refusal("too_large", f"{detail}; use fewer, or fit a lasso", at="/predictors")


class GpSummary(Summary):
    log_marginal_likelihood: float | None
    signal_sd: float
    noise_sd: float
    shape: NotRequired[float | None]
    period: NotRequired[float | None]


class Approximation(TypedDict):
    """What the inducing points leave out. In an exact fit the last three would be 0."""

    inducing_points: int
    blocks: NotRequired[int]
    hyperparameter_rows: int
    unexplained_sd: float
    share_of_variance: float
    likelihood_gap: float | None


class GpResult(FitResult):
    kind: Literal["gp"]
    summary: GpSummary
    mean: float
    length_scales: dict[str, float | None]
    approximation: Approximation | None
