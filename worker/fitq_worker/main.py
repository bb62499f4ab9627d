"""Run a worker: a Celery pool of fitting processes, and their keeper."""

import os
import secrets
import sys
import warnings

from celery import signals
from celery.exceptions import SecurityWarning

from fitq_core.solvers.compiled import CACHE_FOLDER
from fitq_core.warm_up import warm_up
from fitq_schemas.settings import Settings
from fitq_store.leases import Leases
from fitq_worker.app import app
from fitq_worker.keeper import Keeper
from fitq_worker.runner import WORKER_ID_VARIABLE

ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


def compile_kernels() -> None:
    """Fill the cache once, so that the children need not all compile at the same time."""
    done = CACHE_FOLDER / "complete"
    if not done.exists():
        print("Compiling the solvers, once for this version: about half a minute.", file=sys.stderr, flush=True)
        warm_up()
        done.touch()


def run_worker(settings: Settings, processes: int) -> int:
    os.environ.update(ONE_THREAD)
    os.environ[WORKER_ID_VARIABLE] = worker_id = secrets.token_hex(8)
    compile_kernels()
    # Celery's advice to root names an option that fitq lacks, and guards against pickles, which it refuses.
    warnings.simplefilter("ignore", SecurityWarning)
    keeper = Keeper(Leases(settings, worker_id))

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
