"""The `lasso` kind: its options and its result."""

from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, Literal, NotRequired, Self

from pydantic import Discriminator, Field, Tag, model_validator
from typing_extensions import TypedDict

from fitq_schemas.base import Spec, has_field
from fitq_schemas.model import Expansion, Interval, Mention, ModelWithTerms, Scope
from fitq_schemas.options import CrossValidation, RandomFolds, has_random_folds
from fitq_schemas.results import Coefficient, CrossValidationResult, FitResult

Penalty = Annotated[float, Field(ge=0, le=1e100)]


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
    family: Literal["gaussian"] = "gaussian"
    alpha: float = Field(1.0, ge=0, le=1)
    """1 is the lasso, 0 is ridge, and between them lies the elastic net."""
    intercept: bool = True
    standardize: bool = True
    """Penalise terms as if each had standard deviation 1. Estimates are always in the data's units."""
    penalty_factors: dict[str, Annotated[float, Field(ge=0, le=1e30)]] = Field(default_factory=dict)
    """A factor on a term's penalty; 0 leaves it unpenalised. A column's name covers all its levels."""
    lambdas: Lambdas = GeometricGrid()
    cv: CrossValidation | None = RandomFolds()
    """`null` turns cross-validation off, and needs a single lambda."""
    select: Literal["min", "1se"] = "min"
    measure: Literal["mse", "mae"] = "mse"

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
        return ((name, ("penalty_factors", name)) for name in self.penalty_factors)

    def check(self, scope: Scope) -> None:
        scope.settings.enforce("max_lambdas", self.lambda_count, "lambdas", "ask for fewer", at="/model/lambdas")

    def why_no(self, interval: Interval) -> str | None:
        if interval == "confidence":
            return 'a lasso is biased on purpose; ask for "prediction", or fit "ols"'
        if interval == "prediction" and self.cv is None:
            return 'a lasso takes it from the held-out error; fit with "cv"'
        return None

    @model_validator(mode="after")
    def _something_chooses_lambda(self) -> Self:
        if self.cv is None and self.lambda_count > 1:
            raise ValueError('with "cv": null nothing chooses among lambdas; give one, as "lambdas": [0.1]')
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
