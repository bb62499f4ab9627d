"""The `ols` kind: its options and its result."""

from typing import ClassVar, Literal

from typing_extensions import TypedDict

from fitq_schemas.model import Expansion, ModelWithTerms
from fitq_schemas.options import CrossValidation, RandomFolds, has_random_folds
from fitq_schemas.results import CrossValidationResult, FitResult, Summary


class Ols(ModelWithTerms):
    """Least squares with its inference, as R's lm gives it, and a cross-validated error."""

    has_free_loo: ClassVar[bool] = True
    folds_only_score: ClassVar[bool] = True

    kind: Literal["ols"]
    intercept: bool = True
    center: bool = False
    """Build products and powers from columns minus their means."""
    cv: CrossValidation | None = RandomFolds()
    """`null` turns cross-validation off."""

    @property
    def expansion(self) -> Expansion:
        return Expansion(self.terms, self.center, self.mixture, self.intercept)

    @property
    def folds(self) -> CrossValidation | None:
        return self.cv

    @property
    def is_random(self) -> bool:
        return has_random_folds(self.cv)


class OlsSummary(Summary):
    sigma: float | None
    adj_r_squared: float | None
    df_residual: int
    f_statistic: float | None
    cv_error: float | None


class OlsCoefficient(TypedDict):
    """A term that depends on earlier ones has nulls."""

    term: str
    estimate: float | None
    std_error: float | None
    t: float | None
    p_value: float | None


class OlsResult(FitResult):
    kind: Literal["ols"]
    summary: OlsSummary
    coefficients: list[OlsCoefficient]
    cv: CrossValidationResult | None
