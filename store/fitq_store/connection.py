"""How every process connects to Redis."""

from typing import Any

# A script is safe to repeat, so one retry hides a connection that a restart left stale.
RETRIES = 1

OPTIONS: dict[str, Any] = {
    "socket_timeout": 5,
    "socket_connect_timeout": 2,
    "socket_read_size": 2**18,
    "protocol": 2,
}
