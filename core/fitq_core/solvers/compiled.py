"""How kernels are compiled, and where the machine code is kept."""

import os
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


def _cache_folder() -> Path:
    # numba notices an edit to a kernel's own file, but not to the files of the kernels it calls.
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("fitq") / "kernels")
    return root / sha256(sources).hexdigest()[:16]


CACHE_FOLDER = _cache_folder()


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and cache it with everything that it calls."""
    # numba reads the folder as it decorates; other libraries' kernels keep their own.
    config: Any = numba.config
    theirs, config.CACHE_DIR = config.CACHE_DIR, str(CACHE_FOLDER)
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    finally:
        config.CACHE_DIR = theirs


def inner(function: Function) -> Function:
    """Compile a function that only other compiled functions call. Python runs it uncompiled."""
    return numba.extending.register_jitable(**_OPTIONS)(function)
