"""Run a worker: a Celery pool of fitting processes, and their keeper."""

import gc
import logging
import os
import secrets
import warnings
from pathlib import Path

from celery import signals
from celery.exceptions import SecurityWarning

from fitq_core.solvers.compiled import completion_mark
from fitq_core.warm_up import warm_up
from fitq_schemas.settings import Settings
from fitq_store.leases import Leases
from fitq_worker.app import app
from fitq_worker.keeper import Keeper
from fitq_worker.runner import WORKER_ID_VARIABLE

log = logging.getLogger(__name__)


def compile_kernels() -> None:
    """Load the kernels once for the whole pool, compiling them if the cache lacks them."""
    done = completion_mark()
    if is_new := not done.exists():
        log.warning("compiling", extra={"detail": "compiling the solvers, once for this version: about a minute"})
    warm_up()
    if is_new:
        done.touch()


def run_worker(settings: Settings, processes: int, alive_file: Path | None) -> int:
    os.environ[WORKER_ID_VARIABLE] = worker_id = secrets.token_hex(8)
    compile_kernels()
    gc.freeze()
    # Celery's advice to root names an option that fitq lacks, and guards against pickles, which it refuses.
    warnings.simplefilter("ignore", SecurityWarning)
    keeper = Keeper(Leases(settings, worker_id), alive_file)

    def drain(**_: object) -> None:
        keeper.drain(settings.drain_seconds)

    signals.worker_shutting_down.connect(drain)
    worker = app.Worker(
        concurrency=processes, pool_cls="prefork", loglevel="WARNING", quiet=True, hostname=f"fitq@{worker_id}",
        without_gossip=True, without_mingle=True, without_heartbeat=True,
    )  # fmt: skip
    keeper.start()
    try:
        worker.start()
    finally:
        keeper.stop()
    return int(worker.exitcode or 0)
