"""The Lua scripts, each joined to the functions that they share, and the names that Python also needs."""

from functools import cache
from importlib.resources import files

QUEUE = "fitq:queue"
TASK = "fitq.run"
ENDED = "fitq:ended"

_FOLDER = files("fitq_store") / "lua"


@cache
def source(name: str) -> str:
    flags, body = (_FOLDER / f"{name}.lua").read_text("utf-8").split("\n", 1)
    names = f"local QUEUE, TASK, ENDED = '{QUEUE}', '{TASK}', '{ENDED}'"
    shared = [(_FOLDER / "lib" / f"{part}.lua").read_text("utf-8") for part in ("records", "datasets", "jobs")]
    return "\n".join([flags, names, *shared, body])
