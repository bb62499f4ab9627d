"""The query parameters of a listing."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from fitq_schemas.jobs import Status


class Paging(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    limit: int = Field(100, ge=1, le=1000)
    cursor: str | None = Field(None, pattern="^[0-9]{1,15}$")
    """The `next` of the page before."""


class JobFilter(Paging):
    status: Status | None = None
    label: list[Annotated[str, Field(pattern=":")]] = Field(default_factory=list, max_length=64)
    """`key:value`. A job must have every label given."""
