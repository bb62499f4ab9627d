"""Prometheus metrics. They are counted in Redis, so any one API process reports the whole service."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

from fitq_service import openapi
from fitq_service.context import context_of

# In milliseconds, as the store counts them: up to 70 minutes.
BOUNDS = [4**power for power in range(12)]

router = APIRouter(tags=["health"])


@dataclass(frozen=True)
class _Snapshot:
    measures: dict[str, int]
    used_bytes: int
    cap_bytes: int

    def _histogram(self, name: str, meaning: str) -> Metric:
        own = {key.removeprefix(f"{name}:"): n for key, n in self.measures.items() if key.startswith(f"{name}:")}
        seconds = own.pop("sum", 0) / 1000
        below = accumulate(own.get(str(bound), 0) for bound in BOUNDS)
        buckets = [*zip((str(bound / 1000) for bound in BOUNDS), below, strict=True), ("+Inf", sum(own.values()))]
        return HistogramMetricFamily(f"fitq_{name}_seconds", meaning, buckets, seconds)

    def collect(self) -> Iterator[Metric]:
        count = self.measures.get
        yield GaugeMetricFamily("fitq_queued_jobs", "Jobs waiting for a worker process.", count("queued"))
        yield GaugeMetricFamily("fitq_busy_workers", "Worker processes that hold work.", count("running"))
        yield GaugeMetricFamily("fitq_ready_workers", "Worker processes, busy or idle.", count("workers"))
        yield GaugeMetricFamily("fitq_store_used_bytes", "Memory that Redis uses.", self.used_bytes)
        yield GaugeMetricFamily("fitq_store_cap_bytes", "Redis's maxmemory; 0 for none.", self.cap_bytes)
        yield CounterMetricFamily("fitq_accepted_jobs", "Jobs accepted.", count("accepted", 0))
        yield CounterMetricFamily("fitq_retries", "Times that work went back to the queue.", count("retries", 0))
        ended = CounterMetricFamily("fitq_ended_jobs", "Jobs ended, by outcome.", labels=["status"])
        for status in ("succeeded", "failed", "cancelled"):
            ended.add_metric([status], count(status, 0))
        yield ended
        yield self._histogram("wait", "From a job's acceptance to its first start.")
        yield self._histogram("run", "From a job's first start to its end.")


@router.get("/metrics", response_class=PlainTextResponse, responses=openapi.problems(503))
async def metrics(request: Request) -> Response:
    """Queue depth, waits, run times, outcomes and retries, in Prometheus's text format."""
    link = context_of(request).link
    snapshot = _Snapshot(await link.measures(), *await link.memory())
    return Response(generate_latest(snapshot), media_type=CONTENT_TYPE_LATEST)
