"""The commands that run the service: `up`, `api`, `worker` and `compile`."""

import logging
import os
import socket
import sys
from argparse import Namespace

from platformdirs import user_data_path
from pydantic import ValidationError

from fitq_cli.arguments import CORES
from fitq_cli.listener import listen, url_of
from fitq_runtime.logs import start_logging
from fitq_schemas.settings import Settings
from fitq_store.connection import StoreError, Unfit, inspect

# Read as numpy loads. Fitting processes share the cores, and a thread pool would not survive their fork.
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}

log = logging.getLogger(__name__)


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


def run(arguments: Namespace) -> None:
    settings = _settings(needs_redis=arguments.command in ("api", "worker"))
    start_logging(settings)
    try:
        if arguments.command == "up":
            from fitq_cli.up import run_everything

            listener = listen(arguments.host, arguments.port, settings)
            run_everything(settings, listener, arguments.workers, arguments.data_dir or user_data_path("fitq"))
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
                return compile_kernels(CORES)
            _inspect_store(settings)
            sys.exit(run_worker(settings, arguments.workers, CORES, arguments.alive_file, arguments.lazy))
    except Unfit as error:
        sys.exit(f"fitq: cannot use this Redis: {error}")
    except KeyboardInterrupt:
        pass
