"""Options that several model kinds take: terms and folds."""

from typing import Annotated, Any, Literal

from pydantic import Discriminator, Field, Tag

from fitq_schemas.base import Spec, expecting, has_field

DEFAULT_FOLDS = 10

Product = Annotated[list[str], Field(min_length=1, max_length=20)]
Terms = Annotated[
    Literal["linear", "interactions", "quadratic"] | Annotated[list[Product], Field(min_length=1)],
    expecting(
        '"linear", "interactions", "quadratic", or a list of products of 1 to 20 columns, such as [["a"], ["a", "b"]]'
    ),
]


class RandomFolds(Spec):
    folds: Annotated[
        Annotated[int, Field(ge=2)] | Literal["loo", "auto"],
        expecting('a whole number of at least 2, "loo" or "auto"'),
    ] = "auto"
    """How many folds. `loo` gives every row or group its own; `auto` is 10, or `loo` with fewer."""


class ColumnFolds(Spec):
    column: str
    """Rows with the same value in this column share a fold."""


class TimeFolds(Spec):
    """The rows, in order of time, are cut into folds + 1 blocks. Each is predicted from those before it."""

    time: str
    folds: int = Field(5, ge=2)


def _folds_shape(value: Any) -> str:
    return "<column>" if has_field(value, "column") else "<time>" if has_field(value, "time") else "<random>"


CrossValidation = Annotated[
    Annotated[RandomFolds, Tag("<random>")]
    | Annotated[ColumnFolds, Tag("<column>")]
    | Annotated[TimeFolds, Tag("<time>")],
    Discriminator(_folds_shape),
]


def fold_column(cv: CrossValidation | None) -> tuple[str, str] | None:
    """The field of `cv` that names a column, and that column."""
    if isinstance(cv, ColumnFolds):
        return "column", cv.column
    return ("time", cv.time) if isinstance(cv, TimeFolds) else None


def has_random_folds(cv: CrossValidation | None) -> bool:
    return isinstance(cv, RandomFolds) and cv.folds != "loo"
