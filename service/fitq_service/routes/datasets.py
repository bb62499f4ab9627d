"""Upload, get, list and delete datasets."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from fitq_schemas.base import DEFAULT_RETENTION, Retention
from fitq_schemas.datasets import Dataset, DatasetPage, ReadOptions
from fitq_service import openapi
from fitq_service.bodies import received
from fitq_service.context import context_of, store_of
from fitq_service.reading.formats import check_content_type
from fitq_service.routes.paging import Paging
from fitq_service.uploads import read_upload
from fitq_service.views import dataset_view, json_response
from fitq_store.blobs import cut
from fitq_store.records import NewDataset
from fitq_store.store import new_id

router = APIRouter(prefix="/v1/datasets", tags=["datasets"])


class UploadOptions(ReadOptions):
    retention: Retention = DEFAULT_RETENTION
    """Seconds to keep the dataset after its upload or its last use in a fit."""


@router.post("", status_code=201, response_model=Dataset, **openapi.UPLOAD)
async def upload_dataset(request: Request, options: Annotated[UploadOptions, Query()]) -> Response:
    """Store a table. The body is the file itself, typed by Content-Type, or a form with one `file`."""
    context, content_type = context_of(request), request.headers.get("content-type", "")
    check_content_type(content_type)
    read = partial(read_upload, content_type, ReadOptions(**options.model_dump(exclude={"retention"})))
    async with received(request, context.settings) as body:
        about, parts = await context.readers.read_apart(read, body)
        table = NewDataset(new_id("dataset"), about, cut(parts))
        dataset = await store_of(request).create_dataset(table, options.retention)
        del table, parts  # they map the body's file, which is then freed off the event loop
    return json_response(dataset_view(dataset), 201, {"Location": f"{router.prefix}/{dataset.id}"})


@router.get("", response_model=DatasetPage, responses=openapi.problems(422, 503))
async def list_datasets(request: Request, query: Annotated[Paging, Query()]) -> Response:
    """Uploaded datasets, newest first. Inline tables are reached through their jobs."""
    datasets, following = await store_of(request).datasets(query.cursor, query.limit)
    return json_response({"items": [dataset_view(dataset) for dataset in datasets], "next": following})


@router.get("/{id}", response_model=Dataset, responses=openapi.LOOKUP_PROBLEMS)
async def get_dataset(request: Request, id: str) -> Response:
    """How the table was read, and the facts of its columns."""
    return json_response(dataset_view(await store_of(request).dataset(id)))


@router.delete("/{id}", status_code=204, responses=openapi.LOOKUP_PROBLEMS)
async def delete_dataset(request: Request, id: str) -> None:
    """Remove the dataset. Jobs that were already accepted still run on it."""
    await store_of(request).delete_dataset(id)
