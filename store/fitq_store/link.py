"""An API process's link to Redis. Its callers see a `Refusal`, never a Redis error."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from redis import exceptions
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.commands.core import AsyncScript

from fitq_schemas.problems import Refusal
from fitq_schemas.settings import Settings
from fitq_store import connection
from fitq_store.blobs import STAGING_SECONDS, Piece, blob_key
from fitq_store.scripts import source

UNAVAILABLE = "the store (Redis) is not answering; try again shortly"


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except exceptions.OutOfMemoryError:
        raise Refusal(
            "store_full",
            'the store is full; delete jobs or datasets, shorten their "retention", '
            "or raise Redis's maxmemory (FITQ_REDIS_MAX_MEMORY under `fitq up` and compose)",
        ) from None
    except (exceptions.RedisError, OSError) as error:
        raise Refusal("store_unavailable", connection.newer_format(error) or UNAVAILABLE) from error


class Link:
    def __init__(self, settings: Settings) -> None:
        retry = Retry(NoBackoff(), connection.RETRIES, (exceptions.ConnectionError,))
        url = settings.redis_url.get_secret_value()
        self.redis = Redis.from_pool(BlockingConnectionPool.from_url(url, retry=retry, **connection.OPTIONS))
        self._scripts: dict[str, AsyncScript] = {}

    async def run(self, script: str, *arguments: Any) -> Any:
        if script not in self._scripts:
            self._scripts[script] = self.redis.register_script(source(script))
        with _translated():
            return await self._scripts[script](args=arguments)

    async def stage(self, blob: str, place: int, piece: Piece) -> None:
        staging = self.redis.pipeline()
        staging.hset(blob_key(blob), str(place), piece)
        staging.expire(blob_key(blob), STAGING_SECONDS)
        with _translated():
            await staging.execute()

    async def piece(self, blob: str, place: int) -> bytes | None:
        with _translated():
            piece = await self.redis.hget(blob_key(blob), str(place))
        return piece if isinstance(piece, bytes) else None

    async def measures(self) -> dict[str, int]:
        """Counts for the whole service, over all owners and processes."""
        flat = await self.run("measure")
        return {name.decode(): int(value) for name, value in zip(flat[::2], flat[1::2], strict=True)}

    async def memory(self) -> tuple[int, int]:
        """The bytes that Redis uses, and its cap or 0."""
        with _translated():
            facts = await self.redis.info("memory")
        return facts["used_memory"], facts.get("maxmemory", 0)
