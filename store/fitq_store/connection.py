"""How every process connects to Redis, and whether that Redis can be trusted with jobs."""

import logging
from typing import Any

from redis import Redis, exceptions
from redis.backoff import NoBackoff
from redis.retry import Retry

from fitq_store.scripts import FORMAT, NEWER_FORMAT, source

OLDEST_VERSION = 7  # scripts need flags
# A script is safe to repeat, so one retry hides a connection that a restart left stale.
RETRIES = 1
TIMEOUT_SECONDS = 5

OPTIONS: dict[str, Any] = {
    "socket_timeout": TIMEOUT_SECONDS,
    "socket_connect_timeout": 2,
    "socket_read_size": 2**18,
    "protocol": 2,
}

StoreError = exceptions.RedisError

log = logging.getLogger(__name__)


class Unfit(Exception):
    """Waiting will not make this Redis usable."""


def connect(url: str) -> Redis:
    return Redis.from_url(url, retry=Retry(NoBackoff(), RETRIES, (exceptions.ConnectionError,)), **OPTIONS)


def newer_format(error: Exception) -> str | None:
    """The explanation, if a script refused to run on what a later release stored."""
    words = str(error).split()
    if words[:1] != [NEWER_FORMAT]:
        return None
    return f"the store has format {words[1]}, and this release of fitq reads only up to {FORMAT}; upgrade fitq"


def inspect(url: str) -> None:
    """Raise `Unfit` if this Redis would lose or refuse fitq's data, and `StoreError` if it does not answer."""
    try:
        with connect(url) as redis:
            facts = redis.info()
            if int(str(facts["redis_version"]).partition(".")[0]) < OLDEST_VERSION:
                raise Unfit(f"it is version {facts['redis_version']}; use {OLDEST_VERSION} or later")
            redis.eval(source("measure"), 0)
    except exceptions.AuthenticationError:
        raise Unfit("it refuses the user name or password; percent-encode any punctuation in them") from None
    except exceptions.ResponseError as error:
        raise Unfit(newer_format(error) or str(error)) from None
    except (ValueError, TypeError):  # their messages may quote the password
        raise Unfit("the URL cannot be read; write it as redis://:password@host:6379/0") from None
    if facts.get("maxmemory") and facts["maxmemory_policy"].startswith("allkeys"):
        raise Unfit("when full it would evict jobs; set its maxmemory-policy to noeviction")
    if not facts.get("aof_enabled", 1):
        log.warning("redis_not_durable", extra={"detail": "a crash of Redis would lose jobs; set appendonly yes"})
