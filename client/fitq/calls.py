"""Every conversation with the service, free of I/O, so that the sync and async clients share them.

Each is a generator. It yields a `Request` and is sent the answer, or yields slow local work and is sent its value.
"""

import math
import secrets
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from os import PathLike
from typing import Any, Literal, TypeVar, cast
from urllib.parse import quote

from fitq.errors import FitqError, JobFailed, Refused, StillRunning, warn_of_table
from fitq.records import Dataset, Json, Predictions
from fitq.tables import Source, Table, encode, inline, to_json
from fitq.wire import Request

Value = TypeVar("Value")
Steps = Generator[Request | Callable[[], Any], Any, Value]
Model = str | Mapping[str, Any]
Read = Mapping[str, Any] | None
Labels = Mapping[str, str] | None

JOBS, DATASETS = "/v1/jobs", "/v1/datasets"
UNFINISHED = ("queued", "running")
# Most fits end within it. It is short because a job cannot be cancelled until its id has come.
FIRST_WAIT = 0.25
LONG_WAIT = 30
PAGE = 1000
# The upload parameters that say what cells mean, rather than how one file is laid out.
MEANINGS = ("gap", "timezone")


def _path(collection: str, id: str) -> str:
    return f"{collection}/{quote(id, safe='')}"


def upload(table: Source, **parameters: Any) -> Steps[Dataset]:
    """Store a table once, for many jobs. Parameters such as `delimiter`, `sheet` and `retention` go to the service."""
    content, media_type = yield partial(encode, table)
    dataset = Dataset((yield Request("POST", DATASETS, parameters, content, {"Content-Type": media_type})))
    for warning in dataset.json["warnings"]:
        warn_of_table(warning["detail"])
    return dataset


def dataset(id: str) -> Steps[Dataset]:
    """The dataset with this id."""
    return Dataset((yield Request("GET", _path(DATASETS, id))))


def datasets(limit: int = 50) -> Steps[list[Dataset]]:
    """The newest datasets."""
    return [Dataset(item) for item in (yield from _newest(DATASETS, limit, {}))]


def delete_dataset(id: str) -> Steps[None]:
    """Remove a dataset. Finished fits still predict and plot."""
    yield Request("DELETE", _path(DATASETS, id))


def _newest(collection: str, limit: int, filters: Json) -> Steps[list[Json]]:
    items: list[Json] = []
    cursor = None
    while len(items) < limit:
        page = yield Request("GET", collection, filters | {"limit": min(limit - len(items), PAGE), "cursor": cursor})
        items += page["items"]
        if (cursor := page["next"]) is None:
            break
    return items


def _data(table: Any, read: Read, uploaded: list[str], retention: Any = None) -> Steps[Json]:
    """The `data` of a request. The id of a dataset made for it is added to `uploaded`."""
    if isinstance(table, Mapping) and len(table) == 1 and isinstance(table.get("dataset"), str):
        return dict(table)  # from a job's spec
    if (not read or isinstance(table, Dataset)) and (data := (yield partial(inline, table))):
        return cast(Json, data)
    uploaded.append((yield from upload(table, **{"retention": retention, **(read or {})})).id)
    return {"dataset": uploaded[-1]}


def _new_data(table: Any, read: Read, uploaded: list[str], fit: Json) -> Steps[Json]:
    """The `data` to predict. A file's cells mean what they did in the table of `fit`, a request."""
    if isinstance(table, str | PathLike) and (id := (fit.get("data") or {}).get("dataset")):
        with suppress(Refused):  # a fit outlives its table
            read_as = (yield from dataset(id)).json["read_as"]
            read = {name: read_as.get(name) for name in MEANINGS} | dict(read or {})
    return (yield from _data(table, read, uploaded, fit.get("retention")))


def _tidy_up(method: str, *paths: str) -> Steps[None]:
    """A failure here must not hide the caller's result or error; whatever stays will expire."""
    for path in paths:
        with suppress(FitqError):
            yield Request(method, path, is_retried=False)


def _model(model: Model) -> Mapping[str, Any]:
    return {"kind": model} if isinstance(model, str) else model


def _post(request: Json, wait: float, idempotency_key: str | None = None) -> Steps[Json]:
    content, headers = (yield partial(to_json, request)), {"Idempotency-Key": idempotency_key or secrets.token_hex(16)}
    return cast(Json, (yield Request("POST", JOBS, content=content, headers=headers, wait=wait)))


def _submit(wait: float, /, *, idempotency_key: str | None = None, **request: Any) -> Steps[Json]:
    uploaded: list[str] = []
    if "model" in request:
        request["model"] = _model(request["model"])
    if models := request.get("models"):
        named = models if isinstance(models, Mapping) else {_model(model).get("kind"): model for model in models}
        if len(named) < len(models):
            raise ValueError("two of these models have one kind; name them, as in models={name: model}")
        request["models"] = {name: _model(model) for name, model in named.items()}
    if isinstance(request.get("vary"), str):
        request["vary"] = {"by": request["vary"]}
    try:
        if request.get("data") is not None:
            read = request.pop("read", None)
            request["data"] = yield from _data(request["data"], read, uploaded, request.get("retention"))
        if isinstance(new := request.get("predict"), Mapping) and new.get("data") is not None:
            request["predict"] = new = dict(new)
            new["data"] = yield from _new_data(new["data"], new.pop("read", None), uploaded, request)
        return (yield from _post(request, wait, idempotency_key))
    except (Refused, OSError, TypeError, ValueError):
        yield from _tidy_up("DELETE", *(_path(DATASETS, id) for id in uploaded))
        raise


def submit(**request: Any) -> Steps[Json]:
    """Queue any request of the API, and return its job at once."""
    return _submit(0, **request)


def _until_ended(job: Json, timeout: float | None) -> Steps[Json]:
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    # A job from a listing has ended, but lacks its result.
    while job["status"] in UNFINISHED or (job["status"] == "succeeded" and job["result"] is None):
        left = max(deadline - time.monotonic(), 0)
        doing = job["status"], job["progress"]["done"], job["progress"]["total"]
        job = yield Request("GET", _path(JOBS, job["id"]), wait=min(left, LONG_WAIT), doing=doing)
        if job["status"] in UNFINISHED and time.monotonic() >= deadline:
            raise StillRunning("still_running", f"{job['id']} is still {job['status']} after {timeout} s", job["id"])
    return job


def _succeeded(job: Json) -> Json:
    if job["status"] != "succeeded":
        error = job["error"] or {"code": job["status"], "detail": f"{job['id']} was {job['status']}"}
        raise JobFailed(error["code"], error["detail"], job["id"])
    return job


def _finish(submitting: Steps[Json]) -> Steps[Json]:
    job = yield from submitting
    try:
        job = yield from _until_ended(job, None)
    except (Exception, GeneratorExit):
        raise
    except BaseException:  # Ctrl-C, or a cancelled task: nobody is left to read the result
        yield from _tidy_up("POST", f"{_path(JOBS, job['id'])}/cancel")
        raise
    return _succeeded(job)


def run(**request: Any) -> Steps[Json]:
    """Submit any request of the API, and wait for it."""
    return _finish(_submit(FIRST_WAIT, **request))


def fit(data: Table, response: str, model: Model, *, read: Read = None, **fields: Any) -> Steps[Json]:
    """Fit a model, and wait for it.

    `model` is a kind, such as "lasso", or a dict of `kind` and its options. `read` holds upload parameters, such
    as {"sheet": "2024"}. Other keywords, such as `exclude`, `weights` and `seed`, are fields of the request.
    """
    return run(data=data, response=response, model=model, read=read, **fields)


def monte_carlo(
    data: Table, response: str, model: Model, *, repetitions: int, vary: Model = "seed", **fields: Any
) -> Steps[Json]:
    """Repeat a fit, varying it by "seed", "bootstrap", "subsample" or "noise". Other keywords are as in `fit`."""
    return fit(data, response, model, task="monte_carlo", repetitions=repetitions, vary=vary, **fields)


def compare(data: Table, response: str, models: Mapping[str, Model] | Sequence[Model], **fields: Any) -> Steps[Json]:
    """Rank models by their error on the same folds. Those in a list are named by their kinds."""
    return run(task="compare", data=data, response=response, models=models, **fields)


def job(id: str) -> Steps[Json]:
    """The job with this id, as it stands."""
    return cast(Json, (yield Request("GET", _path(JOBS, id))))


def jobs(status: str | None, labels: Labels, limit: int) -> Steps[list[Json]]:
    return _newest(JOBS, limit, {"status": status, "label": [f"{k}:{v}" for k, v in (labels or {}).items()]})


# The rest become methods of a job, and update it in place.


def wait(job: Json, timeout: float | None = None) -> Steps[None]:
    """Wait for the result. Raises `JobFailed`, or `StillRunning` after `timeout` seconds."""
    job.update((yield from _until_ended(job, timeout)))
    _succeeded(job)


def cancel(job: Json) -> Steps[None]:
    """Stop the job. One that has ended stays as it ended."""
    job.update((yield Request("POST", f"{_path(JOBS, job['id'])}/cancel")))


def delete(job: Json) -> Steps[None]:
    """Remove the job and its result, cancelling it first if need be."""
    yield Request("DELETE", _path(JOBS, job["id"]))


def plot(job: Json, name: str, format: Literal["svg", "png"] = "svg") -> Steps[bytes]:
    """The bytes of one of `plots`."""
    path = _path(f"{_path(JOBS, job['id'])}/plots", f"{name}.{format}")
    return cast(bytes, (yield Request("GET", path, is_json=False)))


def predict(job: Json, /, table: Table, *, read: Read = None, **options: Any) -> Steps[Predictions]:
    """Predict each row of a table of any size. Options are `interval`, `level` and, for gp, `draws` and `prior`."""
    uploaded: list[str] = []
    try:
        options["data"] = yield from _new_data(table, read, uploaded, {"data": job["spec"]["data"]})
        return (yield from _predictions(job["id"], options))
    finally:
        yield from _tidy_up("DELETE", *(_path(DATASETS, id) for id in uploaded))


def _predictions(fit: str, request: Json) -> Steps[Predictions]:
    content = yield partial(to_json, request)
    try:
        return cast(Predictions, (yield Request("POST", f"{_path(JOBS, fit)}/predict", content=content)))
    except Refused as refusal:
        if refusal.status != 413:
            raise
    # Too costly to answer at once.
    job = yield from _finish(_post(request | {"task": "predict", "fit": fit}, FIRST_WAIT))
    yield from _tidy_up("DELETE", _path(JOBS, job["id"]))
    return cast(Predictions, job["result"]["predictions"])
