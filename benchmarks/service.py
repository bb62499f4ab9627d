"""Time the service itself beside plain FastAPI and Celery. Each has one API process and two worker processes."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import orjson

from benchmarks.caller import Caller
from benchmarks.timing import duration, median_seconds, print_header, print_row, ratio, timed
from tests.cluster import RedisServer, free_port
from tests.stack import Up, wait_for

SMALLEST = {
    "data": {"columns": {"x": [1, 2, 3, 4, 5, 6], "y": [2, 4, 5, 9, 10, 12]}},
    "response": "y",
    "model": {"kind": "lasso", "cv": {"folds": 3}},
}


@contextmanager
def plain_service(folder):
    """Its Redis keeps nothing on disk."""
    with ExitStack() as cleanup:
        redis, port = RedisServer(folder, appendonly="no"), free_port()
        cleanup.callback(redis.kill)
        module = "benchmarks.peers.plain_service"
        for command in (
            ["uvicorn", f"{module}:app", f"--port={port}", "--log-level=error", "--timeout-keep-alive=95"],
            ["celery", f"--app={module}:queue", "--quiet", "worker", "--concurrency=2"],
        ):
            environment = os.environ | {"REDIS_URL": redis.url}
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            process = subprocess.Popen([sys.executable, "-m", *command], env=environment, **quiet)
            cleanup.callback(process.wait)
            cleanup.callback(process.terminate)

        def answering():
            with suppress(OSError):
                return (caller := Caller(port)).run(SMALLEST) and caller

        yield wait_for(answering)


def measure(caller):
    smallest = median_seconds(lambda: caller.run(SMALLEST))
    polls = caller.answers_per_second(f"/v1/jobs/{caller.run(SMALLEST)['id']}")
    cells = np.random.default_rng(0).standard_normal((100, 10_000))
    columns = dict(zip(["y", *(f"x{j}" for j in range(99))], cells.tolist(), strict=True))
    body, accepting = orjson.dumps(SMALLEST | {"data": {"columns": columns}}), []
    for _ in range(7):
        accepting.append(timed(lambda: caller.call("POST", "/v1/jobs", body)))
        time.sleep(1)  # the job itself should not run during the next timing
    return smallest, polls, statistics.median(accepting)


def main(_):
    with tempfile.TemporaryDirectory() as folder:
        with plain_service(Path(folder)) as caller:
            plain = measure(caller)
        with Up(Path(folder), workers=2) as up:
            ours = measure(Caller(up.api.base_url.port))
    print_header("Service", "Plain", "fitq", "Ratio")
    print_row("Smallest job, submit to result", duration(plain[0]), duration(ours[0]), ratio(plain[0] / ours[0], 1.5))
    print_row("Polls per second", f"{plain[1]:,.0f}", f"{ours[1]:,.0f}", ratio(ours[1] / plain[1], 2.5))
    print_row("Accepting 10,000 x 100 as JSON", duration(plain[2]), duration(ours[2]), ratio(plain[2] / ours[2], 5))
