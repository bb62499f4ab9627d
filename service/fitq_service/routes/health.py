"""Whether the service lives, and whether it can work."""

from typing import Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel

from fitq_service import openapi
from fitq_service.context import context_of

router = APIRouter(tags=["health"])


class Alive(BaseModel):
    status: Literal["ok"]


class Ready(BaseModel):
    workers: int


@router.get("/healthz")
async def health() -> Alive:
    """200 while this process lives."""
    return Alive(status="ok")


@router.get("/readyz", responses=openapi.problems(503))
async def readiness(request: Request) -> Ready:
    """200 while Redis answers, with the number of worker processes that are ready to fit."""
    return Ready(workers=(await context_of(request).link.measures())["workers"])
