"""The parts of a result that all model kinds share. An undefined number is null."""

from typing import NotRequired

from typing_extensions import TypedDict

from fitq_schemas.predictions import Predictions
from fitq_schemas.problems import Notice


class RowCounts(TypedDict):
    """Of the rows that `where` chose: fitted, dropped for a gap or a weight of 0, and kept for `holdout`."""

    used: int
    dropped: int
    held_out: int


class Coefficient(TypedDict):
    term: str
    estimate: float


class FoldScore(TypedDict):
    """`value` is the fold's cell when folds come from a column."""

    fold: int
    rows: int
    error: float
    value: NotRequired[str]


class CrossValidationResult(TypedDict):
    """`assignments` (with `include: ["folds"]`) gives each used row's fold, from 1; 0 for the first block in time."""

    folds: list[FoldScore]
    assignments: NotRequired[list[int]]


class Summary(TypedDict):
    """Weighted, over the rows used."""

    mse: float | None
    r_squared: float | None


FamilyScores = TypedDict(
    "FamilyScores", {"deviance": float | None, "class": float | None, "auc": float | None}, total=False
)


class HoldoutScore(Summary, FamilyScores):
    value: float | str
    rows: int


class Residuals(TypedDict):
    """`row` counts from 1 in the table. `held_out` is the prediction made without the row's fold."""

    row: list[int]
    fitted: list[float | None]
    residual: list[float | None]
    held_out: NotRequired[list[float | None]]


class FitResult(TypedDict):
    rows: RowCounts
    holdout: NotRequired[list[HoldoutScore]]
    residuals: NotRequired[Residuals]
    predictions: NotRequired[Predictions]
    centers: dict[str, float]
    warnings: list[Notice]
    plots: list[str]
