"""An API process's link to Redis. Its callers see a `Refusal`, never a Redis error."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from redis import exceptions
from redis.asyncio import ConnectionPool, Redis
from redis.asyncio.connection import AbstractConnection

from fitq_schemas.problems import Refusal
from fitq_schemas.settings import Settings
from fitq_store import connection
from fitq_store.blobs import STAGING_SECONDS, Piece, blob_key
from fitq_store.scripts import digest, source

MOST_CONNECTIONS = 50
UNAVAILABLE = "the store (Redis) is not answering; try again shortly"
FULL = (
    'the store is full; delete jobs or datasets, shorten their "retention", '
    "or raise Redis's maxmemory (FITQ_REDIS_MAX_MEMORY under `fitq up` and compose)"
)

Command = tuple[Any, ...]


class Link:
    """It talks to redis-py's connections directly: the client and its pool would triple the cost of a poll."""

    def __init__(self, settings: Settings) -> None:
        url = settings.redis_url.get_secret_value()
        self.redis = Redis.from_url(url, **connection.OPTIONS)
        pool = ConnectionPool.from_url(url, **connection.OPTIONS | {"socket_timeout": None})
        self._new_line: Callable[[], AbstractConnection] = pool.make_connection
        self._idle: list[AbstractConnection] = []
        self._free = asyncio.Semaphore(MOST_CONNECTIONS)

    async def close(self) -> None:
        for line in self._idle:
            await line.disconnect()
        await self.redis.aclose()

    async def _exchange(self, line: AbstractConnection, commands: tuple[Command, ...]) -> Any:
        await line.send_packed_command(line.pack_commands(commands), check_health=False)
        try:
            for _ in commands:
                reply = await line.read_response()
        except exceptions.ResponseError:
            if len(commands) > 1:  # the other replies would go to the next caller
                await line.disconnect(nowait=True)
            raise
        return reply

    async def _call(self, *commands: Command) -> Any:
        """The reply to the last command. A connection that fails closes itself, and opens again when used."""
        try:
            async with asyncio.timeout(connection.TIMEOUT_SECONDS), self._free:
                line = self._idle.pop() if self._idle else self._new_line()
                try:
                    for _ in range(connection.RETRIES):
                        with suppress(exceptions.ConnectionError):
                            return await self._exchange(line, commands)
                    return await self._exchange(line, commands)
                finally:
                    self._idle.append(line)
        except exceptions.NoScriptError:
            raise
        except exceptions.OutOfMemoryError:
            raise Refusal("store_full", FULL) from None
        except (exceptions.RedisError, OSError) as error:
            raise Refusal("store_unavailable", connection.newer_format(error) or UNAVAILABLE) from error

    async def run(self, script: str, *arguments: Any) -> Any:
        try:
            return await self._call(("EVALSHA", digest(script), 0, *arguments))
        except exceptions.NoScriptError:
            return await self._call(("EVAL", source(script), 0, *arguments))

    async def stage(self, blob: str, place: int, piece: Piece) -> None:
        name = blob_key(blob)
        await self._call(("MULTI",), ("HSET", name, place, piece), ("EXPIRE", name, STAGING_SECONDS), ("EXEC",))

    async def piece(self, blob: str, place: str) -> bytes | None:
        piece: bytes | None = await self._call(("HGET", blob_key(blob), place))
        return piece

    async def measures(self) -> dict[str, int]:
        """Counts for the whole service, over all owners and processes."""
        flat = await self.run("measure")
        return {name.decode(): int(value) for name, value in zip(flat[::2], flat[1::2], strict=True)}

    async def memory(self) -> tuple[int, int]:
        """The bytes that Redis uses, and its cap or 0."""
        facts = dict(line.partition(b":")[::2] for line in (await self._call(("INFO", "memory"))).splitlines())
        return int(facts[b"used_memory"]), int(facts.get(b"maxmemory", 0))
