"""A service for one job. It keeps nothing, so it starts without warming up and ends without draining."""

import os
import secrets
import signal
import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from fitq import FitqError, Unreachable
from fitq_cli.parts import Part, api_part, worker_part

LOG_LINES = 10
SLOW_SECONDS = 10
SLOW = "\rfitq: still working; the first fit of a kind also compiles its solvers, which is done only once"


@contextmanager
def temporary_service(workers: int) -> Iterator[tuple[str, str]]:
    """Its URL and key, at once: a request waits in the socket until the API is up, and a job in the queue."""
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="fitq-")))
        log, redis_socket = cleanup.enter_context((folder / "log").open("ab")), folder / "redis.sock"
        key = secrets.token_hex(16)  # other users of this machine can reach the port
        settings = {"REDIS_URL": f"unix://{redis_socket}", "API_KEYS": f"fit:{key}", "LOG_LEVEL": "error"}
        environment = {**os.environ, "TMPDIR": str(folder)}
        environment |= {f"FITQ_{name}": value for name, value in settings.items()}
        parts: list[Part] = []

        def keep(part: Part) -> None:
            cleanup.callback(part.kill)
            parts.append(part)

        def with_log(message: str) -> str:
            lines = (folder / "log").read_text(errors="replace").splitlines()[-LOG_LINES:]
            return "\n".join([message, *dict.fromkeys(line.removeprefix("fitq: ") for line in lines)])

        def check(*_: object) -> None:
            if stopped := next((part for part in parts if not part.is_alive), None):
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                raise Unreachable("stopped", with_log(f"{stopped.name} stopped"))

        # These two take a second to load, which is time enough to find and start Redis.
        keep(worker_part(workers, environment, "--lazy", log=log))
        with socket.create_server(("127.0.0.1", 0)) as listener:
            keep(api_part(listener, environment, log))
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        from fitq_cli.redis_server import server_command

        keep(Part("Redis", server_command(folder, redis_socket, None, durable=False), environment, log=log))
        cleanup.callback(signal.signal, signal.SIGCHLD, signal.signal(signal.SIGCHLD, check))
        check()
        signal.signal(signal.SIGALRM, lambda *_: os.write(2, f"{SLOW}\n".encode()))
        signal.alarm(SLOW_SECONDS)
        cleanup.callback(signal.alarm, 0)
        try:
            yield url, key
        except FitqError as error:
            if error.code == "internal_error":  # it points to the log, which is about to go
                error.detail = with_log(error.detail)
            raise
