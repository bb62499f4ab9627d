"""Processes that parse bodies, predict and plot for the API.

Such work holds the GIL for seconds, so a thread would stall every other caller; and a file that exhausts
memory or crashes a parser takes only its own process with it. Bytes go both ways in the body's file.
"""

import asyncio
import gc
import logging
import mmap
import os
import signal
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing import get_context
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle, send_handle
from typing import Any, TypeVar

import psutil
import pyarrow as pa
from starlette.concurrency import run_in_threadpool

from fitq_runtime.logs import start_logging
from fitq_runtime.memory import be_killed_first
from fitq_schemas.problems import Refusal
from fitq_schemas.settings import Settings
from fitq_service.bodies import SMALL_BYTES, Body, no_disk
from fitq_service.errors import FAULT
from fitq_store.blobs import Piece

PROCESSES = 2
# A column takes up to 0.2 ms to read however short it is, so a small body with many names is not quick.
FEW_QUOTES = 400
# A process that keeps more than this after its work is replaced. Starting one takes a second, so it is rare.
MOST_KEPT_BYTES = 2**28
NO_MEMORY = "the API ran out of memory for this request; try again, or send a smaller table or Parquet"

Value = TypeVar("Value")
# From a body, something small and the parts of something large.
Work = Callable[[bytes, Settings], tuple[Value, Sequence[Piece]]]

log = logging.getLogger(__name__)


def _work_on_file(work: Work[Value], descriptor: int, settings: Settings) -> Value | Refusal:
    try:
        with os.fdopen(descriptor, "r+b") as file:
            file.seek(0)
            value, parts = work(file.read(), settings)
            file.seek(0)
            file.writelines(parts)
            file.truncate()
        return value
    except Refusal as refusal:
        return refusal
    except MemoryError:
        return Refusal("out_of_memory", NO_MEMORY)
    except OSError as error:
        return no_disk(error)
    except Exception:
        log.exception("helper_failed")
        return Refusal("internal_error", FAULT)


def _as_work(compute: Callable[[Settings], bytes], _: bytes, settings: Settings) -> tuple[None, Sequence[Piece]]:
    return None, [compute(settings)]


def _own_bytes(process: psutil.Process) -> int:
    """Without the code of its libraries, which load late and would be loaded again."""
    memory = process.memory_info()
    return int(memory.rss - getattr(memory, "shared", 0))


def _has_shrunk_to(size: int, process: psutil.Process) -> bool:
    if _own_bytes(process) > size:
        gc.collect()
        pa.default_memory_pool().release_unused()
    return _own_bytes(process) <= size


def _serve(api: Connection, settings: Settings, warm_up: Callable[[], object]) -> None:
    """It ends with the API's end of the pipe, so that Ctrl-C lets an upload finish."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    start_logging(settings)
    be_killed_first()
    warm_up()
    gc.freeze()
    process = psutil.Process()
    most = _own_bytes(process) + MOST_KEPT_BYTES
    with suppress(EOFError, ConnectionError):
        while True:
            work = api.recv()
            api.send(_work_on_file(work, recv_handle(api), settings))
            api.send(_has_shrunk_to(most, process))


class _Helper:
    def __init__(self, settings: Settings, warm_up: Callable[[], object]) -> None:
        context = get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs, settings, warm_up), daemon=True)
        self.process.start()
        theirs.close()

    def ask(self, work: Work[Value], body: Body) -> tuple[Any, bool]:
        """The answer, and whether the process is fit to keep."""
        body.rollover()
        body.flush()
        self._pipe.send(work)
        send_handle(self._pipe, body.fileno(), self.process.pid)
        return self._pipe.recv(), self._pipe.recv()


class Helpers:
    def __init__(self, settings: Settings, warm_up: Callable[[], object], ahead: bool) -> None:
        """`ahead` starts one process now, rather than at the first request."""
        self._settings, self._warm_up = settings, warm_up
        self._free = asyncio.Semaphore(PROCESSES)
        self._idle = [_Helper(settings, warm_up)] if ahead else []

    def _ask(self, work: Work[Value], body: Body) -> tuple[Value, Sequence[Piece]]:
        try:
            helper = self._idle.pop()
        except IndexError:
            helper = None
        if helper is None or not helper.process.is_alive():
            helper = _Helper(self._settings, self._warm_up)
        try:
            answer, is_kept = helper.ask(work, body)
        except (EOFError, ConnectionError):
            log.warning("helper_lost")
            raise Refusal("out_of_memory", NO_MEMORY) from None
        except OSError as error:
            raise no_disk(error) from None
        written = os.fstat(body.fileno()).st_size
        self._idle.append(helper if is_kept else _Helper(self._settings, self._warm_up))
        if isinstance(answer, Refusal):
            raise answer
        return answer, [memoryview(mmap.mmap(body.fileno(), 0, access=mmap.ACCESS_READ))] if written else []

    async def read_apart(self, work: Work[Value], body: Body) -> tuple[Value, Sequence[Piece]]:
        """In another process, whatever the size: a small file may unpack to a large one."""
        async with self._free:
            return await run_in_threadpool(self._ask, work, body)

    async def read(self, work: Work[Value], body: Body) -> tuple[Value, Sequence[Piece]]:
        """In this process, if the body is small."""
        if body.tell() <= SMALL_BYTES:
            body.seek(0)
            if (content := body.read()).count(b'"') <= FEW_QUOTES:
                return work(content, self._settings)
        return await self.read_apart(work, body)

    async def compute(self, work: Callable[[Settings], bytes]) -> Piece:
        """What a function returns in another process. It must be one that pickle can name."""
        with Body() as file:
            _, (answer,) = await self.read_apart(partial(_as_work, work), file)
            return answer
