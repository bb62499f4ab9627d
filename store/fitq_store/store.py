"""One owner's jobs and datasets. To any other owner they do not exist."""

import secrets
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from math import ceil
from typing import Any, Literal

from fitq_schemas import VERSION
from fitq_schemas.base import Retention
from fitq_schemas.problems import Refusal, quoted
from fitq_schemas.requests import AnyRequest, MonteCarloRequest, PredictRequest
from fitq_store.blobs import KEPT, PIECE_BYTES, blob_key
from fitq_store.link import UNAVAILABLE, Link
from fitq_store.records import DatasetRecord, Idempotency, JobRecord, NewDataset

Kind = Literal["job", "dataset"]

_REFUSALS = {
    "not_found": "there is no {subject}; check the id, or whether it was deleted",
    "expired": 'the {subject} has expired; send it again, with a longer "retention" if need be',
    "queue_full": "the queue is full; try again later, add workers, or raise FITQ_MAX_QUEUED_JOBS",
    "idempotency_conflict": "this Idempotency-Key came with another request; use a new key for a new request",
}


def new_id(kind: Kind) -> str:
    return f"{kind}_{secrets.token_hex(12)}"


def _digest(text: str) -> str:
    """Callers' text enters a key only as a digest."""
    return sha256(text.encode()).hexdigest()[:32]


def _milliseconds(retention: Retention) -> int | str:
    return "" if retention == "forever" else ceil(retention * 1000)


def _checked(reply: Any, kind: Kind, id: str) -> Any:
    code = reply[0].decode()
    if code == "ok":
        return reply
    if code == "lapsed":
        raise Refusal("store_unavailable", UNAVAILABLE)
    about, name = [word.decode() for word in reply[1:]] or (kind, id)
    raise Refusal(code, _REFUSALS[code].format(subject=f"{about} {quoted(name)}"))


@dataclass(frozen=True, slots=True)
class Store:
    link: Link
    owner: str

    async def _run_on(self, kind: Kind, id: str, script: str) -> Any:
        return _checked(await self.link.run(script, self.owner, id), kind, id)

    async def _run_with_tables(self, tables: Sequence[NewDataset], script: str, *arguments: Any) -> Any:
        """Run a script whose arguments end with each table's id, description, number of pieces and last piece."""
        try:
            for table in tables:
                for place, piece in enumerate(table.pieces[:-1]):
                    await self.link.stage(table.id, place, piece)
                arguments += (table.id, table.about, len(table.pieces), table.pieces[-1])
            return await self.link.run(script, self.owner, *arguments)
        finally:
            for table in tables:
                if len(table.pieces) > 1:
                    await self.link.run("discard_staged", blob_key(table.id))

    async def _pieces(self, blob: str, prefix: str, places: range) -> AsyncIterator[bytes]:
        for place in places:
            if (piece := await self.link.piece(blob, f"{prefix}{place}")) is None:
                raise Refusal("not_found", "it was removed while it was being read")
            yield piece

    async def create_dataset(self, table: NewDataset, retention: Retention) -> DatasetRecord:
        reply = await self._run_with_tables([table], "create_dataset", _milliseconds(retention))
        return DatasetRecord.from_reply(_checked(reply, "dataset", table.id)[1])

    async def table(self, dataset: DatasetRecord) -> list[bytes]:
        return [piece async for piece in self._pieces(dataset.id, "", range(dataset.pieces))]

    async def dataset(self, id: str) -> DatasetRecord:
        return DatasetRecord.from_reply((await self._run_on("dataset", id, "read_dataset"))[1])

    async def delete_dataset(self, id: str) -> None:
        await self._run_on("dataset", id, "delete_dataset")

    async def datasets(self, cursor: str | None, limit: int) -> tuple[list[DatasetRecord], str | None]:
        records, following = await self._page("dataset", cursor, limit, [])
        return [DatasetRecord.from_reply(record) for record in records], following

    async def create_job(
        self, id: str, request: AnyRequest, datasets: Sequence[str], inline: Sequence[NewDataset],
        idempotency: Idempotency | None, most_queued: int,
    ) -> JobRecord:  # fmt: skip
        """Queue a job on these datasets, some of them new, unless its idempotency key already has a job."""
        labels = " ".join(_digest(f"{name}:{value}") for name, value in request.labels.items())
        key = (_digest(idempotency.key), idempotency.fingerprint) if idempotency else ("", "")
        total = request.repetitions if isinstance(request, MonteCarloRequest) else 1
        fit = request.fit if isinstance(request, PredictRequest) else ""
        reply = await self._run_with_tables(
            inline, "create_job", id, request.task, total, request.model_dump_json(), " ".join(datasets), fit,
            _milliseconds(request.retention), _milliseconds(request.time_limit), labels, VERSION, *key, most_queued,
            int(request.webhook is not None),
        )  # fmt: skip
        return JobRecord.from_reply(*_checked(reply, "job", id)[1:])

    async def submitted_job(self, idempotency: Idempotency) -> JobRecord | None:
        reply = await self.link.run("find_submission", self.owner, _digest(idempotency.key), idempotency.fingerprint)
        return JobRecord.from_reply(*_checked(reply, "job", "")[1:]) if reply else None

    async def job(self, id: str) -> JobRecord:
        return JobRecord.from_reply(*(await self._run_on("job", id, "read_job"))[1:])

    async def cancel_job(self, id: str) -> JobRecord:
        return JobRecord.from_reply(*(await self._run_on("job", id, "cancel_job"))[1:])

    async def delete_job(self, id: str) -> None:
        await self._run_on("job", id, "delete_job")

    async def use_job(self, id: str) -> JobRecord:
        """The job without its result. Its retention starts afresh."""
        return JobRecord.from_reply((await self._run_on("job", id, "use_fit"))[1])

    def rest_of_result(self, job: JobRecord) -> AsyncIterator[bytes]:
        """The pieces after the first, which the record holds."""
        return self._pieces(job.result_blob, "", range(1, job.result_pieces))

    async def kept(self, job: JobRecord) -> list[bytes]:
        """What a job that succeeded has kept in order to predict and plot."""
        return [piece async for piece in self._pieces(job.result_blob, KEPT, range(job.kept_pieces))]

    async def jobs(
        self, cursor: str | None, limit: int, status: str | None, labels: Sequence[str]
    ) -> tuple[list[JobRecord], str | None]:
        indexes = [f"label:{_digest(label)}" for label in labels] + ([f"status:{status}"] if status else [])
        records, following = await self._page("job", cursor, limit, indexes)
        return [JobRecord.from_reply(record) for record in records], following

    async def _page(
        self, kind: Kind, cursor: str | None, limit: int, indexes: list[str]
    ) -> tuple[list[Any], str | None]:
        """A page ends early if its records are large."""
        found: list[Any] = []
        below, room, state = (cursor or "+inf").encode(), PIECE_BYTES, b"unfinished"
        while state == b"unfinished":
            arguments = (self.owner, kind, below, limit - len(found), room, *indexes)
            more, room, below, state = await self.link.run("list", *arguments)
            found += more
        return found, below.decode() if state == b"full" else None
