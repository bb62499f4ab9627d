"""A request for predictions, and its answer."""

from typing import NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from fitq_schemas.base import Seed, Spec
from fitq_schemas.datasets import Data
from fitq_schemas.model import Interval


class PredictionOptions(Spec):
    interval: Interval = "none"
    """`confidence` bounds the mean, and `prediction` a new observation."""
    level: float = Field(0.95, gt=0, lt=1)
    draws: int = Field(0, ge=0)
    """For `gp`: how many random functions to draw."""
    seed: Seed | None = None
    """For the draws."""
    prior: bool = False
    """For `gp`: ignore the observations."""


class PredictionInFit(PredictionOptions):
    data: Data | None = None
    """By default the rows used."""


class PredictionRequest(PredictionOptions):
    data: Data


class Predictions(TypedDict):
    """One entry for each row, in order. A row with a gap has null."""

    mean: list[float | None]
    std_error: NotRequired[list[float | None]]
    lower: NotRequired[list[float | None]]
    upper: NotRequired[list[float | None]]
    extrapolated: list[bool | None]
    draws: NotRequired[list[list[float | None]]]


class PredictResult(TypedDict):
    predictions: Predictions
