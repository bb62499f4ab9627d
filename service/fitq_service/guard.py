"""Keeps web pages elsewhere from using the service through their visitor's browser."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from fitq_schemas.problems import Refusal, quoted
from fitq_service.errors import ProblemResponse


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


class HostGuard:
    """A foreign Host is a rebound DNS name, and a foreign Origin is another site's form or script."""

    def __init__(self, app: ASGIApp, allowed_hosts: str) -> None:
        self._app = app
        self._allowed = {name.strip().lower() for name in allowed_hosts.split(",")} - {""}

    def _objection(self, headers: Headers) -> str | None:
        host, origin = headers.get("host", "localhost"), headers.get("origin")
        try:
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            name = ""
        if not (name in self._allowed or is_loopback(name)):
            return f"this service does not answer as {quoted(host)}; add that name to FITQ_ALLOWED_HOSTS"
        if origin is not None and origin.partition("://")[2] != host:
            return f"a page at {quoted(origin)} may not call this service; call it from a server"
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        objection = self._objection(Headers(scope=scope)) if scope["type"] == "http" else None
        app = ProblemResponse(Refusal("forbidden_host", objection)) if objection else self._app
        await app(scope, receive, send)
