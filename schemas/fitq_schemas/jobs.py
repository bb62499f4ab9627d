"""A job as callers see it."""

from datetime import datetime
from typing import Literal

from typing_extensions import TypedDict

from fitq_schemas.compare import CompareResult
from fitq_schemas.kinds import AnyFitResult
from fitq_schemas.monte_carlo import MonteCarloResult
from fitq_schemas.predictions import PredictResult
from fitq_schemas.problems import Notice
from fitq_schemas.requests import AnyRequest, Task

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
DeliveryStatus = Literal["pending", "delivered", "failed"]


class Progress(TypedDict):
    done: int
    total: int


class Delivery(TypedDict):
    """How the job's webhook stands. `outcome` is that of the last attempt."""

    status: DeliveryStatus
    attempts: int
    outcome: str | None


class Job(TypedDict):
    """Posting `spec` again gives the same result. In a listing, `result` is null."""

    id: str
    task: Task
    status: Status
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    expires_at: datetime | None
    attempts: int
    progress: Progress
    version: str
    spec: AnyRequest
    result: AnyFitResult | MonteCarloResult | PredictResult | CompareResult | None
    error: Notice | None
    webhook: Delivery | None


class JobPage(TypedDict):
    items: list[Job]
    next: str | None
