"""The busiest routes skip FastAPI's layers, which take longer than a whole poll does without them."""

import logging
from collections.abc import Iterable

from fastapi import FastAPI, Request
from fastapi.routing import APIRoute
from starlette.types import Receive, Scope, Send

from fitq_service.errors import answer

log = logging.getLogger(__name__)


class Shortcut:
    """The routes' functions must take only the request and their path's parameters, and return a response."""

    def __init__(self, app: FastAPI, routes: Iterable[APIRoute]) -> None:
        self._app, self._routes = app, list(routes)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        for route in self._routes:
            if scope.get("method") in (route.methods or ()) and (match := route.path_regex.match(scope["path"])):
                scope["app"] = self._app
                request = Request(scope, receive)
                try:
                    response = await route.endpoint(request, **match.groupdict())
                except Exception as error:
                    response = await answer(request, error)
                    if response.status_code == 500:
                        log.exception("request_failed")
                await response(scope, receive, send)
                return
        await self._app(scope, receive, send)
