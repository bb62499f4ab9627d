"""From an upload to what is stored: the table's description as JSON, and its bytes."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256

import orjson
import pyarrow as pa

from fitq_core.table import encode
from fitq_schemas.datasets import ReadOptions
from fitq_schemas.settings import Settings
from fitq_service.reading.assembly import Reading
from fitq_service.reading.formats import file_in
from fitq_store.blobs import Piece

MOST_THREADS = 4
DIGEST_BYTES = 2**25


def _digest(parts: Iterable[Piece]) -> str:
    digest = sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()


def stored_form(reading: Reading, digest: str | None) -> tuple[bytes, Sequence[Piece]]:
    """`sha256` is the digest of the uploaded file or, for an inline table, of its stored form."""
    parts = encode(reading.table)
    about = reading.table.facts.model_dump(exclude_none=True) | {
        "sha256": digest or _digest(parts),
        "read_as": reading.read_as,
        "warnings": reading.warnings,
    }
    return orjson.dumps(about), parts


def read_upload(
    content_type: str, options: ReadOptions, body: bytes, settings: Settings
) -> tuple[bytes, Sequence[Piece]]:
    file = file_in(body, content_type)
    digest, whole, beside = sha256(), memoryview(file.body), ThreadPoolExecutor(1)
    # In pieces, so that a refusal need not wait for all of them.
    pieces = beside.map(digest.update, (whole[at : at + DIGEST_BYTES] for at in range(0, len(whole), DIGEST_BYTES)))
    try:
        reading = file.read(settings, options)
        list(pieces)
    finally:
        beside.shutdown(cancel_futures=True)
    return stored_form(reading, digest.hexdigest())


def warm_up() -> None:
    """pyarrow loads its parts and starts its threads on first use."""
    pa.set_cpu_count(min(pa.cpu_count(), MOST_THREADS))
    read_upload("text/csv", ReadOptions(), b"x,g\n1,a\n", Settings.model_construct())
