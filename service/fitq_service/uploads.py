"""From a table that has been read to what is stored: its description as JSON, and its bytes."""

from collections.abc import Sequence
from hashlib import sha256

import orjson
import pyarrow as pa

from fitq_core.table import encode
from fitq_schemas.settings import Settings
from fitq_service.reading.assembly import Reading
from fitq_service.reading.formats import READERS, Reader
from fitq_store.blobs import Piece

MOST_THREADS = 4


def stored_form(reading: Reading, body: bytes | None) -> tuple[bytes, Sequence[Piece]]:
    """`sha256` is of the uploaded body or, for an inline table, of its stored form."""
    parts, digest = encode(reading.table), sha256()
    for part in parts if body is None else [body]:
        digest.update(part)
    about = reading.table.facts.model_dump(exclude_none=True) | {
        "sha256": digest.hexdigest(),
        "read_as": reading.read_as,
        "warnings": reading.warnings,
    }
    return orjson.dumps(about), parts


def read_upload(read: Reader, body: bytes, settings: Settings) -> tuple[bytes, Sequence[Piece]]:
    return stored_form(read(body, settings), body)


def warm_up() -> None:
    """pyarrow loads its parts and starts its threads on first use."""
    pa.set_cpu_count(min(pa.cpu_count(), MOST_THREADS))
    read_upload(READERS["text/csv"], b"x,g\n1,a\n", Settings.model_construct())
