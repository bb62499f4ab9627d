"""A stored table as callers see it, and the three ways to name a table in a request."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Discriminator, SkipValidation, Tag
from typing_extensions import TypedDict

from fitq_schemas.base import Spec, has_field
from fitq_schemas.problems import Notice

Cell = float | str | bool | None


class StoredTable(Spec):
    dataset: str
    """The id of a dataset."""


# The table reader checks cells a column at a time, far faster than pydantic would.
class InlineColumns(Spec):
    columns: SkipValidation[dict[str, list[Cell]]]


class InlineRows(Spec):
    rows: SkipValidation[list[dict[str, Cell]]]


def _data_shape(value: Any) -> str | None:
    return next((f"<{name}>" for name in ("dataset", "columns", "rows") if has_field(value, name)), None)


Data = Annotated[
    Annotated[StoredTable, Tag("<dataset>")]
    | Annotated[InlineColumns, Tag("<columns>")]
    | Annotated[InlineRows, Tag("<rows>")],
    Discriminator(
        _data_shape,
        custom_error_type="expecting",
        custom_error_message='must be {"dataset": id}, {"columns": {name: [...]}} or {"rows": [{...}]}',
    ),
]


class Column(BaseModel):
    """What is known about a column without reading its cells. Rows count from 1, below the header."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    name: str
    type: Literal["number", "text", "date"]
    missing: int
    distinct: int
    first_missing_row: int | None = None
    minimum: float | None = None
    """Dates count days since 1970 UTC."""
    maximum: float | None = None
    levels: list[str] | None = None
    """The distinct values in order, when they are few."""
    doubt: str | None = None
    """Why a fit refuses this column unless it is listed under `categorical`."""


class Dataset(TypedDict):
    """`expires_at` is null if it is kept for ever or, for an inline table, for as long as its jobs."""

    id: str
    rows: int
    columns: list[Column]
    sha256: str
    read_as: dict[str, str]
    warnings: list[Notice]
    created_at: datetime
    expires_at: datetime | None


class DatasetPage(TypedDict):
    items: list[Dataset]
    next: str | None
