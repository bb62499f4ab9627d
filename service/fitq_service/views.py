"""Stored records as JSON. Specs, results and column facts are spliced in as they are, never parsed."""

from collections.abc import AsyncIterator, Mapping
from datetime import datetime, timedelta
from typing import Any

import orjson
from fastapi import Response
from fastapi.responses import StreamingResponse

from fitq_core.table import EPOCH
from fitq_store.records import DatasetRecord, JobRecord
from fitq_store.store import Store


def _moment(milliseconds: int | None) -> datetime | None:
    return None if milliseconds is None else EPOCH + timedelta(milliseconds=milliseconds)


def _spliced(document: bytes | None) -> orjson.Fragment | None:
    return None if document is None else orjson.Fragment(document)


def _dumps(content: Any) -> bytes:
    return orjson.dumps(content, option=orjson.OPT_UTC_Z)


def json_response(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(_dumps(content), status, headers, "application/json")


def job_view(job: JobRecord) -> dict[str, Any]:
    return {
        "id": job.id,
        "task": job.task,
        "status": job.status,
        "created_at": _moment(job.created),
        "started_at": _moment(job.started),
        "finished_at": _moment(job.finished),
        "expires_at": _moment(job.expires),
        "attempts": job.attempts,
        "progress": {"done": job.done, "total": job.total},
        "version": job.version,
        "spec": _spliced(job.spec),
        "error": _spliced(job.error),
        "webhook": job.webhook,
        "result": _spliced(job.first_piece or None),
    }


def job_response(store: Store, job: JobRecord, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """A result of several pieces is passed on one at a time, so that it stalls no other caller."""
    if job.result_pieces <= 1:
        return json_response(job_view(job), status, headers)
    start = _dumps(job_view(job)).removesuffix(b"}")

    async def body() -> AsyncIterator[bytes]:
        yield start
        async for piece in store.rest_of_result(job):
            yield piece
        yield b"}"

    # With the length stated, a caller notices an answer that broke off.
    length = len(start) - len(job.first_piece) + job.result_bytes + 1
    return StreamingResponse(body(), status, {**(headers or {}), "Content-Length": str(length)}, "application/json")


def dataset_view(dataset: DatasetRecord) -> orjson.Fragment:
    own = _dumps({"id": dataset.id, "created_at": _moment(dataset.created), "expires_at": _moment(dataset.expires)})
    return orjson.Fragment(own[:-1] + b"," + dataset.about[1:])
