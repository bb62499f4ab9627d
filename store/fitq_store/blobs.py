"""Large values travel in pieces: one huge command would stall every other client for seconds.

All pieces but the last are staged under a short expiry. The script that creates the record brings the
last one and makes them permanent, so a small value needs no command of its own.
"""

from collections.abc import Sequence

PIECE_BYTES = 2 * 2**20
STAGING_SECONDS = 120
# Beside its result's pieces 0, 1, ..., a job keeps what it needs to predict and plot as k0, k1, ...
KEPT = "k"

Piece = bytes | memoryview


def blob_key(name: str) -> str:
    return f"fitq:blob:{name}"


def cut(parts: Sequence[Piece]) -> list[Piece]:
    """The parts, one after another, as at least one piece."""
    if sum(map(len, parts)) <= PIECE_BYTES:
        return [b"".join(parts)]
    views = [memoryview(part) for part in parts]
    return [view[first : first + PIECE_BYTES] for view in views for first in range(0, len(view), PIECE_BYTES)]
