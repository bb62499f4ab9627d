"""Jobs and datasets as they are stored. Times are milliseconds since 1970; documents stay JSON bytes."""

from dataclasses import dataclass
from typing import Any, Self

from fitq_store.blobs import Piece


def _as_dict(flat: list[bytes]) -> dict[bytes, bytes]:
    return dict(zip(flat[::2], flat[1::2], strict=True))


def _time(fields: dict[bytes, bytes], name: bytes) -> int | None:
    return int(fields[name]) if name in fields else None


def _delivery(fields: dict[bytes, bytes]) -> dict[str, Any]:
    return {
        "status": fields[b"webhook_status"].decode(),
        "attempts": int(fields.get(b"webhook_attempts", 0)),
        "outcome": fields.get(b"webhook_outcome", b"").decode() or None,
    }


@dataclass(slots=True)
class JobRecord:
    id: str
    task: str
    status: str
    done: int
    total: int
    created: int
    started: int | None
    finished: int | None
    expires: int | None
    attempts: int
    version: str
    spec: bytes
    error: bytes | None
    webhook: dict[str, Any] | None
    result_blob: str
    result_bytes: int
    result_pieces: int
    kept_pieces: int
    first_piece: bytes  # of the result; empty if there is none, and in a listing

    @classmethod
    def from_reply(cls, flat: list[bytes], first_piece: bytes = b"") -> Self:
        fields = _as_dict(flat)
        return cls(
            id=fields[b"id"].decode(),
            task=fields[b"task"].decode(),
            status=fields[b"status"].decode(),
            done=int(fields[b"total"] if b"result" in fields else fields.get(b"done", 0)),
            total=int(fields[b"total"]),
            created=int(fields[b"created"]),
            started=_time(fields, b"started"),
            finished=_time(fields, b"finished"),
            expires=_time(fields, b"expires"),
            attempts=int(fields[b"attempts"]),
            version=fields[b"version"].decode(),
            spec=fields[b"spec"],
            error=fields.get(b"error"),
            webhook=_delivery(fields) if b"webhook_status" in fields else None,
            result_blob=fields.get(b"result", b"").decode(),
            result_bytes=int(fields.get(b"bytes", 0)),
            result_pieces=int(fields.get(b"pieces", 0)),
            kept_pieces=int(fields.get(b"kept_pieces", 0)),
            first_piece=first_piece,
        )

    @property
    def has_ended(self) -> bool:
        return self.finished is not None


@dataclass(slots=True)
class DatasetRecord:
    id: str
    created: int
    expires: int | None
    about: bytes
    pieces: int

    @classmethod
    def from_reply(cls, flat: list[bytes]) -> Self:
        fields = _as_dict(flat)
        times = int(fields[b"created"]), _time(fields, b"expires")
        return cls(fields[b"id"].decode(), *times, fields[b"about"], int(fields[b"pieces"]))


@dataclass(frozen=True, slots=True)
class NewDataset:
    id: str
    about: bytes
    pieces: list[Piece]


@dataclass(frozen=True, slots=True)
class Idempotency:
    """A caller's key, and a digest of the request that came with it."""

    key: str
    fingerprint: str
