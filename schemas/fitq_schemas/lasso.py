"""The `lasso` kind: its options and its result."""

from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, Literal, NotRequired, Self

from pydantic import Discriminator, Field, Tag, model_validator
from typing_extensions import TypedDict

from fitq_schemas.base import Spec, expecting, has_field
from fitq_schemas.model import Expansion, Interval, Mention, ModelWithTerms, Scope
from fitq_schemas.options import CrossValidation, RandomFolds, has_random_folds
from fitq_schemas.results import Coefficient, CrossValidationResult, FitResult

Penalty = Annotated[float, Field(ge=0, le=1e100)]
Measure = Literal["mse", "mae", "deviance", "class", "auc"]
_Lower = Annotated[float, Field(ge=-1e150, le=0)]
_Upper = Annotated[float, Field(ge=0, le=1e150)]


class GeometricGrid(Spec):
    """glmnet's grid: down from the lambda that zeroes every slope, until the fit stops improving."""

    count: int = Field(100, ge=1)
    min_ratio: float | None = Field(None, gt=0, lt=1)
    """The last lambda over the first: by default 1e-4, or 0.01 with more terms than rows."""


class ExponentialGrid(Spec):
    """Lambdas drawn from an exponential distribution with mean 1 / rate."""

    distribution: Literal["exponential"]
    rate: float = Field(ge=1e-90)
    count: int = Field(100, ge=1)


def _grid_shape(value: Any) -> str | None:
    if isinstance(value, list):
        return "<list>"
    if not isinstance(value, dict | Spec):
        return None
    return "<exponential>" if has_field(value, "distribution") or has_field(value, "rate") else "<geometric>"


Lambdas = Annotated[
    Annotated[GeometricGrid, Tag("<geometric>")]
    | Annotated[ExponentialGrid, Tag("<exponential>")]
    | Annotated[list[Penalty], Field(min_length=1), Tag("<list>")],
    Discriminator(
        _grid_shape,
        custom_error_type="expecting",
        custom_error_message='must be a list such as [0.1], or an object such as {"count": 50}',
    ),
]


class Lasso(ModelWithTerms):
    """Lasso, elastic net or ridge regression, with glmnet's objective and cv.glmnet's tuning."""

    is_selective: ClassVar[bool] = True

    kind: Literal["lasso"]
    family: Literal["gaussian", "binomial", "poisson"] = "gaussian"
    """`binomial` is logistic regression on two classes, and `poisson` is log-linear regression on counts."""
    event: Annotated[bool | float | str, expecting("one number, text, true or false")] | None = None
    """The class whose probability is modelled. Needed unless the classes are 0/1, false/true or no/yes."""
    alpha: float = Field(1.0, ge=0, le=1)
    """1 is the lasso, 0 is ridge, and between them lies the elastic net."""
    intercept: bool = True
    standardize: bool = True
    """Penalise terms as if each had standard deviation 1. Estimates are always in the data's units."""
    penalty_factors: dict[str, Annotated[float, Field(ge=0, le=1e30)]] = Field(default_factory=dict)
    """A factor on a term's penalty; 0 leaves it unpenalised. A column's name covers all its levels."""
    lower: Annotated[_Lower | dict[str, _Lower], expecting("a number <= 0, or one for each of some terms")] | None = (
        None
    )
    """A bound on every slope, or `{term: bound}`, in the data's units."""
    upper: Annotated[_Upper | dict[str, _Upper], expecting("a number >= 0, or one for each of some terms")] | None = (
        None
    )
    relax: bool = False
    """Blend each fit with the unpenalised fit on its nonzero terms: gamma * lasso + (1 - gamma) * refit."""
    gammas: list[Annotated[float, Field(ge=0, le=1)]] = Field([0.0, 0.25, 0.5, 0.75, 1.0], min_length=1, max_length=11)
    """With `relax`, the blends that cross-validation chooses among."""
    lambdas: Lambdas = GeometricGrid()
    cv: CrossValidation | None = RandomFolds()
    """`null` turns cross-validation off, and needs a single lambda."""
    select: Literal["min", "1se"] = "min"
    measure: Measure = Field(default_factory=lambda given: "mse" if given.get("family") == "gaussian" else "deviance")
    """By default `mse` for the gaussian family, and `deviance` for the others."""

    @property
    def lambda_count(self) -> int:
        return len(self.lambdas) if isinstance(self.lambdas, list) else self.lambdas.count

    @property
    def expansion(self) -> Expansion:
        return Expansion(self.terms, self.center, self.mixture, self.intercept, every_level=True)

    @property
    def folds(self) -> CrossValidation | None:
        return self.cv

    @property
    def is_random(self) -> bool:
        return has_random_folds(self.cv) or isinstance(self.lambdas, ExponentialGrid)

    def named_terms(self) -> Iterable[Mention]:
        for field in ("penalty_factors", "lower", "upper"):
            if isinstance(given := getattr(self, field), dict):
                yield from ((name, (field, name)) for name in given)

    def check(self, scope: Scope) -> None:
        scope.settings.enforce("max_lambdas", self.lambda_count, "lambdas", "ask for fewer", at="/model/lambdas")

    def why_no(self, interval: Interval) -> str | None:
        if interval != "none" and self.family != "gaussian":
            return f'a {self.family} lasso is biased on purpose; a "monte_carlo" job shows how its predictions vary'
        if interval == "confidence":
            return 'a lasso is biased on purpose; ask for "prediction", or fit "ols"'
        if interval == "prediction" and self.cv is None:
            return 'a lasso takes it from the held-out error; fit with "cv"'
        return None

    @model_validator(mode="after")
    def _something_chooses_lambda(self) -> Self:
        if self.cv is None and self.lambda_count > 1:
            raise ValueError('with "cv": null nothing chooses among lambdas; give one, as "lambdas": [0.1]')
        if self.cv is None and self.relax and len(self.gammas) > 1:
            raise ValueError('with "cv": null nothing chooses among gammas; give one, as "gammas": [0]')
        return self

    @model_validator(mode="after")
    def _options_suit_the_family(self) -> Self:
        if self.family != "binomial" and (self.event is not None or self.measure in ("class", "auc")):
            option = '"event"' if self.event is not None else f'the measure "{self.measure}"'
            raise ValueError(f'{option} is for two classes; remove it, or set "family": "binomial"')
        return self


LassoSummary = TypedDict(
    "LassoSummary",
    {
        "lambda": float,
        "lambda_min": float | None,
        "lambda_1se": float | None,
        "cv_error": float | None,
        "nonzero": int,
        "mse": float,
        "r_squared": float | None,
        "gamma": NotRequired[float],
        "deviance": NotRequired[float],
    },
)

LassoPath = TypedDict(
    "LassoPath",
    {
        "lambda": list[float],
        "nonzero": list[int],
        "mse": list[float],
        "cv_error": list[float | None],
        "cv_std_error": list[float | None],
        "coefficients": NotRequired[list[list[float]]],
    },
)


class LassoResult(FitResult):
    """`summary` and `coefficients` are at the lambda in use; `path` has one entry for each lambda."""

    kind: Literal["lasso"]
    summary: LassoSummary
    coefficients: list[Coefficient]
    path: LassoPath
    cv: CrossValidationResult | None
    event: NotRequired[str]
