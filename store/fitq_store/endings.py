"""Waiting for a job to end, with one subscription for all of a process's long polls."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from redis.asyncio import Redis
from redis.exceptions import RedisError

from fitq_store.scripts import ENDED

RECONNECT_SECONDS = 0.5


class Endings:
    """A message can be missed while Redis is away, so waiters also look at the record now and then."""

    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._waiters: dict[bytes, set[asyncio.Event]] = {}

    async def listen(self) -> None:
        while True:
            with suppress(RedisError, OSError):
                async with self._redis.pubsub(ignore_subscribe_messages=True) as subscription:
                    await subscription.subscribe(ENDED)
                    while True:
                        if message := await subscription.get_message(timeout=60):
                            for waiter in self._waiters.get(message["data"], ()):
                                waiter.set()
            await asyncio.sleep(RECONNECT_SECONDS)

    @contextmanager
    def watch(self, job_id: str) -> Iterator[asyncio.Event]:
        """An event that is set when the job ends. Enter this before reading the record."""
        name, ended = job_id.encode(), asyncio.Event()
        self._waiters.setdefault(name, set()).add(ended)
        try:
            yield ended
        finally:
            self._waiters[name].discard(ended)
            if not self._waiters[name]:
                del self._waiters[name]
