"""What a Monte Carlo batch varies, and its result."""

from typing import Annotated, Literal, NotRequired

from pydantic import Field, Tag
from typing_extensions import TypedDict

from fitq_schemas.base import Spec, chosen_by
from fitq_schemas.problems import Notice, Refusal
from fitq_schemas.results import RowCounts


class BySeed(Spec):
    """Redraw the model's own randomness: folds, random lambdas, random knots, SVEM weights."""

    by: Literal["seed"] = "seed"


class Bootstrap(Spec):
    """Draw rows, or whole groups, with replacement."""

    by: Literal["bootstrap"]


class Subsample(Spec):
    """Draw rows, or whole groups, without replacement."""

    by: Literal["subsample"]
    fraction: float = Field(0.5, gt=0, lt=1)

    def size(self, units: int) -> int:
        size = round(self.fraction * units)
        if not 2 <= size < units:
            detail = f"this draws {size:,} of {units:,} rows or groups; draw 2 or more, but not all"
            raise Refusal("nothing_to_vary", detail, at="/vary/fraction")
        return size


class Noise(Spec):
    """Simulate the response."""

    by: Literal["noise"]
    mean: str | None = None
    """A column with the true mean. By default, the fit to all rows."""
    sd: float | None = Field(None, gt=0, le=1e50)
    """Of a row with the mean weight. By default, the fit's residual standard deviation."""


Vary = Annotated[
    Annotated[BySeed, Tag("<seed>")]
    | Annotated[Bootstrap, Tag("<bootstrap>")]
    | Annotated[Subsample, Tag("<subsample>")]
    | Annotated[Noise, Tag("<noise>")],
    chosen_by("by", ["seed", "bootstrap", "subsample", "noise"], "seed"),
]


class Spread(TypedDict):
    """Over the repetitions that have a value. `lower` and `upper` are the 2.5% and 97.5% quantiles."""

    mean: float | None
    sd: float | None
    lower: float | None
    upper: float | None


class Statistic(Spread):
    mc_error: float | None
    median: float | None
    values: NotRequired[list[float | None]]


class CoefficientSpread(Spread):
    term: str
    selected: float | None


class PredictionSpread(TypedDict):
    mean: list[float | None]
    sd: list[float | None]
    lower: list[float | None]
    upper: list[float | None]


class MonteCarloResult(TypedDict):
    kind: str
    rows: RowCounts
    repetitions: int
    failed: int
    statistics: dict[str, Statistic]
    coefficients: list[CoefficientSpread]
    predictions: NotRequired[PredictionSpread]
    centers: dict[str, float]
    warnings: list[Notice]
    plots: list[str]
