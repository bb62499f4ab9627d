"""Receiving a request's body within the limit, and working on it without holding up other callers."""

from collections.abc import Callable
from typing import TypeVar

from fastapi import Request
from starlette.concurrency import run_in_threadpool

from fitq_schemas.problems import Refusal, quoted
from fitq_schemas.settings import Settings

# Below this, handing work to a thread costs more than the work.
SMALL_BYTES = 2**16

Value = TypeVar("Value")


async def receive_body(request: Request, settings: Settings) -> bytes:
    def check(size: int) -> None:
        settings.enforce("max_body_bytes", size, "bytes in the body", "send less, or send it as Parquet")

    if (encoding := request.headers.get("content-encoding", "identity")) != "identity":
        detail = f"a body in the Content-Encoding {quoted(encoding)} cannot be read; send it uncompressed"
        raise Refusal("unsupported_media_type", detail)
    check(int(request.headers.get("content-length", 0)))
    chunks, size = [], 0
    async for chunk in request.stream():
        size += len(chunk)
        check(size)
        chunks.append(chunk)
    request.scope["fitq.body_read"] = True
    return b"".join(chunks)


async def work_on(body: bytes, work: Callable[[], Value]) -> Value:
    return work() if len(body) < SMALL_BYTES else await run_in_threadpool(work)
