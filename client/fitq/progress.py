"""A progress bar on one line of the terminal, which it leaves clean."""

import shutil
import sys
import time

WIDTH = 24
# Work that ends sooner shows nothing.
QUIET_SECONDS = 0.2


class Bar:
    def __init__(self, is_shown: bool) -> None:
        self.is_shown, self._started, self._drawn = is_shown, time.monotonic(), 0

    def show(self, doing: str, done: int = 0, total: int = 0) -> None:
        if self.is_shown and (seconds := time.monotonic() - self._started) >= QUIET_SECONDS:
            share = f" [{'#' * (WIDTH * done // total):.<{WIDTH}}] {done:,}/{total:,}" if total > 1 else ""
            self._draw(f"{doing}{share} {seconds:.0f} s"[: shutil.get_terminal_size().columns - 1])

    def clear(self) -> None:
        if self._drawn:
            self._draw("")

    def _draw(self, line: str) -> None:
        print(f"\r{line:<{self._drawn}}", end="" if line else "\r", file=sys.stderr, flush=True)
        self._drawn = len(line)
