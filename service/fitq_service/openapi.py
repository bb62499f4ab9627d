"""The parts of the OpenAPI schema that FastAPI cannot infer, because the routes read their own bodies."""

from typing import Any

from fastapi import FastAPI
from pydantic import TypeAdapter

from fitq_schemas.jobs import Job
from fitq_schemas.predictions import PredictionRequest
from fitq_schemas.problems import Problem
from fitq_service.access import PUBLIC_PATHS
from fitq_service.errors import MEDIA_TYPE
from fitq_service.reading.formats import READERS

_MEANINGS = {
    400: "The body is not JSON.",
    404: "No such id: it was never issued, or was deleted.",
    409: "The job is not a fit that has succeeded.",
    410: "It has expired.",
    413: "Past a limit.",
    415: "The body's format is not one that fitq reads.",
    422: "The request or its table is wrong; `errors` says where.",
    429: "The queue is full. Try again after `Retry-After` seconds.",
    503: "Redis is down or full. Try again after `Retry-After` seconds.",
}

_COLUMNS = {
    "dose": [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12],
    "heat": [20, 25, 30, 20, 25, 30, 20, 25, 30, 20, 25, 30],
    "site": ["north", "south"] * 6,
    "yield": [3.1, 5.9, 7.2, 8.8, 10.1, 13.4, 14.2, 17.5, 19.0, 21.3, 22.4, 25.6],
}
_DOSE = {"predictors": ["dose"]}
_EXAMPLES: dict[str, dict[str, Any]] = {
    "Lasso, tuned by 3-fold cross-validation": {"model": {"kind": "lasso", "cv": {"folds": 3}}},
    "Elastic net on a quadratic model": {"model": {"kind": "lasso", "alpha": 0.5, "terms": "quadratic"}},
    "Least squares with prediction intervals": {"model": {"kind": "ols"}, "predict": {"interval": "prediction"}},
    "Spline": {"model": {"kind": "spline", "smooths": [{"column": "dose", "k": 5}]}},
    "Local regression": {"model": {"kind": "local"}} | _DOSE,
    "Gaussian process": {"model": {"kind": "gp"}} | _DOSE,
    "SVEM": {"model": {"kind": "svem", "terms": "quadratic"}},
    "Bootstrap": {"task": "monte_carlo", "repetitions": 200, "vary": {"by": "bootstrap"}, "model": {"kind": "ols"}},
    "Comparison": {"task": "compare", "models": {"plain": {"kind": "ols"}, "lasso": {"kind": "lasso"}}},
}


def _ref(name: str) -> dict[str, str]:
    return {"$ref": f"#/components/schemas/{name}"}


def _header(name: str, description: str) -> dict[str, Any]:
    return {"name": name, "in": "header", "description": description, "schema": {"type": "string"}}


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    content = {MEDIA_TYPE: {"schema": _ref("Problem")}}
    listed: dict[int | str, dict[str, Any]] = {
        status: {"description": _MEANINGS[status], "content": content} for status in statuses
    }
    return {**listed, "default": {"description": "Any other error.", "content": content}}


def _upload_formats() -> dict[str, Any]:
    formats: dict[str, Any] = {name: {"schema": {"type": "string", "contentMediaType": name}} for name in READERS}
    rows = [_COLUMNS, *zip(*_COLUMNS.values(), strict=True)]
    for name, delimiter in (("text/csv", ","), ("text/tab-separated-values", "\t")):
        text = "".join(delimiter.join(map(str, row)) + "\n" for row in rows)
        formats[name] = {"schema": {"type": "string"}, "examples": {"trial": {"value": text}}}
    records = {"type": "array", "items": {"type": "object"}}
    formats["application/json"] = {
        "schema": {"oneOf": [_ref("InlineColumns"), _ref("InlineRows"), records]},
        "examples": {"trial": {"value": {"columns": _COLUMNS}}},
    }
    file = {"file": {"type": "string", "format": "binary"}}
    formats["multipart/form-data"] = {"schema": {"type": "object", "required": ["file"], "properties": file}}
    return formats


def _fit_examples() -> dict[str, Any]:
    shared = {"data": {"columns": _COLUMNS}, "response": "yield", "seed": 1}
    return {name: {"summary": name, "value": shared | fields} for name, fields in _EXAMPLES.items()}


_PREFER = _header("Prefer", "`wait=N` holds the answer until the job ends or N seconds (at most 60) pass.")
_IDEMPOTENCY_KEY = _header("Idempotency-Key", "The same key and request give the same job, for as long as it is kept.")

_REQUESTS = [_ref(name) for name in ("FitRequest", "MonteCarloRequest", "PredictRequest", "CompareRequest")]

LOOKUP_PROBLEMS = problems(404, 410, 503)
POLL: dict[str, Any] = {"responses": LOOKUP_PROBLEMS, "openapi_extra": {"parameters": [_PREFER]}}
SUBMIT: dict[str, Any] = {
    "response_description": "The job, which has ended.",
    "responses": {
        202: {"model": Job, "description": "The job, unfinished. Poll its `Location`."},
        **problems(400, 404, 409, 410, 413, 415, 422, 429, 503),
    },
    "openapi_extra": {
        "parameters": [_PREFER, _IDEMPOTENCY_KEY],
        "requestBody": {"required": True, "content": {"application/json": {"schema": {"oneOf": _REQUESTS}}}},
    },
}
PREDICT: dict[str, Any] = {
    "responses": problems(400, 404, 409, 410, 413, 415, 422, 503),
    "openapi_extra": {
        "requestBody": {"required": True, "content": {"application/json": {"schema": _ref("PredictionRequest")}}},
    },
}
UPLOAD: dict[str, Any] = {
    "responses": problems(400, 413, 415, 422, 503),
    "openapi_extra": {"requestBody": {"required": True, "content": _upload_formats()}},
}


def complete_schema(app: FastAPI, needs_key: bool) -> None:
    """Add to the schema, which FastAPI then keeps."""
    schema = app.openapi()
    for kind in (Problem, PredictionRequest):
        own = TypeAdapter(kind).json_schema(ref_template="#/components/schemas/{model}")
        schema["components"]["schemas"] = own.pop("$defs") | {kind.__name__: own} | schema["components"]["schemas"]
    if needs_key:
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        for path in schema["paths"].keys() - PUBLIC_PATHS:
            for operation in schema["paths"][path].values():
                operation["security"] = [{"key": []}]
    # Added last, because FastAPI would drop the null in "cv": null.
    schema["paths"]["/v1/jobs"]["post"]["requestBody"]["content"]["application/json"]["examples"] = _fit_examples()
