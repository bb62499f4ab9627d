"""A request for a fit, and the job that it becomes."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field
from typing_extensions import TypedDict

from fitq_schemas.base import DAY, DEFAULT_RETENTION, Retention, Spec, expecting
from fitq_schemas.datasets import Data
from fitq_schemas.lasso import Lasso, LassoResult
from fitq_schemas.results import Notice

SEEDS = 2**53

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Extra = Literal["folds", "path_coefficients"]
Value = Annotated[bool | float | str, expecting("one number, text, true or false")]
LabelKey = Annotated[
    str, Field(pattern="^[^:]+$", max_length=200), expecting("a key of 1 to 200 characters, with no colon")
]


class FitRequest(Spec):
    task: Literal["fit"] = "fit"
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
    where: dict[str, Value] = Field(default_factory=dict)
    """Use only the rows that have these values."""
    missing: Literal["error", "drop"] = "error"
    """What to do about a row with a gap in a column in use."""
    model: Lasso
    include: list[Extra] = Field(default_factory=list)
    """Bulky extras to add to the result."""
    seed: int | None = Field(None, ge=0, lt=SEEDS)
    """Drawn when omitted."""
    labels: dict[LabelKey, Annotated[str, Field(max_length=1000)]] = Field(default_factory=dict, max_length=64)
    time_limit: float = Field(3600.0, gt=0, le=365 * DAY)
    """Seconds from the first start."""
    retention: Retention = float(DEFAULT_RETENTION)
    """Seconds to keep the job after it ends."""


class Progress(TypedDict):
    done: int
    total: int


class Job(TypedDict):
    """Posting `spec` again gives the same result. In a listing, `result` is null."""

    id: str
    task: Literal["fit"]
    status: Status
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    expires_at: datetime | None
    attempts: int
    progress: Progress
    version: str
    spec: FitRequest
    result: LassoResult | None
    error: Notice | None


class JobPage(TypedDict):
    items: list[Job]
    next: str | None
