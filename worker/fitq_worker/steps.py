"""What each step of a job computes. A batch is a plan, then ranges that any process may take, then a merge."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import orjson
from cachetools import LRUCache, TTLCache

from fitq_core.batch import Batch, Chunk
from fitq_core.fitting import Outcome, run_fit, run_predict
from fitq_core.packing import Tree, pack, unpack
from fitq_core.table import Table, decode
from fitq_core.tasks import BATCHES
from fitq_schemas.requests import REQUESTS, FitRequest, PredictRequest
from fitq_schemas.settings import Settings
from fitq_store.connection import StoreError
from fitq_store.leases import Advanced, Claim, Finished, Leases

RETRY_SECONDS = 0.5
# Roughly what Python spends on a column's facts, and on a text beyond its characters.
COLUMN_BYTES, TEXT_BYTES = 1500, 60
# A small job waits at most this long for a process that runs a batch.
CHUNK_SECONDS = 0.2
SLOW_SECONDS = 2.0
FASTEST_GROWTH = 16
BATCHES_KEPT, BATCH_KEPT_SECONDS = 4, 5
PLAN = "plan"

Value = TypeVar("Value")


def patiently(action: Callable[[], Value]) -> Value:
    """Outlast a Redis outage: giving up would lose the work, and the sweep would only queue it again."""
    while True:
        try:
            return action()
        except StoreError:
            time.sleep(RETRY_SECONDS)


def _size(table: Table) -> int:
    texts = sum(len(text) + TEXT_BYTES for texts in table.texts.values() for text in texts)
    return table.cells.nbytes + COLUMN_BYTES * len(table.facts.columns) + texts


def _finished(outcome: Outcome) -> Finished:
    return Finished(orjson.dumps(outcome.result, option=orjson.OPT_SERIALIZE_NUMPY), pack(outcome.kept()))


@dataclass
class _Paced:
    """A batch, and how many of its pieces this process did in one call, at how many a second."""

    batch: Batch
    count: int = 0
    rate: float = 0.0

    def run(self, first: int, last: int) -> Chunk:
        """From `first` on, as much as fits in the time of one chunk."""
        chunks: list[Chunk] = []
        deadline = time.monotonic() + CHUNK_SECONDS
        while first < last:
            started = time.monotonic()
            fitting = min(int((deadline - started) * self.rate), self.count * FASTEST_GROWTH, last - first)
            if chunks and (fitting < 1 or (fitting < last - first and deadline - started < CHUNK_SECONDS / 4)):
                break
            self.count = max(fitting, 1)
            chunks.append(self.batch.run(first, first + self.count))
            self.rate = self.count / max(time.monotonic() - started, 1e-6)
            first += self.count
        return Chunk.joined(chunks)


class Steps:
    def __init__(self, settings: Settings, leases: Leases) -> None:
        self._settings, self._leases = settings, leases
        self._tables: LRUCache[str, Table] = LRUCache(settings.table_cache_bytes, _size)
        self._batches: TTLCache[str, _Paced] = TTLCache(BATCHES_KEPT, BATCH_KEPT_SECONDS)

    def _table(self, claim: Claim, dataset: str) -> Table:
        if (table := self._tables.get(dataset)) is None:
            table = patiently(lambda: decode(self._leases.table(claim, dataset)))
            with suppress(ValueError):  # larger than the whole cache
                self._tables[dataset] = table
        return table

    def _part(self, claim: Claim, name: str) -> Tree:
        return patiently(lambda: unpack(self._leases.part(claim, name)))

    def _chunks(self, claim: Claim, total: int) -> Iterator[Chunk]:
        done = 0
        while done < total:
            chunk = Chunk(**self._part(claim, str(done)))
            done += len(chunk.values)
            yield chunk

    def compute(self, claim: Claim) -> Finished | Advanced:
        self._batches.expire()
        if claim.name != "start" and (paced := self._batches.get(claim.job_id)):
            return self._continue(claim, paced)
        request, tables = REQUESTS.validate_json(claim.spec), partial(self._table, claim)
        if isinstance(request, FitRequest):
            return _finished(run_fit(request, tables, self._settings))
        if isinstance(request, PredictRequest):
            kept = patiently(lambda: unpack(self._leases.kept_by_fit(claim)))
            return _finished(run_predict(request, tables, kept))

        plan, started = None if claim.name == "start" else self._part(claim, PLAN), time.monotonic()
        batch = BATCHES[request.task](request, tables, self._settings, plan)
        paced = self._batches[claim.job_id] = _Paced(batch)
        if plan is not None:
            return self._continue(claim, paced)
        is_slow = time.monotonic() - started > SLOW_SECONDS
        return Advanced(PLAN, pack(batch.plan), 0, 0, batch.total, batch.total, is_slow)

    def _continue(self, claim: Claim, paced: _Paced) -> Finished | Advanced:
        total = paced.batch.total
        if claim.name == "merge":
            self._batches.pop(claim.job_id, None)
            return _finished(paced.batch.merge(partial(self._chunks, claim, total)))
        first, last = map(int, claim.name.split("-"))
        chunk = paced.run(first, last)
        self._batches[claim.job_id] = paced
        is_slow = paced.rate * SLOW_SECONDS < 1
        return Advanced(str(first), pack(vars(chunk)), first, first + len(chunk.values), last, total, is_slow)
