"""A thread of the worker's main process that answers for its pool: compiled code can hold a child's GIL."""

import logging
import math
import threading
import time
from contextlib import suppress

import psutil

from fitq_store.leases import Leases, StoreError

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

    def __init__(self, leases: Leases) -> None:
        super().__init__(name="keeper", daemon=True)
        self._leases = leases
        self._ready: set[int] = set()
        self._leave_at = math.inf
        self._answered_at = self._sweep_from = -math.inf
        self._stopped = threading.Event()

    def drain(self, seconds: float) -> None:
        """Give running jobs this long, then hand them back to the queue."""
        self._leave_at = min(self._leave_at, time.monotonic() + seconds)

    def stop(self) -> None:
        self._stopped.set()
        self.join()
        with suppress(StoreError):
            self._leases.renew((), (), leaving=True)

    def run(self) -> None:
        reachable = True
        while not self._stopped.wait(TICK_SECONDS):
            try:
                self._tick()
                reachable = True
            except StoreError as error:
                if reachable:
                    log.warning("Redis is not answering (%s); running jobs carry on", type(error).__name__)
                reachable = False
                if time.monotonic() >= self._leave_at:
                    self._kill(set(_live_children()))
            except Exception:
                log.exception("the keeper failed, and will try again")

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

    def _kill(self, pids: set[int]) -> None:
        for pid, child in _live_children().items() if pids else ():
            if pid in pids:
                with suppress(psutil.Error):
                    child.kill()
