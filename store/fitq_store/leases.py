"""What a worker does in Redis: claim a step of a job, keep its lease, finish it, and recover others' steps."""

import logging
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import orjson
from redis.commands.core import Script

from fitq_schemas import VERSION
from fitq_schemas.results import Notice
from fitq_schemas.settings import Settings
from fitq_store.blobs import STAGING_SECONDS, blob_key, cut
from fitq_store.connection import StoreError, connect
from fitq_store.scripts import source

# Accepted jobs finish even in a full store, until it holds this many times its cap.
OVERDRAFT = 2
BYTES_BETWEEN_LOOKS = 2**20
NO_ROOM: Notice = {
    "code": "store_full",
    "detail": "the store has no room for the result; delete jobs or datasets, or raise its cap, and submit again",
}

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Claim:
    job_id: str
    step: str
    pid: int
    attempt: int
    spec: bytes
    dataset: str
    pieces: int


def _log_events(events: list[list[bytes]]) -> None:
    for action, job_id in events:
        log.warning(action.decode(), extra={"job": job_id.decode()})


class Leases:
    """Every method is safe to repeat after a `StoreError`. `worker` names a main process and its pool."""

    def __init__(self, settings: Settings, worker: str) -> None:
        self._redis = connect(settings.redis_url.get_secret_value())
        self._worker = worker
        self._scripts: dict[str, Script] = {}
        self._written_unseen = 0

    def _run(self, script: str, *arguments: Any) -> Any:
        if script not in self._scripts:
            self._scripts[script] = self._redis.register_script(source(script))
        return self._scripts[script](args=arguments)

    def enlist(self, pid: int) -> None:
        self._run("enlist", self._worker, pid)

    def claim(self, step: str, pid: int) -> Claim | None:
        if not (reply := self._run("claim", self._worker, pid, step)):
            return None
        job_id, attempt, spec, dataset, pieces = reply
        return Claim(job_id.decode(), step, pid, int(attempt), spec, dataset.decode(), int(pieces))

    def table_pieces(self, claim: Claim) -> Iterator[bytes]:
        for place in range(claim.pieces):
            piece = self._redis.hget(blob_key(claim.dataset), str(place))
            if not isinstance(piece, bytes):
                raise LookupError(f"piece {place} of {claim.dataset} is gone")
            yield piece

    def _has_room(self, size: int) -> bool:
        self._written_unseen += size
        if self._written_unseen >= BYTES_BETWEEN_LOOKS:
            memory = self._redis.info("memory")
            if 0 < OVERDRAFT * memory.get("maxmemory", 0) < memory["used_memory"] + size:
                return False
            self._written_unseen = 0
        return True

    def finish(self, claim: Claim, outcome: bytes | Notice) -> str:
        """Store a result or an error. Return `succeeded`, the error's code, or `refused` if the job has moved on."""
        if isinstance(outcome, bytes) and not self._has_room(len(outcome)):
            outcome = NO_ROOM
        result, failure = (outcome, b"") if isinstance(outcome, bytes) else (b"", orjson.dumps(outcome))
        blob = f"{claim.step}:{claim.attempt}"
        *staged, last = cut([result])
        for place, piece in enumerate(staged):
            self._run("stage_piece", blob_key(blob), place, piece, STAGING_SECONDS)
        holder = (self._worker, claim.pid, claim.step, claim.attempt)
        reply = self._run("finish", *holder, VERSION, failure, blob, len(result), len(staged) + 1, last)
        if reply == b"lapsed":
            raise StoreError("the staged pieces of a result lapsed")
        return "refused" if reply != b"ok" else "succeeded" if isinstance(outcome, bytes) else outcome["code"]

    def renew(self, alive: Collection[int], ready: Collection[int], leaving: bool) -> tuple[set[int], set[int]]:
        """Renew live processes' leases and requeue dead ones' steps; when `leaving`, requeue them all.

        Return the processes to kill, because their job has ended or moved, and those that are ready.
        """
        lists = (orjson.dumps([str(pid) for pid in pids]) for pids in (alive, ready))
        doomed, enlisted, events = self._run("renew", self._worker, int(leaving), *lists)
        _log_events(events)
        return set(map(int, doomed)), set(map(int, enlisted))

    def sweep(self) -> bool:
        """Do a bounded share of recovery and expiry, and return whether more is waiting."""
        more, events = self._run("sweep")
        _log_events(events)
        return bool(more)
