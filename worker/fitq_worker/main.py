"""Run a worker: a Celery pool of fitting processes, and their keeper."""

import gc
import logging
import os
import secrets
import signal
import subprocess
import sys
import time
import warnings
from contextlib import ExitStack
from pathlib import Path

from celery import signals
from celery.exceptions import SecurityWarning

from fitq_core.solvers.compiled import completion_mark
from fitq_core.warm_up import SKIP_VARIABLE, warm_up
from fitq_schemas.kinds import KIND_NAMES
from fitq_schemas.settings import Settings
from fitq_store.leases import Leases
from fitq_worker.app import app
from fitq_worker.keeper import Keeper
from fitq_worker.runner import WORKER_ID_VARIABLE

LOOK_SECONDS = 0.05

log = logging.getLogger(__name__)


def _fill_cache(cores: int) -> None:
    """A process for each kind, since numba compiles on one core. No thread is started, as the pool forks later.

    Whatever one of them fails at is tried again, and reported, as the kernels load.
    """
    started: list[subprocess.Popen[bytes]] = []
    with ExitStack() as cleanup:
        before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        cleanup.callback(signal.signal, signal.SIGTERM, before)
        for kind in KIND_NAMES:
            while sum(process.poll() is None for process in started) >= cores:
                time.sleep(LOOK_SECONDS)
            command = [sys.executable, "-P", "-m", warm_up.__module__, kind]
            started.append(cleanup.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL)))
            cleanup.callback(started[-1].kill)
        for process in started:
            process.wait()


def compile_kernels(cores: int) -> None:
    """Load the kernels once for the whole pool, compiling them if the cache lacks them."""
    done = completion_mark()
    if is_new := not done.exists():
        log.warning("compiling", extra={"detail": "compiling the solvers, once for this version: about a minute"})
        if cores > 1:
            _fill_cache(cores)
    warm_up()
    if is_new:
        done.touch()


def run_worker(settings: Settings, processes: int, cores: int, alive_file: Path | None, is_lazy: bool) -> int:
    os.environ[WORKER_ID_VARIABLE] = worker_id = secrets.token_hex(8)
    if is_lazy:
        os.environ[SKIP_VARIABLE] = "1"
    else:
        compile_kernels(cores)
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
