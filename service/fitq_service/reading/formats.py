"""Which reader a Content-Type chooses."""

from collections.abc import Callable
from pathlib import PurePath
from typing import NamedTuple

import multipart  # type: ignore[import-untyped]

from fitq_schemas.datasets import ReadOptions
from fitq_schemas.problems import Refusal, quoted
from fitq_schemas.settings import Settings
from fitq_service.reading.assembly import Reading, unreadable
from fitq_service.reading.delimited import read_delimited, read_gzipped
from fitq_service.reading.documents import read_json, read_json_lines
from fitq_service.reading.moments import check_timezone
from fitq_service.reading.typed import read_arrow, read_parquet
from fitq_service.reading.workbooks import read_workbook

Reader = Callable[[bytes, Settings, ReadOptions], Reading]

CSV, JSON, JSON_LINES = "text/csv", "application/json", "application/x-ndjson"
PARQUET, ARROW = "application/vnd.apache.parquet", "application/vnd.apache.arrow.file"
XLSX, FORM = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", "multipart/form-data"
GZIP = "application/gzip"

READERS: dict[str, Reader] = {
    CSV: read_delimited,
    "text/tab-separated-values": read_delimited,
    GZIP: read_gzipped,
    JSON: read_json,
    JSON_LINES: read_json_lines,
    PARQUET: read_parquet,
    ARROW: read_arrow,
    "application/vnd.apache.arrow.stream": read_arrow,
    XLSX: read_workbook,
}
# What curl and HTTP libraries send when told nothing. Browsers on Windows call a CSV file Excel's.
GENERIC = {
    "",
    "text/plain",
    "application/octet-stream",
    "application/x-www-form-urlencoded",
    "application/vnd.ms-excel",
}
# Names that are in use but not registered.
ALIASES = {
    **dict.fromkeys([*GENERIC, "application/csv", "text/x-csv", "text/tsv"], CSV),
    **dict.fromkeys(
        [
            "application/jsonl",
            "application/x-jsonl",
            "application/jsonlines",
            "application/x-jsonlines",
            "application/ndjson",
        ],
        JSON_LINES,
    ),
    **dict.fromkeys(["application/x-parquet", "application/parquet"], PARQUET),
    "application/x-gzip": GZIP,
}
SUFFIXES = {
    **dict.fromkeys([".csv", ".tsv", ".txt"], CSV),
    **dict.fromkeys([".jsonl", ".ndjson"], JSON_LINES),
    **dict.fromkeys([".arrow", ".arrows", ".feather", ".ipc"], ARROW),
    **dict.fromkeys([".xlsx", ".xlsm"], XLSX),
    ".gz": GZIP,
    ".json": JSON,
    ".parquet": PARQUET,
}


class File(NamedTuple):
    body: bytes
    media_type: str
    charset: str | None

    def read(self, settings: Settings, options: ReadOptions) -> Reading:
        options = options.model_copy(update={"charset": options.charset or self.charset})
        if options.timezone:
            check_timezone(options.timezone)
        return reader_for(self.media_type)(self.body, settings, options)


def reader_for(media_type: str) -> Reader:
    if reader := READERS.get(ALIASES.get(media_type, media_type)):
        return reader
    detail = f"a table cannot be sent as {quoted(media_type)}; send it as one of {', '.join(READERS)}"
    raise Refusal("unsupported_media_type", detail)


def check_content_type(content_type: str) -> None:
    if (media_type := multipart.parse_options_header(content_type)[0]) != FORM:
        reader_for(media_type)


def _file_in_form(body: bytes, boundary: str) -> File:
    try:
        with multipart.PushMultipartParser(boundary, max_segment_count=100) as parser:
            events = list(parser.parse(body))
    except multipart.MultipartError as error:
        raise unreadable(f"the body is not a whole multipart form ({str(error)[:200]}); check its boundary") from None
    parts = [event for event in events if isinstance(event, multipart.MultipartSegment)]
    if [part.name for part in parts] != ["file"]:
        raise unreadable('a form must have exactly one field, named "file"; put any parameters in the URL')
    media_type = parts[0].content_type or ""
    if media_type in GENERIC or ALIASES.get(media_type, media_type) not in READERS:
        media_type = SUFFIXES.get(PurePath(parts[0].filename or "").suffix.lower(), media_type)
    return File(
        b"".join(event for event in events if isinstance(event, bytes | bytearray)), media_type, parts[0].charset
    )


def file_in(body: bytes, content_type: str) -> File:
    """The body itself, or the one file of a form."""
    media_type, parameters = multipart.parse_options_header(content_type)
    if media_type == FORM:
        return _file_in_form(body, parameters.get("boundary", ""))
    return File(body, media_type, parameters.get("charset"))
