"""Who is calling. With keys, the bearer token says; without, web pages elsewhere are kept out."""

from hashlib import sha256
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from fitq_schemas.problems import Refusal, quoted
from fitq_schemas.settings import Settings
from fitq_service.errors import ProblemResponse
from fitq_service.routes import page

# Without keys, everything belongs to this name, so a key of that name later opens it.
KEYLESS_OWNER = "default"
PUBLIC_PATHS = {"/healthz", "/readyz", "/openapi.json", *page.FILES}


def _is_loopback(host: str) -> bool:
    try:
        return host in ("localhost", "127.0.0.1") or ip_address(host).is_loopback
    except ValueError:
        return False


def _digest(secret: str) -> bytes:
    """The time that it takes to look a digest up says nothing about any secret."""
    return sha256(secret.encode()).digest()


class Access:
    """Puts the caller's name in the scope as `user`, or answers for the application."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._owners = {_digest(secret): name for secret, name in settings.owners_by_secret.items()}
        self._allowed = {name.strip().lower() for name in settings.allowed_hosts.split(",")} - {""}

    def _key_owner(self, headers: Headers) -> str:
        scheme, _, secret = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise Refusal("unauthorized", 'this service needs a key; send it as "Authorization: Bearer SECRET"')
        if (owner := self._owners.get(_digest(secret.strip()))) is None:
            raise Refusal("unauthorized", "this key is not known; send the secret alone, without its name")
        return owner

    def _keyless_owner(self, headers: Headers) -> str:
        """A foreign Host is a rebound DNS name, and a foreign Origin is another site's form or script."""
        host, origin = headers.get("host", "localhost"), headers.get("origin")
        try:
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            name = ""
        if not (name in self._allowed or _is_loopback(name)):
            detail = f"this service does not answer as {quoted(host)}; add that name to FITQ_ALLOWED_HOSTS"
            raise Refusal("forbidden_host", detail)
        if origin is not None and origin.partition("://")[2] != host:
            detail = f"a page at {quoted(origin)} may not call this service; call it from a server"
            raise Refusal("forbidden_host", detail)
        return KEYLESS_OWNER

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http" and not (self._owners and scope["path"] in PUBLIC_PATHS):
            try:
                scope["user"] = (self._key_owner if self._owners else self._keyless_owner)(Headers(scope=scope))
            except Refusal as refusal:
                app = ProblemResponse(refusal)
        await app(scope, receive, send)
