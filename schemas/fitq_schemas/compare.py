"""The result of comparing models."""

from typing import Literal

from typing_extensions import TypedDict

from fitq_schemas.problems import Notice
from fitq_schemas.results import RowCounts

Measure = Literal["mse", "mae", "deviance", "class", "auc"]


class Rank(TypedDict):
    """`difference` is to the best model. Standard errors are the sd over folds, over the root of their number."""

    name: str
    cv_error: float
    std_error: float | None
    difference: float
    difference_std_error: float | None
    fold_errors: list[float | None]


class Unranked(Notice):
    name: str


class CompareResult(TypedDict):
    rows: RowCounts
    measure: Measure
    ranking: list[Rank]
    unranked: list[Unranked]
    warnings: list[Notice]
    plots: list[str]
