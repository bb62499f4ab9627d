"""Which reader a Content-Type chooses."""

from collections.abc import Callable
from functools import partial

from fitq_schemas.problems import Refusal, quoted
from fitq_schemas.settings import Settings
from fitq_service.reading.assembly import Reading
from fitq_service.reading.delimited import read_delimited
from fitq_service.reading.documents import read_json
from fitq_service.reading.typed import read_arrow, read_parquet

Reader = Callable[[bytes, Settings], Reading]

READERS: dict[str, Reader] = {
    "text/csv": partial(read_delimited, delimiter=","),
    "text/tab-separated-values": partial(read_delimited, delimiter="\t"),
    "application/json": read_json,
    "application/vnd.apache.parquet": read_parquet,
    "application/vnd.apache.arrow.file": read_arrow,
    "application/vnd.apache.arrow.stream": read_arrow,
}
# What curl and HTTP libraries send when told nothing, and names that are in use but not registered.
ALIASES = {
    "application/x-parquet": "application/vnd.apache.parquet",
    "application/parquet": "application/vnd.apache.parquet",
    **dict.fromkeys(
        [
            "",
            "text/plain",
            "application/csv",
            "application/octet-stream",
            "application/x-www-form-urlencoded",
        ],
        "text/csv",
    ),
}


def reader_for(content_type: str) -> Reader:
    name = content_type.partition(";")[0].strip().lower()
    if reader := READERS.get(ALIASES.get(name, name)):
        return reader
    detail = f"a table cannot be sent as {quoted(name)}; make the file the body, as one of {', '.join(READERS)}"
    raise Refusal("unsupported_media_type", detail)
