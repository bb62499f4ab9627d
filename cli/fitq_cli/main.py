"""The command line. Each command imports only what it runs, so that all start quickly."""

import argparse
import logging
import os
import socket
import sys
from pathlib import Path

from platformdirs import user_data_path
from pydantic import ValidationError

from fitq_cli.listener import listen, url_of
from fitq_runtime.logs import start_logging
from fitq_schemas import VERSION
from fitq_schemas.settings import Settings
from fitq_store.connection import StoreError, Unfit, inspect

# Read as numpy loads. Fitting processes share the cores, and a thread pool would not survive their fork.
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}

log = logging.getLogger(__name__)


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least 1")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    address, pool = argparse.ArgumentParser(add_help=False), argparse.ArgumentParser(add_help=False)
    address.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    address.add_argument("--port", type=int, default=8000, help="0 picks a free one (default: %(default)s)")
    pool.add_argument(
        "--workers",
        type=_positive,
        default=cores,
        metavar="N",
        help="fitting processes (default: one per core)",
    )

    parser = argparse.ArgumentParser(
        prog="fitq",
        description="A model-fitting service.",
        epilog="Settings are FITQ_* environment variables.",
    )
    parser.add_argument("--version", action="version", version=VERSION)
    commands = parser.add_subparsers(dest="command", required=True)
    up = commands.add_parser(
        "up",
        parents=[address, pool],
        help="run the API, workers and, unless FITQ_REDIS_URL is set, a private Redis",
    )
    up.add_argument(
        "--data-dir", type=Path, default=user_data_path("fitq"), metavar="DIR",
        help="where the private Redis keeps jobs and datasets (default: %(default)s)",
    )  # fmt: skip
    api = commands.add_parser("api", parents=[address], help="run the API alone, against FITQ_REDIS_URL")
    api.add_argument("--inherited-socket", type=int, help=argparse.SUPPRESS)
    worker = commands.add_parser("worker", parents=[pool], help="run workers alone, against FITQ_REDIS_URL")
    worker.add_argument(
        "--alive-file", type=Path, metavar="FILE", help="touch this twice a second while able to take jobs"
    )
    commands.add_parser("compile", help="compile the solvers now, so that the first worker need not")
    return parser


def _settings(needs_redis: bool) -> Settings:
    try:
        settings = Settings()
    except ValidationError as error:
        sys.exit(
            "\n".join(
                f"fitq: FITQ_{str(e['loc'][0]).upper()}: {e['msg'].removeprefix('Value error, ')}"
                for e in error.errors()
            )
        )
    url = settings.redis_url.get_secret_value()
    if (url or needs_redis) and not url.startswith(("redis://", "rediss://", "unix://")):
        sys.exit("fitq: set FITQ_REDIS_URL to a URL such as redis://localhost:6379/0, or run `fitq up` without it")
    return settings


def _inspect_store(settings: Settings) -> None:
    """One role alone outlasts an outage, so only a Redis that can never serve stops it."""
    try:
        inspect(settings.redis_url.get_secret_value())
    except StoreError as error:
        log.warning("redis_unreachable", extra={"detail": str(error)})


def main() -> None:
    arguments = _parser().parse_args()
    settings = _settings(needs_redis=arguments.command in ("api", "worker"))
    start_logging(settings)
    try:
        if arguments.command == "up":
            from fitq_cli.up import run_everything

            listener = listen(arguments.host, arguments.port, settings)
            run_everything(settings, listener, arguments.workers, arguments.data_dir)
        elif arguments.command == "api":
            from fitq_service.app import serve

            _inspect_store(settings)
            if arguments.inherited_socket is None:
                listener = listen(arguments.host, arguments.port, settings)
                print(f"fitq's API is listening on {url_of(listener)}", flush=True)
            else:
                listener = socket.socket(fileno=arguments.inherited_socket)
            serve(settings, listener)
        else:
            os.environ.update(ONE_THREAD)
            from fitq_worker.main import compile_kernels, run_worker

            if arguments.command == "compile":
                return compile_kernels()
            _inspect_store(settings)
            sys.exit(run_worker(settings, arguments.workers, arguments.alive_file))
    except Unfit as error:
        sys.exit(f"fitq: cannot use this Redis: {error}")
    except KeyboardInterrupt:
        pass
