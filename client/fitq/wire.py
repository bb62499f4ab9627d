"""How a request is built, when it is sent again, and how its answer is read."""

import os
import random
import re
import ssl
import sys
from collections.abc import AsyncIterator, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import httpx

from fitq.errors import FitqError, Refused, Unreachable
from fitq.progress import Bar

DEFAULT_URL = "http://127.0.0.1:8000"
LOOPBACK = ("127.0.0.1", "::1", "localhost")
# httpx copies the unsent rest of a body after every write, so a large one goes in pieces.
PIECE = 2**18
CONNECT_SECONDS = 10
REDRAW_SECONDS = 0.25
PASSING_STATUSES = (429, 502, 503, 504)
FIRST_PAUSE, LONGEST_PAUSE = 0.25, 30


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: Mapping[str, Any] = field(default_factory=dict)
    content: bytes | memoryview = b""
    headers: Mapping[str, str] = field(default_factory=dict)
    # The seconds for which the service may hold the answer, and what the bar shows meanwhile.
    wait: float = 0
    doing: tuple[str, int, int] | None = None
    is_json: bool = True
    is_retried: bool = True


class _Body(httpx.SyncByteStream, httpx.AsyncByteStream):
    def __init__(self, content: bytes | memoryview, bar: Bar) -> None:
        self._content, self._bar = memoryview(content), bar

    def __iter__(self) -> Iterator[bytes]:
        size = len(self._content)
        for start in range(0, size, PIECE):
            yield bytes(self._content[start : start + PIECE])
            self._bar.show("sending (MB)" if size > PIECE else "sending", min(start + PIECE, size) >> 20, size >> 20)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for piece in self:
            yield piece


class Endpoint:
    """The half of a client that does no I/O."""

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        timeout: float = 120,
        retries: int = 7,
        progress: bool | None = None,
        **httpx_options: Any,
    ) -> None:
        """`url` and `key` default to FITQ_URL and FITQ_API_KEY, and `progress` to whether there is a terminal.

        `timeout` bounds each read and write, not a job. Other keywords, such as `verify`, go to httpx.
        """
        self._url = _address(url or os.environ.get("FITQ_URL") or DEFAULT_URL)
        self._key = (os.environ.get("FITQ_API_KEY", "") if key is None else key).strip()
        if not re.fullmatch("[!-~]*", self._key):
            raise ValueError("an API key is printable ASCII without spaces; check FITQ_API_KEY")
        self._timeout, self._retries, self._progress, self._has_answered = timeout, retries, progress, False
        self._options: dict[str, Any] = {"base_url": self._url}
        if self._url.host in LOOPBACK:
            self._options["trust_env"] = False  # a proxy would reach its own loopback
            if self._url.scheme == "http":
                # Loading certificates takes longer than a small fit. This context trusts nobody, and is never used.
                self._options["verify"] = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._options |= httpx_options

    @property
    def url(self) -> str:
        return str(self._url.copy_with(userinfo=b"")).rstrip("/")

    def _bar(self) -> Bar:
        return Bar(bool(sys.stderr and sys.stderr.isatty()) if self._progress is None else self._progress)

    def _build(self, http: httpx.Client | httpx.AsyncClient, request: Request, bar: Bar) -> httpx.Request:
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        if request.content:
            headers |= {"Content-Type": "application/json", "Content-Length": str(len(request.content))}
        if wait := min(request.wait, REDRAW_SECONDS) if bar.is_shown else request.wait:
            headers["Prefer"] = f"wait={round(wait, 3):g}"
        if request.doing:
            bar.show(*request.doing)
        built = http.build_request(
            request.method,
            request.path,
            params={name: value for name, value in request.query.items() if value is not None},
            headers={**headers, **request.headers},
            timeout=httpx.Timeout(self._timeout + wait, connect=min(self._timeout, CONNECT_SECONDS)),
        )
        if request.content:
            built.stream = _Body(request.content, bar)
        return built

    def _pause(self, request: Request, outcome: httpx.Response | httpx.RequestError, attempt: int) -> float | None:
        """The seconds before the next attempt, if there is to be one.

        Every request is safe to repeat: a submit has its idempotency key, and a spare upload only expires.
        """
        asked = ""
        if isinstance(outcome, httpx.Response):
            self._has_answered, asked = True, outcome.headers.get("Retry-After", "")
            may_pass = outcome.status_code in PASSING_STATUSES
        elif isinstance(outcome, httpx.ConnectError | httpx.ConnectTimeout):
            may_pass = self._has_answered  # otherwise the address is probably wrong
        else:
            may_pass = not isinstance(outcome, httpx.LocalProtocolError)
        if not (may_pass and request.is_retried and attempt < self._retries):
            return None
        backoff = FIRST_PAUSE * 2 ** min(attempt, 10) * random.uniform(0.75, 1.25)
        return float(min(max(backoff, float(asked) if asked.isdecimal() else 0), LONGEST_PAUSE))

    def _read(self, request: Request, outcome: httpx.Response | httpx.RequestError, attempt: int) -> Any:
        if isinstance(outcome, httpx.RequestError):
            detail = f"no answer from {self.url} ({str(outcome) or type(outcome).__name__})"
            raise Unreachable("unreachable", f"{detail}; start `fitq up`, or check FITQ_URL") from outcome
        status = outcome.status_code
        # An attempt whose answer was lost may have done the deleting.
        if status == 204 or (request.method == "DELETE" and attempt and status == 404):
            return None
        if outcome.is_success and not request.is_json:
            return outcome.content
        media_type = outcome.headers.get("Content-Type", "")
        if outcome.is_success and media_type.startswith("application/json"):
            return outcome.json()
        if media_type.startswith("application/problem+json") and "code" in (problem := outcome.json()):
            raise Refused(problem["code"], problem["detail"], status, problem.get("errors", ()))
        detail = f"{self.url} answered {status} {outcome.reason_phrase}, and not as fitq does; check the URL and proxy"
        raise FitqError("not_fitq", detail) if outcome.is_success else Refused("not_fitq", detail, status)


def _address(url: str) -> httpx.URL:
    problem = ValueError(f"the service's URL must look like {DEFAULT_URL}; check FITQ_URL")
    try:
        address = httpx.URL(url)
    except httpx.InvalidURL:
        raise problem from None
    if address.scheme not in ("http", "https") or not address.host or (address.port or 0) > 65535:
        raise problem
    return address
