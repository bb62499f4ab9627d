"""Upload, get, list and delete datasets."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict
from starlette.concurrency import run_in_threadpool

from fitq_schemas.base import DEFAULT_RETENTION, Retention
from fitq_schemas.datasets import Dataset, DatasetPage
from fitq_service import openapi
from fitq_service.bodies import receive_body
from fitq_service.context import context_of
from fitq_service.reading.formats import reader_for
from fitq_service.routes.paging import Paging
from fitq_service.views import dataset_view, json_response, new_dataset

router = APIRouter(prefix="/v1/datasets", tags=["datasets"])


class UploadOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    retention: Retention = DEFAULT_RETENTION
    """Seconds to keep the dataset after its upload or its last use in a fit."""


@router.post("", status_code=201, response_model=Dataset, **openapi.UPLOAD)
async def upload_dataset(request: Request, options: Annotated[UploadOptions, Query()]) -> Response:
    """Store a table. The body is the file itself, and Content-Type says which format it has."""
    context, read = context_of(request), reader_for(request.headers.get("content-type", ""))
    body = await receive_body(request, context.settings)
    table = await run_in_threadpool(lambda: new_dataset(read(body, context.settings), body))
    dataset = await context.store.create_dataset(table, options.retention)
    return json_response(dataset_view(dataset), 201, {"Location": f"{router.prefix}/{dataset.id}"})


@router.get("", response_model=DatasetPage, responses=openapi.problems(422, 503))
async def list_datasets(request: Request, query: Annotated[Paging, Query()]) -> Response:
    """Uploaded datasets, newest first. Inline tables are reached through their jobs."""
    datasets, following = await context_of(request).store.datasets(query.cursor, query.limit)
    return json_response({"items": [dataset_view(dataset) for dataset in datasets], "next": following})


@router.get("/{id}", response_model=Dataset, responses=openapi.LOOKUP_PROBLEMS)
async def get_dataset(request: Request, id: str) -> Response:
    """How the table was read, and the facts of its columns."""
    return json_response(dataset_view(await context_of(request).store.dataset(id)))


@router.delete("/{id}", status_code=204, responses=openapi.LOOKUP_PROBLEMS)
async def delete_dataset(request: Request, id: str) -> None:
    """Remove the dataset. Jobs that were already accepted still run on it."""
    await context_of(request).store.delete_dataset(id)
