"""Every error as application/problem+json."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from http import HTTPStatus
from typing import Any

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic_core import ErrorDetails
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from fitq_schemas.kinds import KIND_NAMES, spec_of
from fitq_schemas.problems import FieldError, Problem, Refusal, listing, pointer, quoted, suggestion
from fitq_schemas.requests import FitRequest

MEDIA_TYPE = "application/problem+json"
MOST_ERRORS = 20
TAG = re.compile(r"<[a-z_]{2,}>|\[key\]")
LINGER_SECONDS = 10
HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}, 503: {"Retry-After": "2"}}
FAULT = "fitq has a fault; the API's log has the details"


class ProblemResponse(Response):
    media_type = MEDIA_TYPE

    def __init__(self, refusal: Refusal, headers: Mapping[str, str] | None = None) -> None:
        status = refusal.status
        problem: Problem = {
            "title": HTTPStatus(status).phrase,
            "status": status,
            "code": refusal.code,
            "detail": refusal.detail,
        }
        if refusal.errors or status == HTTPStatus.UNPROCESSABLE_ENTITY:
            problem["errors"] = refusal.errors or [{"pointer": "", "detail": refusal.detail}]
        super().__init__(orjson.dumps(problem), status, headers or HEADERS.get(status))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
        await send({"type": "http.response.body", "body": self.body, "more_body": True})
        # Closing on a caller that is still sending would show it a broken pipe in place of this answer.
        if scope["method"] == "POST" and not scope.get("fitq.body_read"):
            with suppress(TimeoutError):
                async with asyncio.timeout(LINGER_SECONDS):
                    while (await receive()).get("more_body"):
                        pass
        await send({"type": "http.response.body"})


def _place(error: ErrorDetails) -> list[str | int]:
    """pydantic's location without the tags of unions, which the schemas write as <tag>."""
    steps = [step for step in error["loc"] if not TAG.fullmatch(str(step))]
    return [*steps, error["ctx"]["field"]] if error["type"] == "choice" and isinstance(error["input"], dict) else steps


def _where_it_belongs(name: str, parent: str) -> str:
    """For an unknown field. `parent` is a union's tag if the field is in a request or a model."""
    kinds = [kind for kind in KIND_NAMES if name in spec_of(kind).model_fields]
    if (kind := parent.strip("<>")) in KIND_NAMES and parent != kind:
        if name in FitRequest.model_fields:
            return "it belongs to the request; move it out of the model"
        if kinds:
            return f"only these kinds have it: {listing(kinds)}"
        return suggestion(name, spec_of(kind).model_fields)
    if kinds and parent in ("<fit>", "<monte_carlo>", "<compare>"):
        return f"it is an option of {listing(kinds)}; move it into the model, beside its kind"
    return "remove it, or see /docs for the names"


def _explain(error: ErrorDetails) -> str:
    if error["type"] == "extra_forbidden":
        *_, parent, name = "", *map(str, error["loc"])
        return f"there is no field {quoted(name)} here; {_where_it_belongs(name, parent)}"
    if error["type"] == "missing":
        return "this field is required; add it"
    expects_object = error["type"] in ("model_type", "model_attributes_type", "dict_type", "choice")
    if expects_object and not isinstance(error["input"], dict):
        if error["type"] == "choice" and isinstance(error["input"], str):
            return f"must be a JSON object, such as {{{quoted(error['ctx']['field'])}: {quoted(error['input'])}}}"
        return "must be a JSON object"
    message = error["msg"].removeprefix("Value error, ").replace("Input should be", "must be")
    given = error["input"]
    if isinstance(given, list | dict):
        return message
    return f"{message}, not {quoted(given) if isinstance(given, str) else orjson.dumps(given).decode()}"


def invalid_request(details: Sequence[ErrorDetails]) -> Refusal:
    # A default that depends on a wrong field is no mistake of its own.
    details = [error for error in details if error["type"] != "default_factory_not_called"]
    errors: list[FieldError] = [
        {"pointer": pointer(*_place(error)), "detail": _explain(error)} for error in details[:MOST_ERRORS]
    ]
    refusal = Refusal("invalid_request", errors[0]["detail"], at=errors[0]["pointer"])
    refusal.errors = errors
    return refusal


async def answer(request: Request, error: Any) -> Response:
    if isinstance(error, Refusal):
        return ProblemResponse(error)
    if isinstance(error, RequestValidationError):
        return ProblemResponse(invalid_request(error.errors()))
    if isinstance(error, ClientDisconnect):
        return Response(status_code=400)
    if isinstance(error, HTTPException):
        code = "method_not_allowed" if error.status_code == HTTPStatus.METHOD_NOT_ALLOWED else "not_found"
        detail = f"there is no route {request.method} {quoted(request.scope['path'])}; /docs lists the routes"
        return ProblemResponse(Refusal(code, detail), error.headers)
    return ProblemResponse(Refusal("internal_error", FAULT))


def answer_errors_as_problems(app: FastAPI) -> None:
    for kind in (Refusal, RequestValidationError, ClientDisconnect, HTTPException, Exception):
        app.add_exception_handler(kind, answer)
