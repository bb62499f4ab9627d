"""The API's socket, opened first so that a busy port is reported before anything starts."""

import socket
import sys
from ipaddress import ip_address

from fitq_schemas.settings import Settings


def listen(host: str, port: int, settings: Settings) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        sys.exit(f"fitq: cannot listen on {host} port {port} ({error}); choose another with --port or --host")
    if not (ip_address(listener.getsockname()[0]).is_loopback or settings.api_keys or settings.listen_without_keys):
        sys.exit(
            f"fitq: anyone who can reach {host} could read and delete every job; set FITQ_API_KEYS or, "
            "if that is intended, FITQ_LISTEN_WITHOUT_KEYS=true and FITQ_ALLOWED_HOSTS"
        )
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
