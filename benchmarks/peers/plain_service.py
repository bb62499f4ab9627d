"""A job API as the tutorials build it: FastAPI, `task.delay`, and polls of an `AsyncResult`. It runs fitq's core."""

import os

import numpy as np
import orjson
from celery import Celery
from celery.result import AsyncResult
from fastapi import FastAPI
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from fitq_core.fitting import run_fit
from fitq_core.table import table_of_numbers
from fitq_schemas.requests import FitRequest
from fitq_schemas.settings import Settings

SETTINGS = Settings()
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
    columns = request["data"]["columns"]
    table = table_of_numbers(list(columns), np.array(list(columns.values())))
    result = run_fit(
        FitRequest.model_validate(request | {"seed": 1, "data": {"dataset": ""}}), lambda _: table, SETTINGS
    ).result
    return orjson.loads(orjson.dumps(result, option=orjson.OPT_SERIALIZE_NUMPY))


@app.post("/v1/jobs", status_code=202)
def submit(request: Request):
    return {"id": fit.delay(request.model_dump()).id, "status": "queued"}


@app.get("/v1/jobs/{id}")
def poll(id: str):
    job = AsyncResult(id, app=queue)
    if job.successful():
        return JSONResponse({"id": id, "status": "succeeded", "result": job.result})
    return {"id": id, "status": "queued"}
