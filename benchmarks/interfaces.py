"""Each kind and task through each interface. All but the core start from a CSV file, and so include its upload."""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

import fitq
from benchmarks.fits import in_process, service
from benchmarks.lasso import named
from benchmarks.tasks import cells_of
from benchmarks.timing import duration, median_seconds, print_header, print_row
from tests.stack import FITQ, environment

SMALL_ROWS, SECONDS, REPETITIONS = 200, 0.3, 100
# The kinds, the task, the predictors, and the rows of the large table.
WORKS = [
    (["ols"], "fit", 20, 100_000), (["lasso"], "fit", 20, 100_000), (["spline"], "fit", 2, 500_000),
    (["local"], "fit", 1, 50_000), (["gp"], "fit", 2, 2_000), (["svem"], "fit", 20, 5_000),
    (["lasso"], "monte_carlo", 20, 20_000), (["ols", "lasso"], "compare", 20, 50_000),
]  # fmt: skip
NEW_ROWS = (1, 100_000)


def _saved(columns, folder):
    csv.write_csv(pa.table(columns), file := Path(folder, "table.csv"))
    return file


def _upload(caller, file):
    return {"dataset": caller.call("POST", "/v1/datasets", file.read_bytes(), {"Content-Type": "text/csv"})["id"]}


def _command(up, *arguments):
    subprocess.run([FITQ, *map(str, arguments)], env=environment(url=up.api.base_url), check=True, capture_output=True)


def _print(label, *actions):
    actions[0]()
    print_row(label, *(duration(median_seconds(action, SECONDS)) for action in actions))


def fits(up, caller, client, folder, kinds, task, predictors, rows):
    columns, request = named(cells_of(rows, predictors)), {"task": task, "model": {"kind": kinds[0]}}
    file, flags = _saved(columns, folder), [word for kind in kinds for word in ("--model", kind)]
    if task == "compare":
        request = {"task": task, "models": {kind: {"kind": kind} for kind in kinds}}
    elif task == "monte_carlo":
        request |= {"repetitions": REPETITIONS, "vary": {"by": "bootstrap"}}
        flags += ["--repetitions", REPETITIONS, "--vary", "bootstrap"]
    name = {"fit": "", "monte_carlo": f"{REPETITIONS} bootstraps of ", "compare": "compare "}[task] + ", ".join(kinds)
    _print(
        f"{name}, {rows:,} x {predictors}",
        in_process(columns, request),
        lambda: caller.run(request | {"response": "y", "data": _upload(caller, file)}),
        lambda: client.run(**request, response="y", data=file),
        partial(_command, up, "fit", file, "--response", "y", *flags),
    )


def predictions(up, caller, client, folder, kind, predictors):
    """From a finished fit of the small table. The core's time includes that fit."""
    columns = named(cells_of(SMALL_ROWS, predictors))
    job = client.fit(columns, "y", kind)
    for rows in NEW_ROWS:
        new = {f"x{j}": column for j, column in enumerate(np.random.default_rng(0).normal(size=(predictors, rows)))}
        file, path = _saved(new, folder), f"/v1/jobs/{job.id}/predict"
        _print(
            f"predict {rows:,} x {predictors} from {kind}",
            in_process(columns, {"model": {"kind": kind}}, new),
            lambda: caller.call("POST", path, {"data": _upload(caller, file)}),  # noqa: B023
            partial(job.predict, file),
            partial(_command, up, "predict", job.id, file),
        )


def main(_):
    print_header("Work", "Core", "HTTP", "Client", "Command line")
    with tempfile.TemporaryDirectory() as folder, service() as (up, caller):
        callers = up, caller, fitq.Client(str(up.api.base_url)), folder
        for kinds, task, predictors, large in WORKS:
            for rows in (SMALL_ROWS, large):
                fits(*callers, kinds, task, predictors, rows)
        for kind, predictors in [("lasso", 20), ("spline", 2), ("local", 1), ("gp", 2)]:
            predictions(*callers, kind, predictors)
