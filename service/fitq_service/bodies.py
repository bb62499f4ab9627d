"""Receiving a request's body within the limit. A large one goes to a file, so uploads do not add up in memory."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from tempfile import SpooledTemporaryFile

from fastapi import Request
from starlette.concurrency import run_in_threadpool

from fitq_schemas.problems import Refusal, quoted
from fitq_schemas.settings import Settings

# Reading this much JSON takes a few milliseconds, which other callers can wait.
SMALL_BYTES = 2**16
BYTES_PER_WRITE = 2**22

Body = SpooledTemporaryFile[bytes]


def no_disk(error: OSError) -> Refusal:
    detail = f"the API cannot keep this body in its temporary folder ({error.strerror}); make room in its TMPDIR"
    return Refusal("out_of_disk", detail)


async def _write(body: Body, chunks: list[bytes]) -> None:
    try:
        body.rollover()
        await run_in_threadpool(body.writelines, chunks)
    except OSError as error:
        raise no_disk(error) from None


@asynccontextmanager
async def _temporary() -> AsyncIterator[Body]:
    with Body() as body:
        try:
            yield body
        finally:
            if body.seek(0, os.SEEK_END) > BYTES_PER_WRITE:  # freeing a large file takes a tenth of a second
                await run_in_threadpool(body.close)


@asynccontextmanager
async def received(request: Request, settings: Settings) -> AsyncIterator[Body]:
    """The body, positioned at its end."""

    def check(size: int) -> None:
        settings.enforce("max_body_bytes", size, "bytes in the body", "send less, or send it as Parquet")

    if (encoding := request.headers.get("content-encoding", "identity")) != "identity":
        detail = f"a body in the Content-Encoding {quoted(encoding)} cannot be read; send it uncompressed"
        raise Refusal("unsupported_media_type", detail)
    check(int(request.headers.get("content-length", 0)))
    async with _temporary() as body:
        chunks, size = [], 0
        async for chunk in request.stream():
            size += len(chunk)
            check(size)
            chunks.append(chunk)
            if size - body.tell() >= BYTES_PER_WRITE:
                await _write(body, chunks)
                chunks = []
        request.scope["fitq.body_read"] = True
        if size > SMALL_BYTES:
            await _write(body, chunks)
        else:
            body.writelines(chunks)
        yield body
