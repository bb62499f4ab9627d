"""The Celery application. It carries the names of steps and runs processes; the job record is the truth."""

import logging
import os
import sys
from typing import Any
from urllib.parse import urlsplit

from celery import Celery, bootsteps, signals

from fitq_runtime.logs import start_logging
from fitq_schemas.settings import Settings
from fitq_store.scripts import QUEUES, TASK
from fitq_worker.runner import runner

POOL_CHECK_SECONDS = 0.1


def _broker_settings(url: str) -> dict[str, Any]:
    """Kombu spells a Unix socket differently from redis-py, and by default trusts any certificate."""
    parts = urlsplit(url)
    if parts.scheme == "unix":
        return {"broker_url": "redis+socket" + url.removeprefix("unix").replace("db=", "virtual_host=")}
    if parts.scheme == "rediss" and "ssl_cert_reqs" not in parts.query:
        return {"broker_url": url + ("&" if parts.query else "?") + "ssl_cert_reqs=required"}
    return {"broker_url": url}


# Celery would let these override the broker, and take jobs from another application's Redis.
for _name in [name for name in os.environ if name.startswith("CELERY_BROKER") or name == "CELERY_RESULT_BACKEND"]:
    del os.environ[_name]

app = Celery("fitq")
app.conf.update(
    **_broker_settings(Settings().redis_url.get_secret_value()),
    # Leases and the sweep recover every message, so Kombu's own bookkeeping would only add writes.
    broker_transport_options={"ack_emulation": False, "priority_steps": [0], "socket_timeout": 5},
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    broker_channel_error_retry=True,
    accept_content=["json"],
    # Declaring a queue is a write, which a full Redis would refuse, and nothing here routes by it.
    task_queues={name: {"no_declare": True} for name in QUEUES},
    task_default_queue=QUEUES[0],
    task_ignore_result=True,
    worker_disable_prefetch=True,
    worker_disable_rate_limits=True,
    worker_enable_remote_control=False,
    worker_cancel_long_running_tasks_on_connection_loss=False,
    worker_lost_wait=POOL_CHECK_SECONDS,
    worker_redirect_stdouts=False,
    # A fork replaces a killed child in milliseconds, against two seconds of imports. It is safe while the
    # worker loads no library with a thread pool; macOS's own libraries rule it out.
    worker_pool_start_method="fork" if sys.platform == "linux" else "spawn",
    # Should the kernel cache vanish, a new child compiles before it reports for work.
    worker_proc_alive_timeout=600,
)


class PoolCheck(bootsteps.StartStopStep):  # type: ignore[misc]
    """Celery frees a dead child's place only at its own check, every five seconds."""

    requires = ("celery.worker.components:Pool",)

    def start(self, worker: Any) -> None:
        worker.timer.call_repeatedly(POOL_CHECK_SECONDS, worker.pool.maintain_pool)


def run_step(step: str) -> None:
    runner().run(step)


def _start_logging(**_: object) -> None:
    start_logging(Settings())
    # A cancelled job's child is killed on purpose, and the keeper reports a crash with the job's id.
    logging.getLogger("celery.worker.request").addFilter(lambda record: "WorkerLostError" not in record.getMessage())


def _start_child(**_: object) -> None:
    runner()


app.steps["worker"].add(PoolCheck)
app.task(name=TASK)(run_step)
signals.setup_logging.connect(_start_logging)
signals.worker_process_init.connect(_start_child)
