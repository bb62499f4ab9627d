"""The processes of a service that `fitq up` or `fitq fit` has started."""

import ctypes
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import IO

PR_SET_PDEATHSIG = 1
# A part that dies this often within this long is not going to recover.
MOST_DEATHS, WITHIN_SECONDS = 5, 60
# -P keeps modules in the working directory from shadowing fitq's own.
FITQ = (sys.executable, "-P", "-m", "fitq_cli")

Log = IO[bytes] | None


def _prepare_child() -> None:
    os.umask(0o077)
    if sys.platform == "linux":  # stop even if `fitq up` is killed outright
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)


class Part:
    """It runs in its own session: Ctrl-C reaches only `fitq up`, which stops the parts in order."""

    def __init__(
        self,
        name: str,
        command: Sequence[str],
        environment: Mapping[str, str],
        files: Sequence[int] = (),
        log: Log = None,
    ) -> None:
        self.name, self._command, self._environment, self._files = name, command, environment, files
        self._log = log
        self._deaths: list[float] = []
        self._process = self._start()

    def _start(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            self._command,
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=self._log,
            env=self._environment,
            pass_fds=self._files,
            start_new_session=True,
            preexec_fn=_prepare_child,
        )

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def revive(self) -> bool:
        """Start it again if it has died. False if it keeps dying."""
        if self.is_alive:
            return True
        now = time.monotonic()
        self._deaths = [death for death in self._deaths if death > now - WITHIN_SECONDS] + [now]
        if len(self._deaths) >= MOST_DEATHS:
            return False
        print(
            f"fitq: {self.name} stopped (status {self._process.returncode}); starting it again",
            file=sys.stderr,
        )
        self._process = self._start()
        return True

    def ask_to_stop(self) -> None:
        self._process.terminate()

    def wait_or_kill(self, seconds: float) -> None:
        try:
            self._process.wait(seconds)
        except subprocess.TimeoutExpired:
            self.kill()

    def kill(self) -> None:
        """With every process that it has started."""
        with suppress(ProcessLookupError, PermissionError):  # macOS gives the second for a group of zombies
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()


def api_part(listener: socket.socket, environment: Mapping[str, str], log: Log = None) -> Part:
    number = listener.fileno()
    return Part("the API", [*FITQ, "api", f"--inherited-socket={number}"], environment, [number], log)


def worker_part(workers: int, environment: Mapping[str, str], *options: str, log: Log = None) -> Part:
    return Part("the worker", [*FITQ, "worker", f"--workers={workers}", *options], environment, log=log)
