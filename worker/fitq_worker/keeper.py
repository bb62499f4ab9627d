"""A thread of the worker's main process that answers for its pool: compiled code can hold a child's GIL."""

import logging
import math
import os
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from fitq_store.connection import StoreError, newer_format
from fitq_store.leases import Leases

TICK_SECONDS = 0.5
# After Redis has been away, live workers get this long to renew before any lease counts as expired.
GRACE_SECONDS = 2.0

log = logging.getLogger(__name__)


def _live_children() -> dict[int, psutil.Process]:
    children = {}
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if child.status() != psutil.STATUS_ZOMBIE:
                children[child.pid] = child
    return children


class Keeper(threading.Thread):
    """Renews leases, kills a child whose job was cancelled, moved or ran out of time, and sweeps."""

    def __init__(self, leases: Leases, alive_file: Path | None) -> None:
        super().__init__(name="keeper", daemon=True)
        self._leases, self._alive_file = leases, alive_file
        self._ready: set[int] = set()
        self._reachable = True
        self._leave_at = math.inf
        self._answered_at = self._sweep_from = -math.inf
        self._stopped = threading.Event()
        # A child forked during a tick could inherit a lock that nobody will release.
        self._ticking = lock = threading.Lock()
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)

    def drain(self, seconds: float) -> None:
        """Give running jobs this long, then hand them back to the queue."""
        self._leave_at = min(self._leave_at, time.monotonic() + seconds)

    def stop(self) -> None:
        self._stopped.set()
        self.join()
        with suppress(StoreError):
            self._leases.renew((), (), leaving=True)

    def run(self) -> None:
        while not self._stopped.wait(TICK_SECONDS):
            with self._ticking:
                self._try_tick()

    def _try_tick(self) -> None:
        try:
            self._tick()
            self._reachable = True
        except StoreError as error:
            if self._reachable:
                log.warning("redis_unreachable", extra={"detail": newer_format(error) or str(error)})
            self._reachable = False
            if time.monotonic() >= self._leave_at:
                self._kill(set(_live_children()))
        except Exception:
            log.exception("keeper_failed")

    def _tick(self) -> None:
        children, leaving = _live_children(), time.monotonic() >= self._leave_at
        doomed, self._ready = self._leases.renew(children, self._ready, leaving)
        self._kill(doomed)
        now = time.monotonic()
        if now - self._answered_at > GRACE_SECONDS:
            self._sweep_from = now + GRACE_SECONDS
        self._answered_at = now
        while self._sweep_from <= time.monotonic() < now + TICK_SECONDS and self._leases.sweep():
            pass
        if self._alive_file and self._ready:
            self._alive_file.touch()

    def _kill(self, pids: set[int]) -> None:
        for pid, child in _live_children().items() if pids else ():
            if pid in pids:
                with suppress(psutil.Error):
                    child.kill()
