"""The Celery application. It carries job ids and runs processes; the job record is the truth."""

import os
from typing import Any
from urllib.parse import urlsplit

from celery import Celery, signals

from fitq_schemas.settings import Settings
from fitq_store.scripts import QUEUE, TASK
from fitq_worker.runner import runner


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
    task_default_queue=QUEUE,
    task_ignore_result=True,
    worker_disable_prefetch=True,
    worker_disable_rate_limits=True,
    worker_enable_remote_control=False,
    worker_lost_wait=1,
    # A forked child can hang in a library's thread pool.
    worker_pool_start_method="spawn",
    # Should the kernel cache vanish, a new child compiles before it reports for work.
    worker_proc_alive_timeout=600,
)


def run_job(job_id: str) -> None:
    runner().run(job_id)


def _start_child(**_: object) -> None:
    runner()


app.task(name=TASK)(run_job)
signals.worker_process_init.connect(_start_child)
