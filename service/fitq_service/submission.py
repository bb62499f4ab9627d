"""From the body of a POST to a stored job."""

import logging
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

import orjson
from pydantic import ValidationError

from fitq_core.admission import admit
from fitq_core.table import Facts
from fitq_schemas.datasets import InlineColumns, StoredTable
from fitq_schemas.jobs import SEEDS, FitRequest
from fitq_schemas.problems import Refusal
from fitq_schemas.settings import Settings
from fitq_service.bodies import Body
from fitq_service.context import Context
from fitq_service.errors import invalid_request
from fitq_service.reading.documents import parse_json, read_columns, read_rows
from fitq_service.uploads import stored_form
from fitq_store.blobs import Piece, cut
from fitq_store.records import Idempotency, JobRecord, NewDataset
from fitq_store.store import Store, new_id

# Beside an inline table's cells, a request may have this many values of its own.
SPEC_VALUES = 50_000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Parsed:
    """An inline table has left the request, which names the dataset that it will become."""

    request: FitRequest
    dataset: str
    inline: tuple[bytes, Facts] | None = None


def _check_spec_size(document: Any, settings: Settings) -> None:
    if isinstance(document, dict) and isinstance(data := document.get("data"), dict):
        document = document | {"data": data | {"columns": None, "rows": None}}
    try:
        size = len(orjson.dumps(document))
    except orjson.JSONEncodeError:
        raise Refusal("malformed_json", "the body is nested too deeply; simplify it") from None
    settings.enforce("max_spec_bytes", size, "bytes in the request, without its table,", "shorten its lists")


def _parse(body: bytes, settings: Settings) -> tuple[_Parsed, Sequence[Piece]]:
    document = parse_json(body, settings, SPEC_VALUES)
    if len(body) > settings.max_spec_bytes:
        _check_spec_size(document, settings)
    try:
        request = FitRequest.model_validate(document)
    except ValidationError as error:
        raise invalid_request(error.errors(include_url=False)) from None
    data = request.data
    if isinstance(data, StoredTable):
        return _Parsed(request, data.dataset), []
    try:
        if isinstance(data, InlineColumns):
            reading = read_columns(data.columns, settings)
        else:
            reading = read_rows(data.rows, settings)
    except Refusal as refusal:
        raise Refusal(refusal.code, refusal.detail, at="/data") from None
    dataset, (about, parts) = new_id("dataset"), stored_form(reading, None)
    request = request.model_copy(update={"data": StoredTable(dataset=dataset)})
    return _Parsed(request, dataset, (about, reading.table.facts)), parts


def _fingerprint(parsed: _Parsed) -> str:
    """Equal for requests that differ only in spacing, in the order of fields, or in stating a default."""
    digest = sha256(orjson.dumps(parsed.request.model_dump(exclude={"data"}), option=orjson.OPT_SORT_KEYS))
    digest.update(parsed.inline[0] if parsed.inline else parsed.dataset.encode())
    return digest.hexdigest()


async def submit(context: Context, store: Store, job_id: str, body: Body, idempotency_key: str | None) -> JobRecord:
    parsed, parts = await context.readers.read(_parse, body)
    idempotency = Idempotency(idempotency_key, _fingerprint(parsed)) if idempotency_key else None
    # A repeat gets its job even if the dataset has been deleted since.
    if idempotency and (earlier := await store.submitted_job(idempotency)):
        return earlier

    facts = parsed.inline[1] if parsed.inline else await context.facts(store, parsed.dataset)
    request = admit(parsed.request, facts, context.settings)
    if request.seed is None:
        request = request.model_copy(update={"seed": secrets.randbelow(SEEDS)})
    table = NewDataset(parsed.dataset, parsed.inline[0], cut(parts)) if parsed.inline else parsed.dataset
    spec = request.model_dump_json().encode()
    job = await store.create_job(job_id, request, spec, table, idempotency, context.settings.max_queued_jobs)
    if job.id == job_id:
        log.info("accepted", extra={"job": job_id})
    return job
