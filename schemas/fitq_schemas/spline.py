"""The `spline` kind: its options and its result."""

from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import Field
from typing_extensions import TypedDict

from fitq_schemas.base import Spec, expecting
from fitq_schemas.model import Mention, Model, Scope
from fitq_schemas.problems import Refusal, pointer, quoted
from fitq_schemas.results import FitResult, Summary

FEWEST_KNOTS = 3
DEFAULT_KNOTS = 10
MOST_KNOTS = 500
MOST_KNOTS_IN_ALL = 1_000

KnotCount = Annotated[
    Annotated[int, Field(ge=FEWEST_KNOTS, le=MOST_KNOTS)] | Literal["auto"] | None,
    expecting(f'a whole number from {FEWEST_KNOTS} to {MOST_KNOTS}, or "auto"'),
]
Knots = Annotated[
    Literal["quantiles", "random"]
    | Annotated[
        list[Annotated[float, Field(ge=-1e60, le=1e60)]], Field(min_length=FEWEST_KNOTS, max_length=MOST_KNOTS)
    ],
    expecting(f'"quantiles", "random", or a list of {FEWEST_KNOTS} to {MOST_KNOTS} numbers within 1e60 of 0'),
]


class Smooth(Spec):
    """A natural cubic spline in one column, penalised by the integral of its squared second derivative."""

    column: str
    basis: Literal["cr", "cs"] = "cr"
    """`cs` penalises the straight line too, so that a useless smooth can vanish."""
    k: KnotCount = None
    """The number of knots. If omitted it is 10, lowered to fit the data; `"auto"` doubles it while it is the limit."""
    knots: Knots = "quantiles"
    """Quantiles of the distinct values, k distinct values drawn at random, or the knots themselves."""
    sp: Annotated[float, Field(ge=0, le=1e200)] | None = None
    """The smoothing parameter, on mgcv's scale. If omitted, `criterion` chooses it."""

    @property
    def fewest_knots(self) -> int:
        if isinstance(self.knots, list):
            return len(self.knots)
        return self.k if isinstance(self.k, int) else FEWEST_KNOTS

    def check_distinct(self, distinct: int, place: int) -> None:
        if distinct >= self.fewest_knots:
            return
        found = f"column {quoted(self.column)} has {distinct:,} distinct value{'s' * (distinct != 1)}"
        if distinct < FEWEST_KNOTS:
            field, detail = "column", f"{found}, and a smooth needs {FEWEST_KNOTS}; remove it, to enter it linearly"
        else:
            field, detail = "k", f'{found}, too few for {self.k} knots; use at most {distinct:,}, or omit "k"'
        raise Refusal("too_few_distinct", detail, at=pointer("model", "smooths", place, field))

    def conflict(self) -> tuple[str, str] | None:
        """An option that cannot be as it is, and why."""
        if isinstance(self.knots, list):
            if repeated := [knot for knot in self.knots if self.knots.count(knot) > 1]:
                return "knots", f"the knot {repeated[0]:g} is repeated; list each knot once"
            if self.k not in (None, len(self.knots)):
                return "k", f'{len(self.knots)} knots are listed, which settles their number; omit "k"'
        if self.k == "auto" and self.sp is not None:
            return "sp", 'the meaning of "sp" depends on the knots; omit it, or give "k" a number'
        return None


class Spline(Model):
    """A sum of penalised cubic regression splines and linear terms, as mgcv's gam fits it."""

    kind: Literal["spline"]
    smooths: list[Smooth] | None = None
    """By default, one for each numeric predictor with at least 3 distinct values. Other predictors enter linearly."""
    criterion: Literal["gcv", "reml"] = "gcv"
    gamma: Annotated[float, Field(ge=0.01, le=1e6)] = 1.0
    """Above 1, it makes the chosen fit smoother."""

    @property
    def is_random(self) -> bool:
        return any(smooth.knots == "random" for smooth in self.smooths or ())

    def named_columns(self) -> Iterable[Mention]:
        return ((smooth.column, ("smooths", place, "column")) for place, smooth in enumerate(self.smooths or ()))

    def check(self, scope: Scope) -> None:
        if not scope.numeric and not self.smooths:
            detail = (
                f"a spline needs a numeric predictor, but {quoted(scope.categorical[0])} is text or categorical; "
                'add a numeric one, or fit an "ols"'
            )
            raise Refusal("not_numeric", detail, at="/predictors")
        check_knot_total(sum(smooth.fewest_knots for smooth in self.smooths or ()))
        seen = set()
        for place, smooth in enumerate(self.smooths or ()):
            name, at = smooth.column, pointer("model", "smooths", place)
            if name in scope.categorical:
                detail = f"column {quoted(name)} is text or categorical; remove this smooth, to enter its levels"
                raise Refusal("not_numeric", detail, at=f"{at}/column")
            if name not in scope.numeric:
                detail = f'column {quoted(name)} is not a predictor; list it under "predictors", or remove this smooth'
                raise Refusal("bad_smooth", detail, at=f"{at}/column")
            if name in seen:
                raise Refusal("bad_smooth", f"column {quoted(name)} has two smooths; remove one", at=f"{at}/column")
            if conflict := smooth.conflict():
                raise Refusal("bad_smooth", conflict[1], at=f"{at}/{conflict[0]}")
            seen.add(name)
            if not isinstance(smooth.knots, list):
                smooth.check_distinct(scope.numeric[name].distinct, place)


def check_knot_total(knots: int) -> None:
    if knots > MOST_KNOTS_IN_ALL:
        detail = f"the smooths need {knots:,} knots, past the limit of {MOST_KNOTS_IN_ALL:,}; smooth fewer columns"
        raise Refusal("too_large", f'{detail}, or lower their "k"', at="/model/smooths")


class SplineSummary(Summary):
    edf: float
    gcv: float | None
    sigma: float | None


class SmoothResult(TypedDict):
    column: str
    knots: list[float]
    sp: float
    edf: float


class SplineCoefficient(TypedDict):
    """A term that depends on the others has nulls."""

    term: str
    estimate: float | None
    std_error: float | None


class SplineResult(FitResult):
    kind: Literal["spline"]
    summary: SplineSummary
    smooths: list[SmoothResult]
    coefficients: list[SplineCoefficient]
