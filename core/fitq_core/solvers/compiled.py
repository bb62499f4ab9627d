"""How kernels are compiled, and where the machine code is kept."""

import os
import re
import sys
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite.binding import get_host_cpu_name
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}
_IMPORT = re.compile(r"^from fitq_core\.solvers(?:\.(\w+)| import (.+))", re.MULTILINE)
_SOURCES = Path(__file__).parent
_CACHE = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("fitq") / "kernels")


@cache
def _version(module: str) -> str:
    """numba notices an edit to a kernel's own file, but not to the files of the kernels that it calls."""
    source = (_SOURCES / f"{module}.py").read_text("utf-8")
    imported = [name for one, some in _IMPORT.findall(source) for name in (one or some).split(", ")]
    return sha256("".join([source, *map(_version, imported)]).encode()).hexdigest()[:16]


def completion_mark() -> Path:
    """A file to make once every kernel is in the cache. It is named for all that numba's cache depends on."""
    files = [(path, path.stat().st_mtime, _version(path.stem)) for path in sorted(_SOURCES.glob("*.py"))]
    versions = repr((files, numba.__version__, sys.version, get_host_cpu_name()))
    return _CACHE / f"complete-{sha256(versions.encode()).hexdigest()[:16]}"


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and cache it with everything that it calls."""
    # numba reads the folder as it decorates; other libraries' kernels keep their own.
    config: Any = numba.config
    theirs, config.CACHE_DIR = config.CACHE_DIR, str(_CACHE / _version(function.__module__.rpartition(".")[2]))
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    finally:
        config.CACHE_DIR = theirs


def inner(function: Function) -> Function:
    """Compile a function that only other compiled functions call. Python runs it uncompiled."""
    return numba.extending.register_jitable(**_OPTIONS)(function)
