"""A job API as the tutorials build it: FastAPI, `task.delay`, and polls of an `AsyncResult`. Its task does nothing."""

import os

from celery import Celery
from celery.result import AsyncResult
from fastapi import FastAPI
from pydantic import BaseModel

queue = Celery("plain", broker=os.environ["REDIS_URL"], backend=os.environ["REDIS_URL"])
app = FastAPI()


class Table(BaseModel):
    columns: dict[str, list[float]]


class Request(BaseModel):
    data: Table
    response: str
    model: dict


@queue.task
def fit(request):
    return {"columns": len(request["data"]["columns"])}


@app.post("/v1/jobs", status_code=202)
def submit(request: Request):
    return {"id": fit.delay(request.model_dump()).id, "status": "queued"}


@app.get("/v1/jobs/{id}")
def poll(id: str):
    job = AsyncResult(id, app=queue)
    if job.successful():
        return {"id": id, "status": "succeeded", "result": job.result}
    return {"id": id, "status": "queued"}
