"""The application, and serving it."""

import asyncio
import gc
import signal
import socket
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from types import FrameType

import uvicorn
from fastapi import FastAPI
from starlette.types import ASGIApp

from fitq_schemas import VERSION
from fitq_schemas.settings import Settings
from fitq_service.access import Access
from fitq_service.context import Context
from fitq_service.errors import answer_errors_as_problems
from fitq_service.helpers import Helpers
from fitq_service.openapi import complete_schema
from fitq_service.routes import datasets, health, jobs, metrics, page, plots, predictions
from fitq_service.shortcut import Shortcut
from fitq_service.uploads import warm_up
from fitq_service.webhooks import deliver_forever
from fitq_store.endings import Endings
from fitq_store.link import Link

DESCRIPTION = "POST a table and a fit spec, then poll the job or wait for it with `Prefer: wait=N`."
SHUTDOWN_SECONDS = 5
# Longer than clients keep idle connections, so that none sends on one that is just closing.
KEEP_ALIVE_SECONDS = 95


def create_app(settings: Settings, stopping: threading.Event) -> ASGIApp:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        link = Link(settings)
        endings = Endings(link.redis)
        readers, answerers = Helpers(settings, warm_up, ahead=True), Helpers(settings, tuple, ahead=False)
        app.state.context = Context(settings, link, endings, readers, answerers, stopping)
        listening = asyncio.create_task(endings.listen())
        delivering = asyncio.create_task(deliver_forever(link, settings))
        gc.freeze()
        yield
        listening.cancel()
        delivering.cancel()
        await link.close()

    app = FastAPI(
        title="fitq",
        version=VERSION,
        description=DESCRIPTION,
        lifespan=lifespan,
        docs_url=None,  # its own page loads from other hosts
        redoc_url=None,
        # Its records would quote callers' data.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        separate_input_output_schemas=False,
        generate_unique_id_function=lambda route: route.name,
    )
    for module in (jobs, predictions, plots, datasets, health, metrics, page):
        app.include_router(module.router)
    answer_errors_as_problems(app)
    complete_schema(app, bool(settings.api_keys))
    return Access(Shortcut(app, jobs.BUSIEST), settings)


def serve(settings: Settings, listener: socket.socket) -> None:
    stopping = threading.Event()

    class Server(uvicorn.Server):
        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            stopping.set()  # long polls answer now, with the job as it stands
            super().handle_exit(sig, frame)

    config = uvicorn.Config(
        create_app(settings, stopping),
        log_config=None,
        access_log=False,
        proxy_headers=False,
        ws="none",
        server_header=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    # Once stopped, uvicorn raises the signal again, and a supervisor would take that for a crash.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    Server(config).run([listener])
