"""Errors as callers see them (RFC 9457), and the exception that carries one."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from json import dumps
from typing import NotRequired

from typing_extensions import TypedDict

STATUSES = {
    "malformed_json": 400,
    "unauthorized": 401,
    "forbidden_host": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "not_a_fit": 409,
    "expired": 410,
    "too_large": 413,
    "unsupported_media_type": 415,
    "queue_full": 429,
    "internal_error": 500,
    "out_of_memory": 503,
    "out_of_disk": 503,
    "store_full": 503,
    "store_unavailable": 503,
}
BAD_INPUT = 422
LONGEST_QUOTE = 80


class Notice(TypedDict):
    """A job's error, or a warning: a stable code, and the cause with the way out."""

    code: str
    detail: str


class FieldError(TypedDict):
    pointer: str
    detail: str


class Problem(TypedDict):
    """An error. Programs branch on `code`; `detail` names the cause and the way out."""

    title: str
    status: int
    code: str
    detail: str
    errors: NotRequired[list[FieldError]]


class Refusal(Exception):
    """A request that fitq will not carry out: a problem at submit, or a job's `error` later."""

    def __init__(self, code: str, detail: str, *, at: str | None = None) -> None:
        self.code = code
        self.detail = f"{at}: {detail}" if at else detail
        self.errors: list[FieldError] = [] if at is None else [{"pointer": at, "detail": detail}]
        super().__init__(self.detail)

    def __reduce__(self) -> tuple[object, ...]:
        """It crosses from a reading process to the API's."""
        return Refusal, (self.code, self.detail), self.__dict__

    @property
    def status(self) -> int:
        return STATUSES.get(self.code, BAD_INPUT)


def pointer(*steps: str | int) -> str:
    """A JSON Pointer (RFC 6901) into the request."""
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in steps)


def quoted(text: str) -> str:
    """A user's text, made short and safe to show inside a message."""
    return dumps(text if len(text) <= LONGEST_QUOTE else text[:LONGEST_QUOTE] + "…", ensure_ascii=False)


def suggestion(wanted: str, known: Iterable[str]) -> str:
    """The end of a sentence about an unknown name: the nearest known one, or the first few."""
    names = {name.casefold().strip()[:LONGEST_QUOTE]: name for name in known}
    if nearest := get_close_matches(wanted.casefold().strip()[:LONGEST_QUOTE], names, n=1):
        return f"did you mean {quoted(names[nearest[0]])}?"
    shown = ", ".join(quoted(name) for name in list(names.values())[:8])
    return f"choose from {shown}{', …' if len(names) > 8 else ''}"


def listing(names: Sequence[str]) -> str:
    """The first few names, quoted."""
    return ", ".join(map(quoted, names[:10])) + (f" and {len(names) - 10:,} more" if names[10:] else "")
