"""The webhooks that are still to be sent. They wait in Redis, so any API process may send one, also after a restart."""

from fitq_schemas.jobs import DeliveryStatus
from fitq_store.link import Link
from fitq_store.records import JobRecord


async def take_due(link: Link, most: int, hold_seconds: int) -> list[JobRecord]:
    return [JobRecord.from_reply(job) for job in await link.run("take_webhooks", most, hold_seconds * 1000)]


async def report(link: Link, job: JobRecord, status: DeliveryStatus, outcome: str, wait_seconds: int = 0) -> None:
    assert job.webhook is not None
    await link.run("report_webhook", job.id, job.webhook["attempts"], status, outcome, wait_seconds * 1000)
