"""From the body of a POST to a stored job."""

import secrets
from dataclasses import dataclass
from hashlib import sha256

import orjson
from pydantic import ValidationError

from fitq_core.admission import admit
from fitq_core.table import Facts
from fitq_schemas.datasets import InlineColumns, StoredTable
from fitq_schemas.jobs import SEEDS, FitRequest
from fitq_schemas.problems import Refusal
from fitq_schemas.settings import Settings
from fitq_service.bodies import work_on
from fitq_service.context import Context
from fitq_service.errors import invalid_request
from fitq_service.reading.documents import parse_json, read_columns, read_rows
from fitq_service.views import new_dataset
from fitq_store.records import Idempotency, JobRecord, NewDataset


@dataclass(frozen=True)
class _Parsed:
    request: FitRequest
    table: NewDataset | str
    facts: Facts | None = None


def _parse(body: bytes, settings: Settings) -> _Parsed:
    try:
        request = FitRequest.model_validate(parse_json(body))
    except ValidationError as error:
        raise invalid_request(error.errors(include_url=False)) from None
    data = request.data
    if isinstance(data, StoredTable):
        return _Parsed(request, data.dataset)
    try:
        if isinstance(data, InlineColumns):
            reading = read_columns(data.columns, settings)
        else:
            reading = read_rows(data.rows, settings)
    except Refusal as refusal:
        raise Refusal(refusal.code, refusal.detail, at="/data") from None
    return _Parsed(request, new_dataset(reading, None), reading.table.facts)


def _fingerprint(parsed: _Parsed) -> str:
    """Equal for requests that differ only in spacing, in the order of fields, or in stating a default."""
    digest = sha256(orjson.dumps(parsed.request.model_dump(exclude={"data"}), option=orjson.OPT_SORT_KEYS))
    digest.update(parsed.table.encode() if isinstance(parsed.table, str) else parsed.table.about)
    return digest.hexdigest()


async def submit(context: Context, job_id: str, body: bytes, idempotency_key: str | None) -> JobRecord:
    settings, store = context.settings, context.store
    parsed = await work_on(body, lambda: _parse(body, settings))
    idempotency = Idempotency(idempotency_key, _fingerprint(parsed)) if idempotency_key else None
    # A repeat gets its job even if the dataset has been deleted since.
    if idempotency and (earlier := await store.submitted_job(idempotency)):
        return earlier

    dataset = parsed.table if isinstance(parsed.table, str) else parsed.table.id
    request = admit(parsed.request, parsed.facts or await context.facts(dataset), settings)
    seed = secrets.randbelow(SEEDS) if request.seed is None else request.seed
    spec = request.model_copy(update={"data": StoredTable(dataset=dataset), "seed": seed}).model_dump_json().encode()
    settings.enforce("max_spec_bytes", len(spec), "bytes in the request, without its table,", "shorten its lists")
    return await store.create_job(job_id, request, spec, parsed.table, idempotency)
