"""Telling a caller that a job has ended, as Standard Webhooks specifies. The API sends these, never a worker."""

import asyncio
import hmac
import logging
import ssl
import time
from base64 import b64encode
from contextlib import suppress

import httpx
import orjson

from fitq_schemas.problems import Refusal, quoted
from fitq_schemas.settings import Settings
from fitq_service.views import job_view
from fitq_store import outbox
from fitq_store.link import Link
from fitq_store.records import JobRecord

LOOK_SECONDS = 0.2
TIMEOUT_SECONDS = 10
MOST_AT_ONCE = 100
# The waits between attempts: about a day in all.
BACK_OFF_SECONDS = (1, 5, 30, 120, 600, 1800, 3600, 7200, 18_000, 50_400)
GONE = 410
PORTS = {"http": 80, "https": 443}

log = logging.getLogger(__name__)


def allowed_url(text: str, settings: Settings) -> httpx.URL:
    """It is parsed by the library that will call it, so the host that is checked is the host that is called."""
    hosts = {host.strip().lower() for host in settings.webhook_hosts.split(",")} - {""}
    if not hosts:
        detail = "webhooks are off; poll the job, or have the operator set FITQ_WEBHOOK_HOSTS"
        raise Refusal("webhook_not_allowed", detail, at="/webhook")
    with suppress(httpx.InvalidURL, UnicodeError):
        url = httpx.URL(text)
        if url.scheme in PORTS and not url.userinfo:
            place = url.netloc.decode()
            if place in hosts or (url.port is None and f"{place}:{PORTS[url.scheme]}" in hosts):
                return url
    detail = f"{quoted(text)} is not an http or https URL, without a user name, on a host in FITQ_WEBHOOK_HOSTS"
    raise Refusal("webhook_not_allowed", f"{detail}; use one that is, or have the operator add it", at="/webhook")


def _message(job: JobRecord, labels: dict[str, str], settings: Settings) -> tuple[bytes, dict[str, str]]:
    view = job_view(job)
    data = {name: view[name] for name in ("id", "task", "status", "error")} | {"labels": labels}
    event = {"type": f"job.{job.status}", "timestamp": view["finished_at"], "data": data}
    body, now = orjson.dumps(event, option=orjson.OPT_UTC_Z), str(int(time.time()))
    signed = f"{job.id}.{now}.".encode() + body
    signatures = " ".join(
        f"v1,{b64encode(hmac.digest(key, signed, 'sha256')).decode()}" for key in settings.webhook_keys
    )
    headers = {"webhook-id": job.id, "webhook-timestamp": now, "webhook-signature": signatures}
    return body, headers | {"Content-Type": "application/json"}


async def _attempt(client: httpx.AsyncClient, job: JobRecord, settings: Settings) -> int | str:
    """The receiver's status, or why there is none. Its answer's body is never read."""
    spec = orjson.loads(job.spec)
    body, headers = _message(job, spec["labels"], settings)
    try:
        url = allowed_url(spec["webhook"], settings)
        async with asyncio.timeout(TIMEOUT_SECONDS), client.stream("POST", url, content=body, headers=headers) as reply:
            client.cookies.clear()  # one caller's receiver must not see what another's was sent
            return reply.status_code
    except Refusal:
        return "the host is no longer allowed"
    except TimeoutError:
        return f"no answer within {TIMEOUT_SECONDS} s"
    except (httpx.HTTPError, OSError) as error:
        return f"no answer ({type(error).__name__})"


async def _deliver(client: httpx.AsyncClient, link: Link, job: JobRecord, settings: Settings) -> None:
    assert job.webhook is not None
    answer, attempt = await _attempt(client, job, settings), job.webhook["attempts"]
    outcome = f"HTTP {answer}" if isinstance(answer, int) else answer
    log.info("webhook_sent", extra={"job": job.id, "attempt": attempt, "outcome": outcome})
    with suppress(Refusal):  # Redis is away, and the webhook comes due again
        if isinstance(answer, int) and httpx.codes.is_success(answer):
            await outbox.report(link, job, "delivered", outcome)
        elif answer == GONE or attempt > len(BACK_OFF_SECONDS):
            await outbox.report(link, job, "failed", outcome)
        else:
            await outbox.report(link, job, "pending", outcome, BACK_OFF_SECONDS[attempt - 1])


async def deliver_forever(link: Link, settings: Settings) -> None:
    if not settings.webhook_hosts:
        return
    sending: set[asyncio.Task[None]] = set()
    async with httpx.AsyncClient(
        follow_redirects=False, timeout=None, trust_env=False, verify=ssl.create_default_context()
    ) as client:
        while True:
            sending, due = {task for task in sending if not task.done()}, []
            with suppress(Refusal):
                due = await outbox.take_due(link, MOST_AT_ONCE - len(sending), 2 * TIMEOUT_SECONDS)
            sending |= {asyncio.create_task(_deliver(client, link, job, settings)) for job in due}
            await asyncio.sleep(LOOK_SECONDS / (10 if due else 1))
