"""A process that `fitq up` keeps running."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

PR_SET_PDEATHSIG = 1
# A part that dies this often within this long is not going to recover.
MOST_DEATHS, WITHIN_SECONDS = 5, 60


def _prepare_child() -> None:
    os.umask(0o077)
    if sys.platform == "linux":  # stop even if `fitq up` is killed outright
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)


class Part:
    """It runs in its own session: Ctrl-C reaches only `fitq up`, which stops the parts in order."""

    def __init__(
        self, name: str, command: Sequence[str], environment: Mapping[str, str], files: Sequence[int] = ()
    ) -> None:
        self.name, self._command, self._environment, self._files = name, command, environment, files
        self._deaths: list[float] = []
        self._process = self._start()

    def _start(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            self._command,
            stdin=subprocess.DEVNULL,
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
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
