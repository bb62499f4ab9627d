"""Stored records as JSON. Specs, results and column facts are spliced in as they are, never parsed."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from hashlib import sha256
from typing import Any

import orjson
from fastapi import Response

from fitq_core.table import EPOCH, encode
from fitq_service.reading.assembly import Reading
from fitq_store.blobs import cut
from fitq_store.records import DatasetRecord, JobRecord, NewDataset
from fitq_store.store import new_id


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
        "task": "fit",
        "status": job.status,
        "created_at": _moment(job.created),
        "started_at": _moment(job.started),
        "finished_at": _moment(job.finished),
        "expires_at": _moment(job.expires),
        "attempts": job.attempts,
        "progress": {"done": int(job.status == "succeeded"), "total": 1},
        "version": job.version,
        "spec": _spliced(job.spec),
        "result": _spliced(job.result),
        "error": _spliced(job.error),
    }


def dataset_view(dataset: DatasetRecord) -> orjson.Fragment:
    own = _dumps({"id": dataset.id, "created_at": _moment(dataset.created), "expires_at": _moment(dataset.expires)})
    return orjson.Fragment(own[:-1] + b"," + dataset.about[1:])


def new_dataset(reading: Reading, body: bytes | None) -> NewDataset:
    """`sha256` is of the uploaded body or, for an inline table, of its stored form."""
    parts, digest = encode(reading.table), sha256()
    for part in parts if body is None else [body]:
        digest.update(part)
    about = reading.table.facts.model_dump(exclude_none=True) | {
        "sha256": digest.hexdigest(),
        "read_as": reading.read_as,
        "warnings": reading.warnings,
    }
    return NewDataset(new_id("dataset"), _dumps(about), cut(parts))
