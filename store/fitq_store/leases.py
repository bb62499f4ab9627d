"""What a worker does in Redis: claim a job, keep its lease, finish it, and recover other workers' jobs."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import orjson
from redis import Redis, exceptions
from redis.backoff import NoBackoff
from redis.commands.core import Script
from redis.retry import Retry

from fitq_schemas import VERSION
from fitq_schemas.results import Notice
from fitq_schemas.settings import Settings
from fitq_store import connection
from fitq_store.blobs import STAGING_SECONDS, blob_key, cut
from fitq_store.scripts import source

StoreError = exceptions.RedisError


@dataclass(frozen=True, slots=True)
class Claim:
    job_id: str
    pid: int
    attempt: int
    spec: bytes
    dataset: str
    pieces: int


class Leases:
    """Every method is safe to repeat after a `StoreError`. `worker` names a main process and its pool."""

    def __init__(self, settings: Settings, worker: str) -> None:
        retry = Retry(NoBackoff(), connection.RETRIES, (exceptions.ConnectionError,))
        self._redis = Redis.from_url(settings.redis_url.get_secret_value(), retry=retry, **connection.OPTIONS)
        self._worker = worker
        self._scripts: dict[str, Script] = {}

    def _run(self, script: str, *arguments: Any) -> Any:
        if script not in self._scripts:
            self._scripts[script] = self._redis.register_script(source(script))
        return self._scripts[script](args=arguments)

    def enlist(self, pid: int) -> None:
        self._run("enlist", self._worker, pid)

    def claim(self, job_id: str, pid: int) -> Claim | None:
        if not (reply := self._run("claim", self._worker, pid, job_id)):
            return None
        attempt, spec, dataset, pieces = reply
        return Claim(job_id, pid, int(attempt), spec, dataset.decode(), int(pieces))

    def table_pieces(self, claim: Claim) -> Iterator[bytes]:
        for place in range(claim.pieces):
            piece = self._redis.hget(blob_key(claim.dataset), str(place))
            if not isinstance(piece, bytes):
                raise LookupError(f"piece {place} of {claim.dataset} is gone")
            yield piece

    def finish(self, claim: Claim, outcome: bytes | Notice) -> bool:
        """Store a result or an error. False if the job is no longer this attempt's to end."""
        failure, blob = b"", f"{claim.job_id}:{claim.attempt}"
        if not isinstance(outcome, bytes):
            failure, outcome = orjson.dumps(outcome), b""
        *staged, last = cut([outcome])
        for place, piece in enumerate(staged):
            self._run("stage_piece", blob_key(blob), place, piece, STAGING_SECONDS)
        holder = (self._worker, claim.pid, claim.job_id, claim.attempt)
        reply = self._run("finish", *holder, VERSION, failure, blob, len(staged) + 1, last)
        if reply == b"lapsed":
            raise StoreError("the staged pieces of a result lapsed")
        return bool(reply == b"ok")

    def renew(self, alive: Collection[int], ready: Collection[int], leaving: bool) -> tuple[set[int], set[int]]:
        """Renew live processes' leases and requeue dead ones' jobs; when `leaving`, requeue them all.

        Return the processes to kill, because their job has ended or moved, and those that are ready.
        """
        lists = (orjson.dumps([str(pid) for pid in pids]) for pids in (alive, ready))
        doomed, enlisted = self._run("renew", self._worker, int(leaving), *lists)
        return set(map(int, doomed)), set(map(int, enlisted))

    def sweep(self) -> bool:
        """Do a bounded share of recovery and expiry, and return whether more is waiting."""
        return bool(self._run("sweep"))
