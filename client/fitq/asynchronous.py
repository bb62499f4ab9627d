"""The client for asyncio: it carries out the conversations in `calls`."""

from collections.abc import Callable, Coroutine
from itertools import count
from typing import Any, Concatenate, ParamSpec, Self

import httpx

from fitq import calls
from fitq.blocking import Client, Job
from fitq.calls import Labels, Steps, Value
from fitq.progress import Bar
from fitq.records import JobState, Json
from fitq.signatures import documented_as
from fitq.wire import Endpoint, Request

Arguments = ParamSpec("Arguments")
Later = Coroutine[Any, Any, Value]


def _method(call: Callable[Arguments, Steps[Value]]) -> Callable[Concatenate["AsyncClient", Arguments], Later[Value]]:
    @documented_as(call)
    async def method(client: "AsyncClient", /, *args: Arguments.args, **keywords: Arguments.kwargs) -> Value:
        return await client._carry_out(call(*args, **keywords))

    return method


def _giving_job(
    call: Callable[Arguments, Steps[Json]],
) -> Callable[Concatenate["AsyncClient", Arguments], Later["AsyncJob"]]:
    @documented_as(call)
    async def method(client: "AsyncClient", /, *args: Arguments.args, **keywords: Arguments.kwargs) -> "AsyncJob":
        return AsyncJob(await client._carry_out(call(*args, **keywords)), client)

    return method


def _of_job(
    call: Callable[Concatenate[Json, Arguments], Steps[Value]],
) -> Callable[Concatenate["AsyncJob", Arguments], Later[Value]]:
    @documented_as(call)
    async def method(job: "AsyncJob", /, *args: Arguments.args, **keywords: Arguments.kwargs) -> Value:
        return await job._client._carry_out(call(job.json, *args, **keywords))

    return method


class AsyncClient(Endpoint):
    """`Client`, with every method awaited. Tables are read and encoded off the event loop."""

    _http: httpx.AsyncClient | None = None

    fit = _giving_job(calls.fit)
    monte_carlo = _giving_job(calls.monte_carlo)
    compare = _giving_job(calls.compare)
    run = _giving_job(calls.run)
    submit = _giving_job(calls.submit)
    job = _giving_job(calls.job)
    upload = _method(calls.upload)
    dataset = _method(calls.dataset)
    datasets = _method(calls.datasets)
    delete_dataset = _method(calls.delete_dataset)

    async def jobs(self, *, status: str | None = None, labels: Labels = None, limit: int = 50) -> list["AsyncJob"]:
        """The newest jobs with this status and all these labels, without their results."""
        found = await self._carry_out(calls.jobs(status, labels, limit))
        return [AsyncJob(job, self) for job in found]

    async def aclose(self) -> None:
        """Close its connections. Its jobs stay usable, and open another if they need one."""
        http, self._http = self._http, None
        if http:
            await http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _send(self, request: Request, bar: Bar) -> Any:
        from asyncio import sleep  # slow to load, and synchronous callers never need it

        http = self._http = self._http or httpx.AsyncClient(**self._options)
        for attempt in count():
            outcome: httpx.Response | httpx.RequestError
            try:
                outcome = await http.send(self._build(http, request, bar))
            except httpx.RequestError as error:
                outcome = error
            if (pause := self._pause(request, outcome, attempt)) is None:
                break
            await sleep(pause)
        return self._read(request, outcome, attempt)

    async def _carry_out(self, steps: Steps[Value]) -> Value:
        from asyncio import to_thread

        bar = self._bar()
        try:
            step = next(steps)
            while True:
                try:
                    answer = await (self._send(step, bar) if isinstance(step, Request) else to_thread(step))
                except BaseException as error:
                    step = steps.throw(error)
                else:
                    step = steps.send(answer)
        except StopIteration as end:
            value: Value = end.value
            return value
        finally:
            bar.clear()


class AsyncJob(JobState):
    """`Job`, with every method awaited."""

    def __init__(self, json: Json, client: AsyncClient) -> None:
        super().__init__(json)
        self._client = client

    predict = _of_job(calls.predict)
    plot = _of_job(calls.plot)
    cancel = _of_job(calls.cancel)
    delete = _of_job(calls.delete)

    async def wait(self, timeout: float | None = None) -> Self:
        """Wait for the result. Raises `JobFailed`, or `StillRunning` after `timeout` seconds."""
        await self._client._carry_out(calls.wait(self.json, timeout))
        return self

    def _repr_html_(self) -> str:
        """A notebook does not await its displays, so the plots come through a synchronous client."""
        options = {k: v for k, v in self._client._options.items() if k not in ("transport", "mounts", "event_hooks")}
        with Client(self._client.url, self._client._key, **options) as client:
            return Job(self.json, client)._repr_html_()
