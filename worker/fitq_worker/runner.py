"""A pool process's work: claim a job, fit it, and finish it whatever happens."""

import gc
import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import TypeVar

import orjson
import psutil
from cachetools import LRUCache

from fitq_core.fitting import run_fit
from fitq_core.table import Table, decode
from fitq_core.warm_up import warm_up
from fitq_runtime.memory import be_killed_first, limit_growth
from fitq_schemas.jobs import FitRequest
from fitq_schemas.problems import Refusal
from fitq_schemas.results import Notice
from fitq_schemas.settings import Settings
from fitq_store.connection import StoreError
from fitq_store.leases import Claim, Leases

WORKER_ID_VARIABLE = "FITQ_INTERNAL_WORKER_ID"
RETRY_SECONDS = 0.5
# Roughly what Python spends on a column's facts, and on a text beyond its characters.
COLUMN_BYTES, TEXT_BYTES = 1500, 60
NO_MEMORY: Notice = {
    "code": "out_of_memory",
    "detail": "the job needs more memory than a worker may use; fit fewer rows or terms, or raise FITQ_WORKER_MEMORY",
}

log = logging.getLogger(__name__)
Value = TypeVar("Value")


def _patiently(action: Callable[[], Value]) -> Value:
    """Outlast a Redis outage: giving up would lose the work, and the sweep would only queue it again."""
    while True:
        try:
            return action()
        except StoreError:
            time.sleep(RETRY_SECONDS)


def _size(table: Table) -> int:
    texts = sum(len(text) + TEXT_BYTES for texts in table.texts.values() for text in texts)
    return table.cells.nbytes + COLUMN_BYTES * len(table.facts.columns) + texts


class Runner:
    def __init__(self, settings: Settings, leases: Leases) -> None:
        self._settings, self._leases = settings, leases
        self._tables: LRUCache[str, Table] = LRUCache(settings.table_cache_bytes, _size)

    def run(self, step: str) -> None:
        if not (claim := _patiently(lambda: self._leases.claim(step, os.getpid()))):
            return
        started = time.monotonic()
        outcome = self._outcome(claim)
        ending = _patiently(lambda: self._leases.finish(claim, outcome))
        context = {"job": claim.job_id, "attempt": claim.attempt, "seconds": round(time.monotonic() - started, 4)}
        log.info("finished", extra=context | {"outcome": ending})
        if outcome is NO_MEMORY:
            # Compiled code does not free its arrays when it raises; the pool starts a new process.
            os._exit(1)

    def _table(self, claim: Claim) -> Table:
        if (table := self._tables.get(claim.dataset)) is None:
            table = _patiently(lambda: decode(self._leases.table_pieces(claim)))
            with suppress(ValueError):  # larger than the whole cache
                self._tables[claim.dataset] = table
        return table

    def _outcome(self, claim: Claim) -> bytes | Notice:
        try:
            result = run_fit(FitRequest.model_validate_json(claim.spec), self._table(claim), self._settings)
            return orjson.dumps(result, option=orjson.OPT_SERIALIZE_NUMPY)
        except Refusal as refusal:
            return {"code": refusal.code, "detail": refusal.detail}
        except MemoryError:
            return NO_MEMORY
        except Exception:
            log.exception("fit_failed", extra={"job": claim.job_id})
            return {
                "code": "internal_error",
                "detail": "fitq has a fault; the worker's log has it under this job's id",
            }


@cache
def runner() -> Runner:
    """This process's runner. The first call warms the process up, and only then counts it as ready."""
    be_killed_first()
    warm_up()
    gc.freeze()
    settings = Settings()
    limit_growth(settings.worker_memory or psutil.virtual_memory().total // 2)
    leases = Leases(settings, os.environ[WORKER_ID_VARIABLE])
    _patiently(lambda: leases.enlist(os.getpid()))
    return Runner(settings, leases)
