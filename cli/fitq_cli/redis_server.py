"""Finding or installing a Redis server, and the command that runs it privately."""

import asyncio
import fcntl
import re
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
from platformdirs import user_cache_path

from fitq_store.connection import OLDEST_VERSION

CONDA_PACKAGE = "redis-server >=7,<9"


def _is_recent(program: str | Path) -> bool:
    try:
        answer = subprocess.run([program, "--version"], capture_output=True, text=True, check=True, timeout=30)
    except (OSError, subprocess.SubprocessError):
        return False
    version = re.search(r"v=(\d+)", answer.stdout)
    return version is not None and int(version[1]) >= OLDEST_VERSION


async def _install(prefix: Path) -> None:
    import rattler

    records = await rattler.solve(["conda-forge"], [CONDA_PACKAGE], virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)


def find_server() -> str:
    """Redis or Valkey from PATH; failing that, conda-forge's Redis in the user's cache folder."""
    for name in ("redis-server", "valkey-server"):
        if (program := shutil.which(name)) and _is_recent(program):
            return program
    cache = user_cache_path("fitq", ensure_exists=True)
    installed = cache / "redis" / "bin" / "redis-server"
    with (cache / "redis.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not _is_recent(installed):
            print(f"Installing Redis from conda-forge into {cache / 'redis'}", file=sys.stderr, flush=True)
            shutil.rmtree(cache / "redis", ignore_errors=True)
            try:
                asyncio.run(_install(cache / "redis"))
            except Exception as error:  # rattler's errors share no base class
                sys.exit(f"fitq: could not install Redis ({error}); put redis-server 7+ on PATH, or set FITQ_REDIS_URL")
    return str(installed)


def server_command(data_dir: Path, socket_path: Path, max_memory: int | None, durable: bool) -> list[str]:
    """No TCP port and, if durable, every write on disk before it is acknowledged."""
    options = {
        "port": 0,
        "unixsocket": socket_path,
        "unixsocketperm": 700,
        "dir": data_dir,
        "logfile": data_dir / "redis.log",
        "appendonly": "yes" if durable else "no",
        "appendfsync": "always",
        "save": "",
        "maxmemory": int(max_memory or psutil.virtual_memory().total // 4),
        "maxmemory-policy": "noeviction",
    }
    return [find_server(), *(word for name, value in options.items() for word in (f"--{name}", str(value)))]
