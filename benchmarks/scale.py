"""What a job and a chunk cost Redis, and whether the service slows down as stored jobs pile up."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

from redis import Redis

from benchmarks.batches import batch
from benchmarks.caller import Caller
from benchmarks.fits import service
from benchmarks.service import SMALLEST
from benchmarks.timing import duration, median_seconds, print_header, print_row
from fitq_schemas.requests import REQUESTS
from fitq_schemas.settings import Settings
from fitq_store.link import Link
from fitq_store.store import Store, new_id

STORED, JOBS = 100_000, 2000


def cost(redis, action):
    """Redis's processor time and memory that the action adds, and the seconds that it takes."""

    def now():
        facts = redis.info()
        return facts["used_cpu_sys"] + facts["used_cpu_user"], facts["used_memory"], time.perf_counter()

    before = now()
    action()
    return [after - earlier for after, earlier in zip(now(), before, strict=True)]


async def pile_up(url, job, count):
    """Jobs that are cancelled as they are stored: the same records and indexes, without the time to fit them."""
    link, request = Link(Settings(redis_url=url)), REQUESTS.validate_python(job["spec"])
    store = Store(link, "default")

    async def add(share):
        for _ in range(share):
            await store.cancel_job(
                (await store.create_job(new_id("job"), request, [request.data.dataset], [], None, count)).id
            )

    await asyncio.gather(*(add(count // 50) for _ in range(50)))
    await link.close()


def latencies(caller, job):
    paths = [f"/v1/jobs/{job['id']}", "/v1/jobs?limit=10", "/v1/jobs?limit=10&status=succeeded"]
    actions = [lambda: caller.run(SMALLEST), *(lambda path=path: caller.call("GET", path) for path in paths)]
    return [duration(median_seconds(action, 0.1, 20)) for action in actions]


def main(_):
    with service() as (up, caller):
        url = up.descendants(" api ")[0].environ()["FITQ_REDIS_URL"]
        redis, job = Redis.from_url(url), caller.run(SMALLEST)
        few = latencies(caller, job)

        def run_some(_):
            own = Caller(caller.port)
            for _ in range(JOBS // 8):
                own.run(SMALLEST)

        print_header("Redis's share of", "Processor time", "Memory kept", "Per second on two cores")
        with ThreadPoolExecutor(8) as callers:
            seconds, size, elapsed = cost(redis, lambda: list(callers.map(run_some, range(8))))
        print_row("The smallest job", duration(seconds / JOBS), f"{size / JOBS / 1000:.1f} KB", f"{JOBS / elapsed:.0f}")
        request, steps = batch(up, 60_000), int(redis.get("fitq:sequence"))
        seconds, _, elapsed = cost(redis, lambda: caller.run(request))
        steps = int(redis.get("fitq:sequence")) - steps
        print_row("A chunk of a batch", duration(seconds / steps), "8 bytes a number", f"{steps / elapsed:.0f}")

        asyncio.run(pile_up(url, job, STORED))
        caller.run(SMALLEST)
        print_header("Stored jobs", "Submit to result", "Poll", "List", "List by status")
        print_row("Under 100", *few)
        print_row(f"Over {STORED:,}", *latencies(caller, job))
