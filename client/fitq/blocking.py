"""The synchronous client: it carries out the conversations in `calls`."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from itertools import count
from typing import Any, Concatenate, ParamSpec, Self

import httpx

from fitq import calls, report
from fitq.calls import Labels, Steps, Value
from fitq.errors import FitqError
from fitq.progress import Bar
from fitq.records import JobState, Json
from fitq.signatures import documented_as
from fitq.wire import Endpoint, Request

Arguments = ParamSpec("Arguments")


def _method(call: Callable[Arguments, Steps[Value]]) -> Callable[Concatenate["Client", Arguments], Value]:
    @documented_as(call)
    def method(client: "Client", /, *args: Arguments.args, **keywords: Arguments.kwargs) -> Value:
        return client._carry_out(call(*args, **keywords))

    return method


def _giving_job(call: Callable[Arguments, Steps[Json]]) -> Callable[Concatenate["Client", Arguments], "Job"]:
    @documented_as(call)
    def method(client: "Client", /, *args: Arguments.args, **keywords: Arguments.kwargs) -> "Job":
        return Job(client._carry_out(call(*args, **keywords)), client)

    return method


def _of_job(
    call: Callable[Concatenate[Json, Arguments], Steps[Value]],
) -> Callable[Concatenate["Job", Arguments], Value]:
    @documented_as(call)
    def method(job: "Job", /, *args: Arguments.args, **keywords: Arguments.kwargs) -> Value:
        return job._client._carry_out(call(job.json, *args, **keywords))

    return method


class Client(Endpoint):
    """A connection to a fitq service. Threads may share one."""

    _http: httpx.Client | None = None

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

    def jobs(self, *, status: str | None = None, labels: Labels = None, limit: int = 50) -> list["Job"]:
        """The newest jobs with this status and all these labels, without their results."""
        return [Job(job, self) for job in self._carry_out(calls.jobs(status, labels, limit))]

    def close(self) -> None:
        """Close its connections. Its jobs stay usable, and open another if they need one."""
        http, self._http = self._http, None
        if http:
            http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _send(self, request: Request, bar: Bar) -> Any:
        http = self._http = self._http or httpx.Client(**self._options)
        for attempt in count():
            outcome: httpx.Response | httpx.RequestError
            try:
                outcome = http.send(self._build(http, request, bar))
            except httpx.RequestError as error:
                outcome = error
            if (pause := self._pause(request, outcome, attempt)) is None:
                break
            time.sleep(pause)
        return self._read(request, outcome, attempt)

    def _carry_out(self, steps: Steps[Value]) -> Value:
        bar = self._bar()
        try:
            step = next(steps)
            while True:
                try:
                    answer = self._send(step, bar) if isinstance(step, Request) else step()
                except BaseException as error:
                    step = steps.throw(error)
                else:
                    step = steps.send(answer)
        except StopIteration as end:
            value: Value = end.value
            return value
        finally:
            bar.clear()


class Job(JobState):
    """A fit, batch or comparison. It prints as tables, and shows its plots in a notebook."""

    def __init__(self, json: Json, client: Client) -> None:
        super().__init__(json)
        self._client = client

    predict = _of_job(calls.predict)
    plot = _of_job(calls.plot)
    cancel = _of_job(calls.cancel)
    delete = _of_job(calls.delete)

    def wait(self, timeout: float | None = None) -> Self:
        """Wait for the result. Raises `JobFailed`, or `StillRunning` after `timeout` seconds."""
        self._client._carry_out(calls.wait(self.json, timeout))
        return self

    def _repr_html_(self) -> str:
        pngs = {}
        with suppress(FitqError):  # the tables need no service
            for name in self.plots if self.json["result"] else ():
                pngs[name] = self._client._carry_out(calls.plot(self.json, name, "png"))
        return report.as_html(self.json, pngs)


@cache
def _shared_client(url: str | None, key: str | None, process: int) -> Client:
    """A forked process must not use its parent's connections."""
    return Client(url, key)


def _function(call: Callable[Arguments, Steps[Json]]) -> Callable[Arguments, Job]:
    @wraps(call)
    def function(*args: Arguments.args, **keywords: Arguments.kwargs) -> Job:
        client = _shared_client(os.environ.get("FITQ_URL"), os.environ.get("FITQ_API_KEY"), os.getpid())
        return Job(client._carry_out(call(*args, **keywords)), client)

    return function


fit = _function(calls.fit)
monte_carlo = _function(calls.monte_carlo)
compare = _function(calls.compare)
