"""From the body of a POST to a stored job."""

import logging
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import sha256

import orjson

from fitq_core.admission import admit
from fitq_core.entries import admit_comparison
from fitq_core.inputs import Inputs
from fitq_core.names import with_exact_names
from fitq_core.packing import unpack
from fitq_core.prediction import check_draws
from fitq_core.table import Facts
from fitq_schemas.base import SEEDS
from fitq_schemas.datasets import Data, StoredTable
from fitq_schemas.requests import REQUESTS, AnyRequest, CompareRequest, ModelRequest, PredictRequest
from fitq_schemas.settings import Settings
from fitq_service.bodies import Body
from fitq_service.context import Context
from fitq_service.finished_fits import usable_fit
from fitq_service.parsing import parse_request, read_inline
from fitq_service.uploads import stored_form
from fitq_service.webhooks import allowed_url
from fitq_store.blobs import Piece, cut
from fitq_store.records import Idempotency, JobRecord, NewDataset
from fitq_store.store import Store, new_id

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Inline:
    about: bytes
    facts: Facts
    size: int


@dataclass
class _Parsed:
    """Inline tables have left the request, which names the datasets that they will become."""

    request: AnyRequest
    datasets: list[str] = field(default_factory=list)
    inline: dict[str, _Inline] = field(default_factory=dict)


def _parse(body: bytes, settings: Settings) -> tuple[_Parsed, Sequence[Piece]]:
    parsed = _Parsed(parse_request(body, REQUESTS, settings))
    parts: list[Piece] = []

    def stored(data: Data, at: str) -> dict[str, StoredTable]:
        if not isinstance(data, StoredTable):
            reading = read_inline(data, settings, at)
            data, (about, own) = StoredTable(dataset=new_id("dataset")), stored_form(reading, None)
            parsed.inline[data.dataset] = _Inline(about, reading.table.facts, sum(map(len, own)))
            parts.extend(own)
        parsed.datasets.append(data.dataset)
        return {"data": data}

    request = parsed.request
    changes: dict[str, object] = {**stored(request.data, "/data")}
    if isinstance(request, ModelRequest) and request.predict and request.predict.data:
        changes["predict"] = request.predict.model_copy(update=stored(request.predict.data, "/predict/data"))
    if parsed.inline:
        parsed.request = request.model_copy(update=changes)
    return parsed, parts


def _fingerprint(parsed: _Parsed) -> str:
    """Equal for requests that differ only in spacing, in the order of fields, or in stating a default."""
    fields = parsed.request.model_dump(exclude={"data": True, "predict": {"data"}})
    digest = sha256(orjson.dumps(fields, option=orjson.OPT_SORT_KEYS))
    for dataset in parsed.datasets:
        digest.update(parsed.inline[dataset].about if dataset in parsed.inline else dataset.encode())
    return digest.hexdigest()


def _new_datasets(parsed: _Parsed, parts: Sequence[Piece]) -> list[NewDataset]:
    """The parts hold the inline tables one after another."""
    rest, tables = memoryview(parts[0] if len(parts) == 1 else b"".join(parts)), []
    for dataset, inline in parsed.inline.items():
        tables.append(NewDataset(dataset, inline.about, cut([rest[: inline.size]])))
        rest = rest[inline.size :]
    return tables


async def _admitted(context: Context, store: Store, parsed: _Parsed) -> AnyRequest:
    request = parsed.request
    if request.webhook is not None:
        allowed_url(request.webhook, context.settings)
    facts, *new = [
        parsed.inline[id].facts if id in parsed.inline else await context.facts(store, id) for id in parsed.datasets
    ]
    if isinstance(request, PredictRequest):
        fit = await usable_fit(store, request.fit, request)
        check_draws(request, facts.rows, "")
        if fit.kept_pieces == 1:
            Inputs.load(unpack(await store.kept(fit))["inputs"]).check(facts, "/data")
    elif isinstance(request, CompareRequest):
        request = admit_comparison(with_exact_names(request, facts), facts, context.settings)
    else:
        request = admit(with_exact_names(request, facts), facts, new[0] if new else None, context.settings)
    return request if request.seed is not None else request.model_copy(update={"seed": secrets.randbelow(SEEDS)})


async def submit(context: Context, store: Store, job_id: str, body: Body, idempotency_key: str | None) -> JobRecord:
    parsed, parts = await context.readers.read(_parse, body)
    idempotency = Idempotency(idempotency_key, _fingerprint(parsed)) if idempotency_key else None
    # A repeat gets its job even if the dataset has been deleted since.
    if idempotency and (earlier := await store.submitted_job(idempotency)):
        return earlier
    request, tables = await _admitted(context, store, parsed), _new_datasets(parsed, parts)
    job = await store.create_job(
        job_id, request, parsed.datasets, tables, idempotency, context.settings.max_queued_jobs
    )
    if job.id == job_id:
        log.info("accepted", extra={"job": job_id})
    return job
