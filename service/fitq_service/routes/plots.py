"""Plots of a job that has succeeded, drawn on request."""

from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response

from fitq_schemas.problems import Refusal, quoted
from fitq_service import openapi, plots
from fitq_service.context import context_of, store_of

MEDIA_TYPES = {"svg": "image/svg+xml", "png": "image/png"}
# An SVG that is opened by itself is a document, and holds callers' text.
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'",
    "X-Content-Type-Options": "nosniff",
}

router = APIRouter(prefix="/v1/jobs", tags=["jobs"], default_response_class=Response)


async def _plot(request: Request, id: str, name: str, image_format: str) -> Response:
    store = store_of(request)
    job = await store.job(id)
    if job.status != "succeeded":
        way_out = "submit it again" if job.has_ended else "wait until it has succeeded"
        raise Refusal("not_a_fit", f"job {quoted(id)} is {job.status} and has no plots; {way_out}")
    image = await context_of(request).answerers.compute(partial(plots.image, await store.kept(job), name, image_format))
    return Response(image, media_type=MEDIA_TYPES[image_format], headers=HEADERS)


def _responses(image_format: str) -> dict[int | str, dict[str, Any]]:
    image = {"description": "The plot.", "content": {MEDIA_TYPES[image_format]: {}}}
    return {200: image} | openapi.problems(404, 409, 410, 503)


@router.get("/{id}/plots/{name}.svg", responses=_responses("svg"))
async def plot_as_svg(request: Request, id: str, name: str) -> Response:
    """A plot that the job's `result.plots` names."""
    return await _plot(request, id, name, "svg")


@router.get("/{id}/plots/{name}.png", responses=_responses("png"))
async def plot_as_png(request: Request, id: str, name: str) -> Response:
    """The same plot, at 150 dots to the inch."""
    return await _plot(request, id, name, "png")
