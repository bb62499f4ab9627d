"""From a JSON body to a request, and from a request's inline table to a table."""

from typing import Any, TypeVar

import orjson
from pydantic import TypeAdapter, ValidationError

from fitq_schemas.datasets import InlineColumns, InlineRows
from fitq_schemas.problems import Refusal
from fitq_schemas.settings import Settings
from fitq_service.errors import invalid_request
from fitq_service.reading.assembly import Reading
from fitq_service.reading.documents import read_columns, read_rows
from fitq_service.reading.json_text import parse_json

# Beside an inline table's cells, a request may have this many values of its own.
SPEC_VALUES = 50_000
UPLOAD_FIRST = 'if it is a table, upload it to /v1/datasets and name it in a request as {"data": {"dataset": id}}'

Request = TypeVar("Request")


def _without_cells(document: Any) -> Any:
    if isinstance(document, dict) and isinstance(data := document.get("data"), dict):
        return document | {"data": data | {"columns": None, "rows": None}}
    return document


def _check_spec_size(document: Any, settings: Settings) -> None:
    if isinstance(document, dict):
        document = _without_cells(document) | {"predict": _without_cells(document.get("predict"))}
    try:
        size = len(orjson.dumps(document))
    except orjson.JSONEncodeError:
        raise Refusal("malformed_json", "the body is nested too deeply; simplify it") from None
    settings.enforce("max_spec_bytes", size, "bytes in the request, without its tables,", "shorten its lists")


def parse_request(body: bytes, schema: TypeAdapter[Request], settings: Settings) -> Request:
    document = parse_json(body, settings, SPEC_VALUES, UPLOAD_FIRST)
    if len(body) > settings.max_spec_bytes:
        _check_spec_size(document, settings)
    try:
        return schema.validate_python(document)
    except ValidationError as error:
        raise invalid_request(error.errors(include_url=False)) from None


def read_inline(data: InlineColumns | InlineRows, settings: Settings, at: str) -> Reading:
    try:
        return (
            read_columns(data.columns, settings) if isinstance(data, InlineColumns) else read_rows(data.rows, settings)
        )
    except Refusal as refusal:
        raise Refusal(refusal.code, refusal.detail, at=at) from None
