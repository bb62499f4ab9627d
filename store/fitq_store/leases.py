"""What a worker does in Redis: claim a step of a job, keep its lease, finish it, and recover others' steps."""

import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import Any, NamedTuple

import orjson
from redis.exceptions import NoScriptError

from fitq_schemas import VERSION
from fitq_schemas.problems import Notice, Refusal
from fitq_schemas.settings import Settings
from fitq_store.blobs import KEPT, STAGING_SECONDS, Piece, blob_key, cut
from fitq_store.connection import StoreError, connect
from fitq_store.scripts import digest, source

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
    fit_blob: str  # of the fit that the job predicts from
    dataset: str
    first_piece: bytes  # of that dataset, if it is small

    @property
    def name(self) -> str:
        """`start`, `merge`, or a range of a batch such as `0-500`."""
        return self.step.partition("/")[2]


class Finished(NamedTuple):
    result: bytes
    kept: Sequence[Piece] = ()


class Advanced(NamedTuple):
    """A step of a batch that ran from `first` to `reached`, of the range that ends at `last`."""

    part_name: str
    part: Sequence[Piece]
    first: int
    reached: int
    last: int
    total: int
    is_slow: bool


def _log_events(events: list[list[bytes]]) -> None:
    for action, job_id in events:
        log.warning(action.decode(), extra={"job": job_id.decode()})


class Leases:
    """Every method is safe to repeat after a `StoreError`. `worker` names a main process and its pool."""

    def __init__(self, settings: Settings, worker: str) -> None:
        self._redis = connect(settings.redis_url.get_secret_value())
        self._worker = worker
        self._written_unseen = 0

    def _run(self, script: str, *arguments: Any) -> Any:
        try:
            return self._redis.evalsha(digest(script), 0, *arguments)
        except NoScriptError:
            return self._redis.eval(source(script), 0, *arguments)

    def _run_holding(self, claim: Claim, script: str, *arguments: Any) -> Any:
        return self._run(script, self._worker, claim.pid, claim.step, claim.attempt, *arguments)

    def enlist(self, pid: int) -> None:
        self._run("enlist", self._worker, pid)

    def claim(self, step: str, pid: int) -> Claim | None:
        if not (reply := self._run("claim", self._worker, pid, step)):
            return None
        job_id, attempt, spec, fit_blob, dataset, piece = reply
        return Claim(job_id.decode(), step, pid, int(attempt), spec, fit_blob.decode(), dataset.decode(), piece)

    def _pieces(self, blob: str, prefix: str, first: int = 0) -> Iterator[bytes]:
        """As many as are taken. One is missing only if the job has ended meanwhile, or Redis has lost it."""
        for place in count(first):
            if not isinstance(piece := self._redis.hget(blob_key(blob), f"{prefix}{place}"), bytes):
                raise Refusal("data_lost", "the store has lost some of this job's data; send it again")
            yield piece

    def table(self, claim: Claim, dataset: str) -> Iterator[bytes]:
        if dataset == claim.dataset and claim.first_piece:
            return chain([claim.first_piece], self._pieces(dataset, "", first=1))
        return self._pieces(dataset, "")

    def kept_by_fit(self, claim: Claim) -> Iterator[bytes]:
        return self._pieces(claim.fit_blob, KEPT)

    def part(self, claim: Claim, name: str) -> Iterator[bytes]:
        return self._pieces(f"{claim.job_id}:parts", f"{name}.")

    def _has_room(self, parts: Sequence[Piece]) -> bool:
        size = sum(map(len, parts))
        self._written_unseen += size
        if self._written_unseen >= BYTES_BETWEEN_LOOKS:
            memory = self._redis.info("memory")
            if 0 < OVERDRAFT * memory.get("maxmemory", 0) < memory["used_memory"] + size:
                return False
            self._written_unseen = 0
        return True

    def advance(self, claim: Claim, step: Advanced) -> str | None:
        """Store a part of a batch and queue what is left. If the job ends instead, return how, as `finish` does."""
        if not self._has_room(step.part):
            return self.finish(claim, NO_ROOM)
        *earlier, last = ((f"{step.part_name}.{place}", piece) for place, piece in enumerate(cut(step.part)))
        for name, piece in earlier:
            self._run_holding(claim, "put_part", name, piece)
        self._run_holding(claim, "advance", step.first, step.reached, step.last, step.total, int(step.is_slow), *last)
        return None

    def finish(self, claim: Claim, outcome: Finished | Notice) -> str:
        """Store a result or an error. Return `succeeded`, the error's code, or `refused` if the job has moved on."""
        if isinstance(outcome, Finished) and not self._has_room([outcome.result, *outcome.kept]):
            outcome = NO_ROOM
        done, failure = (outcome, b"") if isinstance(outcome, Finished) else (Finished(b""), orjson.dumps(outcome))
        blob, result, kept = f"{claim.step}:{claim.attempt}", cut([done.result]), cut(done.kept)
        named = [
            [(f"{prefix}{k}", piece) for k, piece in enumerate(each)] for prefix, each in (("", result), (KEPT, kept))
        ]
        staged = [pair for pairs in named for pair in pairs[:-1]]
        for name, piece in staged:
            self._run("stage_piece", blob_key(blob), name, piece, STAGING_SECONDS)
        sizes = (len(done.result), len(result), len(kept), len(staged))
        reply = self._run_holding(claim, "finish", VERSION, failure, blob, *sizes, *chain(named[0][-1], named[1][-1]))
        if reply == b"lapsed":
            raise StoreError("the staged pieces of a result lapsed")
        return "refused" if reply != b"ok" else "succeeded" if isinstance(outcome, Finished) else outcome["code"]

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
