"""The parts of a result that all model kinds share. An undefined number is null."""

from typing import NotRequired

from typing_extensions import TypedDict


class Notice(TypedDict):
    """A job's error, or a warning: a stable code, and the cause with the way out."""

    code: str
    detail: str


class RowCounts(TypedDict):
    """Of the rows that `where` chose: fitted, and dropped for a gap or a weight of 0."""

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
    """`assignments` (with `include: ["folds"]`) gives each used row's fold, from 1."""

    folds: list[FoldScore]
    assignments: NotRequired[list[int]]


class FitResult(TypedDict):
    rows: RowCounts
    centers: dict[str, float]
    warnings: list[Notice]
    plots: list[str]
