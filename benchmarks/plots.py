"""How long plots of a million-row fit take, how long polls wait meanwhile, and what keeping their data costs a fit."""

import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.caller import Caller
from benchmarks.timing import duration, median_seconds, print_header, print_row, timed, under
from fitq_core.figures import of_fit
from fitq_core.fitting import fit_model
from fitq_core.packing import pack
from fitq_core.randomness import Uniforms
from fitq_core.set_up import set_up
from fitq_core.table import table_of_numbers
from fitq_schemas.requests import FitRequest
from fitq_schemas.settings import Settings
from tests.samples import ARROW, arrow_stream, small_fit
from tests.stack import Up

ROWS = 1_000_000
FITS = [("ols", ["a"]), ("lasso", ["a", "b", "c"]), ("spline", ["a"]), ("spline", ["a", "b", "c"]), ("local", ["a"])]


def _table():
    a, b, c, noise = np.random.default_rng(0).standard_normal((4, ROWS))
    return arrow_stream(pa.table({"a": a, "b": b, "c": c, "y": np.sin(2 * a) + b + noise}))


def time_plots(up):
    caller, poller = Caller(up.api.base_url.port), Caller(up.api.base_url.port)
    data, small = {"dataset": up.api.upload(_table(), ARROW)["id"]}, f"/v1/jobs/{caller.run(small_fit())['id']}"
    polls = []

    def time_plot(path):
        drawing = pool.submit(timed, lambda: up.api.get(path).raise_for_status())
        while not wait([drawing], timeout=0.02).done:
            polls.append(timed(lambda: poller.call("GET", small)))
        return drawing.result()

    with ThreadPoolExecutor(1) as pool:
        first = time_plot(f"{small}/plots/cv.svg")
        print_header("Fit of a million rows", "Slowest plot", "Drawn in")
        for kind, predictors in FITS:
            job = caller.run({"data": data, "response": "y", "predictors": predictors, "model": {"kind": kind}})
            files = [f"{name}.{ending}" for name in job["result"]["plots"] for ending in ("svg", "png")]
            seconds, file = max((time_plot(f"/v1/jobs/{job['id']}/plots/{file}"), file) for file in files)
            print_row(f"{kind} on {len(predictors)}", file, under(seconds, 1))
    print_header("Meanwhile", "Time")
    print_row("the service's first plot, which starts a process", duration(first))
    print_row(f"the slowest of {len(polls)} polls", under(max(polls), 0.2))


def _keep(setup, fit, result):
    return pack(of_fit(setup, fit, result).data())


def time_keeping():
    print_header("Kept for plots by", "Time", "Size")
    for kind, rows, columns in [("ols", 100, 5), ("lasso", 100, 5), ("lasso", 10_000, 100), ("lasso", 200, 5000)]:
        cells = np.random.default_rng(0).standard_normal((columns + 1, rows))
        cells[0] += cells[1:4].sum(axis=0)
        table = table_of_numbers([f"x{j}" for j in range(columns + 1)], cells)
        request = FitRequest.model_validate({"data": {"dataset": ""}, "response": "x0", "model": {"kind": kind}})
        setup = set_up(request, {"": table}.__getitem__, Settings())
        fit = fit_model(request.model, setup.design, Uniforms(1))
        keep = partial(_keep, setup, fit, {"summary": fit.summary} | fit.details([]))
        size = f"{sum(map(len, keep())) / 1000:.1f} KB"
        print_row(f"{kind}, {rows:,} x {columns:,}", duration(median_seconds(keep, seconds=0.1)), size)


def main(_):
    time_keeping()
    with tempfile.TemporaryDirectory() as folder, Up(Path(folder), workers=1) as up:
        time_plots(up)
