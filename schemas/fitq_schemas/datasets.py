"""A stored table as callers see it, and the three ways to name a table in a request."""

from datetime import datetime
from typing import Annotated, Any, Literal, NotRequired, Self

from pydantic import BaseModel, ConfigDict, Discriminator, Field, SkipValidation, Tag, model_validator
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
    local_times: str | None = None
    """The zone in which its times without an offset were read, if it has any."""
    doubt: str | None = None
    """Why a fit refuses this column unless it is listed under `categorical`."""


class ReadOptions(BaseModel):
    """How to read a file. Whatever is left out is found from the file itself."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    charset: str | None = Field(None, pattern=r"^[\w.:-]{1,40}$")
    """The encoding of a text file that is not in UTF-8, UTF-16 or Windows-1252."""
    delimiter: str | None = Field(None, pattern=r"^([\t !#-/:-@\[-`{-~]|tab|space|comma|semicolon)$")
    """What stands between cells: one punctuation mark, `tab` or `space`."""
    decimal: Literal[".", ","] | None = None
    thousands: Literal[",", ".", "'", " ", "space", "none"] | None = None
    skip_rows: int | None = Field(None, ge=0, le=1_000_000)
    """How many lines stand above the header."""
    date_format: str | None = Field(None, pattern="%[YyxcG]", max_length=100)
    """A strptime pattern, such as `%d/%m/%Y`."""
    timezone: str | None = Field(None, pattern=r"^[A-Za-z0-9_/+:-]{1,60}$")
    """Of times without an offset: a name such as `Europe/Berlin`, or an offset. By default UTC."""
    gap: str | None = Field(None, max_length=100)
    """A word that means a gap among text, such as R's `NA`."""
    sheet: str | None = Field(None, max_length=100)
    """A workbook's sheet, by name or by number from 1. By default the first that holds a table."""

    @model_validator(mode="after")
    def _marks_differ(self) -> Self:
        if self.decimal is not None and self.decimal == self.thousands:
            raise ValueError('"decimal" and "thousands" are the same mark; change one')
        return self


class ReadAs(TypedDict):
    """The choices that the file needed. Each but `format` is a parameter of the upload too."""

    format: Literal["csv", "json", "jsonl", "parquet", "arrow", "xlsx"]
    charset: NotRequired[str]
    delimiter: NotRequired[str]
    decimal: NotRequired[str]
    thousands: NotRequired[str]
    skip_rows: NotRequired[int]
    date_format: NotRequired[str]
    timezone: NotRequired[str]
    gap: NotRequired[str]
    sheet: NotRequired[str]


class Dataset(TypedDict):
    """`expires_at` is null if it is kept for ever or, for an inline table, for as long as its jobs.

    `timezone` is there if the upload gave one.
    """

    id: str
    rows: int
    columns: list[Column]
    timezone: NotRequired[str]
    sha256: str
    read_as: ReadAs
    warnings: list[Notice]
    created_at: datetime
    expires_at: datetime | None


class DatasetPage(TypedDict):
    items: list[Dataset]
    next: str | None
