"""Time the Python client beside raw HTTP, and `fitq fit` from the shell."""

import statistics
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

import fitq
from benchmarks.caller import Caller
from benchmarks.timing import duration, median_seconds, print_header, print_row, timed, under
from tests.samples import ARROW, arrow_stream
from tests.stack import FITQ, Up, environment

MOST_OVERHEAD = 0.2
ROUNDS = 15


def _table(rows, columns):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((columns, rows))
    return pa.table([*x, x[:10].sum(axis=0) + rng.standard_normal(rows)], [*(f"x{j}" for j in range(columns)), "y"])


def _in_turns(*actions):
    """Each action's median time. Taking turns spreads any drift of the service over all."""
    rounds = [[timed(action) for action in actions] for _ in range(ROUNDS + 1)]
    return [statistics.median(times) for times in zip(*rounds[1:], strict=True)]


def _overheads(url, folder):
    """The raw caller is http.client, with the body already in memory."""
    table, caller, client = _table(10_000, 100), Caller(url.port), fitq.Client(str(url))
    csv.write_csv(table, file := folder / "large.csv")
    stream = arrow_stream(table)

    def raw(body, media_type):
        dataset = caller.call("POST", "/v1/datasets", body, {"Content-Type": media_type})
        caller.run({"data": {"dataset": dataset["id"]}, "response": "y", "model": {"kind": "lasso"}, "seed": 1})

    print_header("10,000 x 100 lasso, with upload", "Raw HTTP", "Client", "Overhead")
    for name, source, body, media_type in [
        ("CSV file", file, file.read_bytes(), "text/csv"),
        ("Arrow table", table, stream, ARROW),
        ("pandas frame", table.to_pandas(), stream, ARROW),
    ]:
        plain, ours = _in_turns(partial(raw, body, media_type), partial(client.fit, source, "y", "lasso", seed=1))
        verdict = "limit" if ours / plain - 1 < MOST_OVERHEAD else "MISSED"
        print_row(name, duration(plain), duration(ours), f"{ours / plain - 1:.0%} ({verdict} {MOST_OVERHEAD:.0%})")
        for dataset in client.datasets():
            client.delete_dataset(dataset.id)


def _command_seconds(file, **settings):
    command = [FITQ, "fit", file, "--response", "y", "--model", "lasso"]
    return median_seconds(lambda: subprocess.run(command, env=environment(**settings), check=True, capture_output=True))


def main(_):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        csv.write_csv(_table(500, 24), file := folder / "small.csv")
        with Up(folder, workers=2) as up:
            _overheads(up.api.base_url, folder)
            running = _command_seconds(file, url=up.api.base_url)
        print_header("`fitq fit`, 500 x 24 lasso", "Time")
        print_row("Against a running service", under(running, 0.5))
        print_row("With a temporary service", under(_command_seconds(file), 5))
