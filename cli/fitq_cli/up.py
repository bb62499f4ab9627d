"""`fitq up`: Redis, the API and the workers, started, watched and stopped together."""

import fcntl
import os
import signal
import socket
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from http.client import HTTPConnection, HTTPException
from json import loads
from pathlib import Path

from fitq_cli.listener import url_of
from fitq_cli.parts import Part, api_part, worker_part
from fitq_cli.redis_server import server_command
from fitq_schemas.settings import Settings
from fitq_store.connection import StoreError, inspect

LOOK_SECONDS = 0.1
STOP_SECONDS = 5
REDIS_STOP_SECONDS = 60


def _lock(data_dir: Path, cleanup: ExitStack) -> int:
    """Two servers on one folder would corrupt its log. Redis inherits the lock, so it holds while Redis lives."""
    try:
        data_dir.mkdir(0o700, parents=True, exist_ok=True)
        lock = cleanup.enter_context((data_dir / "fitq.lock").open("w"))
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        sys.exit(f"fitq: another `fitq up` is using {data_dir}; stop it, or choose another --data-dir")
    except OSError as error:
        sys.exit(f"fitq: cannot keep data in {data_dir} ({error.strerror}); choose another --data-dir")
    return lock.fileno()


def _redis_problem(url: str) -> str | None:
    try:
        inspect(url)
    except StoreError as error:
        return str(error)
    return None


def _ready_workers(listener: socket.socket) -> int:
    host, port = listener.getsockname()[:2]
    api = HTTPConnection({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), port, timeout=1)
    try:
        api.request("GET", "/readyz", headers={"Host": "localhost"})
        return int(loads(api.getresponse().read()).get("workers", 0))
    except (OSError, HTTPException):
        return 0
    finally:
        api.close()


class _Stack:
    def __init__(self) -> None:
        self.parts: list[Part] = []
        self.hint = ""
        self._stopping = False
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # respect nohup
                signal.signal(number, self._stop)

    def _stop(self, *_: object) -> None:
        self._stopping = True

    def run_until(self, condition: Callable[[], bool]) -> None:
        """Keep the parts running until the condition holds. Exit if told to stop."""
        while not self._stopping:
            for part in self.parts:
                if not part.revive():
                    sys.exit(f"fitq: {part.name} keeps stopping; its messages are above{self.hint}")
            if condition():
                return
            time.sleep(LOOK_SECONDS)
        sys.exit(0)


def _start_redis(stack: _Stack, settings: Settings, data_dir: Path, cleanup: ExitStack) -> str:
    lock = _lock(data_dir, cleanup)
    # Only this user can enter the folder, and its path is short enough for a socket.
    socket_path = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="fitq-"))) / "redis.sock"
    redis = Part(
        "Redis", server_command(data_dir, socket_path, settings.redis_max_memory, durable=True), os.environ, [lock]
    )
    cleanup.callback(redis.wait_or_kill, REDIS_STOP_SECONDS)
    cleanup.callback(redis.ask_to_stop)
    stack.parts.append(redis)
    stack.hint = f", or in {data_dir / 'redis.log'}"
    url = f"unix://{socket_path}"
    stack.run_until(lambda: _redis_problem(url) is None)
    return url


def run_everything(settings: Settings, listener: socket.socket, workers: int, data_dir: Path) -> None:
    stack, data_dir = _Stack(), data_dir.expanduser().resolve()
    with ExitStack() as cleanup:
        url, place = settings.redis_url.get_secret_value(), "the Redis at FITQ_REDIS_URL"
        if not url:
            url, place = _start_redis(stack, settings, data_dir, cleanup), str(data_dir)
        elif problem := _redis_problem(url):
            sys.exit(f"fitq: cannot use {place}: {problem}")

        environment = {**os.environ, "FITQ_REDIS_URL": url}
        api, worker = api_part(listener, environment), worker_part(workers, environment)
        stack.parts += [api, worker]
        for part in (api, worker):
            cleanup.callback(part.wait_or_kill, settings.drain_seconds + STOP_SECONDS)
        for part in (api, worker):
            cleanup.callback(part.ask_to_stop)

        stack.run_until(lambda: _ready_workers(listener) >= workers)
        print(
            f"fitq is ready at {url_of(listener)} (workers: {workers}; data: {place}). Ctrl-C stops it.",
            flush=True,
        )
        stack.run_until(lambda: False)
