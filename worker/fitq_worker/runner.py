"""A pool process's work: claim a job, fit it, and finish it whatever happens."""

import gc
import logging
import os
import time
from functools import cache

import psutil

from fitq_core.warm_up import warm_up
from fitq_runtime.memory import be_killed_first, limit_growth
from fitq_schemas.problems import Notice, Refusal
from fitq_schemas.settings import Settings
from fitq_store.leases import Advanced, Claim, Finished, Leases
from fitq_worker.steps import Steps, patiently

WORKER_ID_VARIABLE = "FITQ_INTERNAL_WORKER_ID"
NO_MEMORY: Notice = {
    "code": "out_of_memory",
    "detail": "the job needs more memory than a worker may use; fit fewer rows or terms, or raise FITQ_WORKER_MEMORY",
}

log = logging.getLogger(__name__)


class Runner:
    def __init__(self, settings: Settings, leases: Leases) -> None:
        self._leases, self._steps = leases, Steps(settings, leases)

    def run(self, step: str) -> None:
        if not (claim := patiently(lambda: self._leases.claim(step, os.getpid()))):
            return
        started = time.monotonic()
        outcome = self._outcome(claim)
        if ending := patiently(lambda: self._store(claim, outcome)):
            context = {"job": claim.job_id, "attempt": claim.attempt, "seconds": round(time.monotonic() - started, 4)}
            log.info("finished", extra=context | {"outcome": ending})
        if outcome is NO_MEMORY:
            # Compiled code does not free its arrays when it raises; the pool starts a new process.
            os._exit(1)

    def _store(self, claim: Claim, outcome: Finished | Advanced | Notice) -> str | None:
        if isinstance(outcome, Advanced):
            return self._leases.advance(claim, outcome)
        return self._leases.finish(claim, outcome)

    def _outcome(self, claim: Claim) -> Finished | Advanced | Notice:
        try:
            return self._steps.compute(claim)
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
    patiently(lambda: leases.enlist(os.getpid()))
    return Runner(settings, leases)
