"""The Lua scripts, each joined to the functions that they share, and the names that Python also needs."""

from functools import cache
from hashlib import sha1
from importlib.resources import files

# The version of everything stored: keys, records, tables and results.
FORMAT = 1
NEWER_FORMAT = "NEWERFORMAT"
QUEUES = ("fitq:queue", "fitq:chunks")
TASK = "fitq.run"
ENDED = "fitq:ended"

_FOLDER = files("fitq_store") / "lua"
_SHARED = ("records", "datasets", "steps", "jobs")
_NAMES = f"""local FORMAT, NEWER_FORMAT, TASK, ENDED = {FORMAT}, '{NEWER_FORMAT}', '{TASK}', '{ENDED}'
local JOBS, CHUNKS = 'queue', 'chunks'
local QUEUES = {{ JOBS, CHUNKS }}"""


@cache
def source(name: str) -> str:
    flags, body = (_FOLDER / f"{name}.lua").read_text("utf-8").split("\n", 1)
    shared = [(_FOLDER / "lib" / f"{part}.lua").read_text("utf-8") for part in _SHARED]
    return "\n".join([flags, _NAMES, *shared, body])


@cache
def digest(name: str) -> str:
    """The name under which Redis keeps a script that it has run."""
    return sha1(source(name).encode(), usedforsecurity=False).hexdigest()
