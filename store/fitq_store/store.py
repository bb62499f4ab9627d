"""What the API does in Redis. Its callers see a `Refusal`, never a Redis error."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha256
from math import ceil
from typing import Any, Literal

from redis import exceptions
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.commands.core import AsyncScript

from fitq_schemas import VERSION
from fitq_schemas.base import Retention
from fitq_schemas.jobs import FitRequest
from fitq_schemas.problems import Refusal, quoted
from fitq_schemas.settings import Settings
from fitq_store import connection
from fitq_store.blobs import STAGING_SECONDS, blob_key
from fitq_store.records import DatasetRecord, Idempotency, JobRecord, NewDataset
from fitq_store.scripts import source

Kind = Literal["job", "dataset"]

_REFUSALS = {
    "not_found": "there is no {subject}; check the id, or whether it was deleted",
    "expired": 'the {subject} has expired; send it again, with a longer "retention" if need be',
    "queue_full": "the queue is full; try again later, add workers, or raise FITQ_MAX_QUEUED_JOBS",
    "idempotency_conflict": "this Idempotency-Key came with another request; use a new key for a new request",
}
_UNAVAILABLE = "the store (Redis) is not answering; try again shortly"


def new_id(kind: Kind) -> str:
    return f"{kind}_{secrets.token_hex(12)}"


def _digest(text: str) -> str:
    """Callers' text enters a key only as a digest."""
    return sha256(text.encode()).hexdigest()[:32]


def _milliseconds(retention: Retention) -> int | str:
    return "" if retention == "forever" else ceil(retention * 1000)


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except exceptions.OutOfMemoryError:
        raise Refusal(
            "store_full",
            'the store is full; delete jobs or datasets, shorten their "retention", '
            "or raise Redis's maxmemory (FITQ_REDIS_MAX_MEMORY under `fitq up`)",
        ) from None
    except (exceptions.RedisError, OSError) as error:
        raise Refusal("store_unavailable", _UNAVAILABLE) from error


class Store:
    def __init__(self, settings: Settings) -> None:
        retry = Retry(NoBackoff(), connection.RETRIES, (exceptions.ConnectionError,))
        url = settings.redis_url.get_secret_value()
        self.redis = Redis.from_pool(BlockingConnectionPool.from_url(url, retry=retry, **connection.OPTIONS))
        self._settings = settings
        self._scripts: dict[str, AsyncScript] = {}

    async def _run(self, script: str, *arguments: Any) -> Any:
        if script not in self._scripts:
            self._scripts[script] = self.redis.register_script(source(script))
        with _translated():
            return await self._scripts[script](args=arguments)

    async def _run_on(self, kind: Kind, id: str, script: str) -> Any:
        return _checked(await self._run(script, id), kind, id)

    async def _run_with_table(self, table: NewDataset, script: str, *arguments: Any) -> Any:
        """Run a script that takes a table's description, its number of pieces and its last piece."""
        *staged, last = table.pieces
        name = blob_key(table.id)
        with _translated():
            try:
                for place, piece in enumerate(staged):
                    staging = self.redis.pipeline()
                    staging.hset(name, str(place), piece)
                    staging.expire(name, STAGING_SECONDS)
                    await staging.execute()
                return await self._run(script, *arguments, table.about, len(table.pieces), last)
            finally:
                if staged:
                    await self._run("discard_staged", name)

    async def ready_workers(self) -> int:
        return int(await self._run("count_ready"))

    async def create_dataset(self, table: NewDataset, retention: Retention) -> DatasetRecord:
        reply = await self._run_with_table(table, "create_dataset", table.id, _milliseconds(retention))
        return DatasetRecord.from_reply(_checked(reply, "dataset", table.id)[1])

    async def dataset(self, id: str) -> DatasetRecord:
        return DatasetRecord.from_reply((await self._run_on("dataset", id, "read_dataset"))[1])

    async def delete_dataset(self, id: str) -> None:
        await self._run_on("dataset", id, "delete_dataset")

    async def datasets(self, cursor: str | None, limit: int) -> tuple[list[DatasetRecord], str | None]:
        records, following = await self._page("dataset", cursor, limit, [])
        return [DatasetRecord.from_reply(record) for record in records], following

    async def create_job(
        self,
        id: str,
        request: FitRequest,
        spec: bytes,
        table: NewDataset | str,
        idempotency: Idempotency | None,
    ) -> JobRecord:
        """Queue a job on a stored or an inline table, unless its idempotency key already has a job."""
        dataset = table if isinstance(table, str) else table.id
        labels = " ".join(_digest(f"{name}:{value}") for name, value in request.labels.items())
        key = (_digest(idempotency.key), idempotency.fingerprint) if idempotency else ("", "")
        arguments = (
            id, spec, dataset, _milliseconds(request.retention), _milliseconds(request.time_limit),
            labels, VERSION, *key, self._settings.max_queued_jobs,
        )  # fmt: skip
        if isinstance(table, str):
            reply = await self._run("create_job", *arguments)
        else:
            reply = await self._run_with_table(table, "create_job", *arguments)
        return await self._whole_job(_checked(reply, "dataset", dataset))

    async def submitted_job(self, idempotency: Idempotency) -> JobRecord | None:
        reply = await self._run("find_submission", _digest(idempotency.key), idempotency.fingerprint)
        return await self._whole_job(_checked(reply, "job", "")) if reply else None

    async def job(self, id: str) -> JobRecord:
        return await self._whole_job(await self._run_on("job", id, "read_job"))

    async def cancel_job(self, id: str) -> JobRecord:
        return await self._whole_job(await self._run_on("job", id, "cancel_job"))

    async def delete_job(self, id: str) -> None:
        await self._run_on("job", id, "delete_job")

    async def jobs(
        self, cursor: str | None, limit: int, status: str | None, labels: Sequence[str]
    ) -> tuple[list[JobRecord], str | None]:
        indexes = [f"label:{_digest(label)}" for label in labels] + ([f"status:{status}"] if status else [])
        records, following = await self._page("job", cursor, limit, indexes)
        return [JobRecord.from_reply(record) for record in records], following

    async def _whole_job(self, reply: Any) -> JobRecord:
        job, pieces = JobRecord.from_reply(reply[1]), [reply[2]]
        for place in range(1, job.result_pieces):
            with _translated():
                piece = await self.redis.hget(blob_key(job.result_blob), str(place))
            if piece is None:  # removed while we read; asking again gives the reason
                return await self.job(job.id)
            pieces.append(piece)
        job.result = b"".join(pieces) or None
        return job

    async def _page(
        self, kind: Kind, cursor: str | None, limit: int, indexes: list[str]
    ) -> tuple[list[Any], str | None]:
        found: list[Any] = []
        below: Any = "+inf" if cursor is None else cursor
        while below != b"" and len(found) <= limit:
            more, below = await self._run("list", kind, below, limit + 1 - len(found), *indexes)
            found += more
        following = found[limit - 1][0].decode() if len(found) > limit else None
        return [record for _, record in found[:limit]], following


def _checked(reply: Any, kind: Kind, id: str) -> Any:
    code = reply[0].decode()
    if code == "ok":
        return reply
    if code == "lapsed":
        raise Refusal("store_unavailable", _UNAVAILABLE)
    raise Refusal(code, _REFUSALS[code].format(subject=f"{kind} {quoted(id)}"))
