"""Submit, poll, list, cancel and delete jobs."""

import asyncio
import re
import time
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.routing import APIRoute

from fitq_schemas.jobs import Job, JobPage
from fitq_schemas.problems import Refusal
from fitq_service import openapi
from fitq_service.bodies import received
from fitq_service.context import context_of, store_of
from fitq_service.routes.paging import JobFilter
from fitq_service.submission import submit
from fitq_service.views import job_response, job_view, json_response
from fitq_store.records import JobRecord
from fitq_store.store import new_id

LONGEST_WAIT = 60
LOOK_AGAIN_SECONDS = 1
WAIT = re.compile(r'(?:^|[,;\s])wait\s*=\s*"?([0-9]+(?:\.[0-9]+)?)', re.IGNORECASE)

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])


def _deadline(request: Request) -> float:
    wait = WAIT.search(",".join(request.headers.getlist("prefer")))
    return time.monotonic() + (min(float(wait[1]), LONGEST_WAIT) if wait else 0)


async def _until_ended(request: Request, job: JobRecord, ended: asyncio.Event) -> JobRecord:
    if job.has_ended:
        return job
    deadline, stopping = _deadline(request), context_of(request).stopping
    while not job.has_ended and not stopping.is_set() and (left := deadline - time.monotonic()) > 0:
        with suppress(TimeoutError):
            async with asyncio.timeout(min(left, LOOK_AGAIN_SECONDS)):
                await ended.wait()
        ended.clear()
        try:
            job = await store_of(request).job(job.id)
        except Refusal as refusal:
            # The job is accepted and safe. A 503 now would make its caller send it again.
            if refusal.code != "store_unavailable":
                raise
    return job


def _retry_after(job: JobRecord) -> dict[str, str]:
    return {} if job.has_ended else {"Retry-After": "1"}


@router.post("", response_model=Job, **openapi.SUBMIT)
async def submit_job(request: Request) -> Response:
    """Queue a fit. The answer is 202 while the job is unfinished, and 200 once it has ended."""
    context, store, job_id = context_of(request), store_of(request), new_id("job")
    with context.endings.watch(job_id) as ended:
        async with received(request, context.settings) as body:
            job = await submit(context, store, job_id, body, request.headers.get("idempotency-key"))
        if job.id == job_id:
            job = await _until_ended(request, job, ended)
    if job.id != job_id and not job.has_ended:
        job = await _poll(request, job.id)
    headers = {"Location": f"{router.prefix}/{job.id}", **_retry_after(job)}
    return job_response(store, job, 200 if job.has_ended else 202, headers)


async def _poll(request: Request, job_id: str) -> JobRecord:
    with context_of(request).endings.watch(job_id) as ended:
        return await _until_ended(request, await store_of(request).job(job_id), ended)


@router.get("/{id}", response_model=Job, **openapi.POLL)
async def get_job(request: Request, id: str) -> Response:
    """The job, with its result once it has one."""
    job = await _poll(request, id)
    return job_response(store_of(request), job, headers=_retry_after(job))


@router.get("", response_model=JobPage, responses=openapi.problems(422, 503))
async def list_jobs(request: Request, query: Annotated[JobFilter, Query()]) -> Response:
    """Jobs, newest first, without their results."""
    jobs, following = await store_of(request).jobs(query.cursor, query.limit, query.status, query.label)
    return json_response({"items": [job_view(job) for job in jobs], "next": following})


@router.post("/{id}/cancel", response_model=Job, responses=openapi.LOOKUP_PROBLEMS)
async def cancel_job(request: Request, id: str) -> Response:
    """Stop the job. This may be repeated; a job that has ended stays as it ended."""
    store = store_of(request)
    return job_response(store, await store.cancel_job(id))


@router.delete("/{id}", status_code=204, responses=openapi.LOOKUP_PROBLEMS)
async def delete_job(request: Request, id: str) -> None:
    """Remove the job and its result, cancelling it first if need be."""
    await store_of(request).delete_job(id)


BUSIEST = [route for route in router.routes if isinstance(route, APIRoute) and route.endpoint in (get_job, submit_job)]
