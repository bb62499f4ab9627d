"""The requests that become jobs."""

from collections.abc import Iterator
from typing import Annotated, Literal, get_args

from pydantic import Field, Tag, TypeAdapter

from fitq_schemas.base import DAY, DEFAULT_RETENTION, Retention, Seed, Spec, chosen_by, expecting
from fitq_schemas.compare import Measure
from fitq_schemas.datasets import Data
from fitq_schemas.kinds import AnyModel
from fitq_schemas.model import Mention
from fitq_schemas.monte_carlo import BySeed, Noise, Vary
from fitq_schemas.options import CrossValidation, RandomFolds, fold_column
from fitq_schemas.predictions import PredictionInFit, PredictionRequest

Value = Annotated[bool | float | str, expecting("one number, text, true or false")]
LabelKey = Annotated[
    str, Field(pattern="^[^:]+$", max_length=200), expecting("a key of 1 to 200 characters, with no colon")
]


class JobOptions(Spec):
    labels: dict[LabelKey, Annotated[str, Field(max_length=1000)]] = Field(default_factory=dict, max_length=64)
    time_limit: float = Field(3600.0, gt=0, le=365 * DAY)
    """Seconds from the first start."""
    retention: Retention = float(DEFAULT_RETENTION)
    """Seconds to keep the job after it ends."""
    webhook: str | None = Field(None, max_length=2000)
    """A URL to POST to when the job ends. The operator must have allowed its host."""


class Holdout(Spec):
    """Fit the rows that have the value `training`, and score the rows of every other value."""

    column: str
    training: Value


class TableRequest(JobOptions):
    data: Data
    response: str
    """The column to explain."""
    predictors: list[str] | None = None
    """By default every column, in table order, that is not excluded and has no other role."""
    exclude: list[str] = Field(default_factory=list)
    categorical: list[str] = Field(default_factory=list)
    """Numeric columns to treat as levels. Text columns always are."""
    weights: str | None = None
    """A column of weights >= 0. Rows of weight 0 are dropped."""
    group: str | None = None
    """Rows with the same value in this column stay together in every fold and resample."""
    where: dict[str, Value] = Field(default_factory=dict)
    """Use only the rows that have these values."""
    missing: Literal["error", "drop"] = "error"
    """What to do about a row with a gap in a column in use."""
    seed: Seed | None = None
    """Drawn when omitted."""


class ModelRequest(TableRequest):
    model: AnyModel
    holdout: Holdout | None = None
    predict: PredictionInFit | None = None

    def side_columns(self) -> Iterator[Mention]:
        """The columns in use that are neither response nor predictor."""
        if self.weights is not None:
            yield self.weights, ("weights",)
        if self.group is not None:
            yield self.group, ("group",)
        if self.holdout is not None:
            yield self.holdout.column, ("holdout", "column")
        if named := fold_column(self.model.folds):
            yield named[1], ("model", "cv", named[0])


class FitRequest(ModelRequest):
    task: Literal["fit"] = "fit"
    include: list[Literal["folds", "path_coefficients", "residuals"]] = Field(default_factory=list)
    """Bulky extras to add to the result."""


class MonteCarloRequest(ModelRequest):
    """The same fit many times over, to see how much it varies."""

    task: Literal["monte_carlo"]
    repetitions: int = Field(ge=1)
    vary: Vary = BySeed()
    include: list[Literal["values"]] = Field(default_factory=list)
    """`values` adds each statistic's value in every repetition."""

    def side_columns(self) -> Iterator[Mention]:
        yield from super().side_columns()
        if isinstance(self.vary, Noise) and self.vary.mean is not None:
            yield self.vary.mean, ("vary", "mean")


class PredictRequest(PredictionRequest, JobOptions):
    """Predictions from a finished fit, for a table of any size."""

    task: Literal["predict"]
    fit: str
    """The id of the fit's job."""


class CompareRequest(TableRequest):
    """Rank models on the same folds, each tuned inside the training rows alone."""

    task: Literal["compare"]
    models: dict[Annotated[str, Field(min_length=1, max_length=200)], AnyModel] = Field(min_length=1, max_length=100)
    cv: CrossValidation = RandomFolds()
    measure: Measure | None = None
    """By default `mse`, or `deviance` if a model is binomial or Poisson."""


Task = Literal["fit", "monte_carlo", "predict", "compare"]
AnyRequest = Annotated[
    Annotated[FitRequest, Tag("<fit>")]
    | Annotated[MonteCarloRequest, Tag("<monte_carlo>")]
    | Annotated[PredictRequest, Tag("<predict>")]
    | Annotated[CompareRequest, Tag("<compare>")],
    chosen_by("task", get_args(Task), "fit"),
]
REQUESTS: TypeAdapter[AnyRequest] = TypeAdapter(AnyRequest)
