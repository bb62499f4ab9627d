"""Time a request beside its peers: in process, and as a round trip through `fitq up`. Everyone gets one thread."""

import json
import statistics
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.caller import Caller
from benchmarks.timing import duration, median_seconds, print_header, print_row, ratio, timed
from fitq_core.table import table_of_numbers
from fitq_core.tasks import run_whole
from fitq_schemas.requests import REQUESTS
from fitq_schemas.settings import Settings
from tests.samples import ARROW, arrow_stream
from tests.stack import Up

SECONDS = 1
# Work with no target of its own should be twice as fast as its best peer, in process and as a round trip.
AIM = (2, 2)
SETTINGS = Settings()


def time_peers(peers, arrays):
    """For each peer, what its quickest setting printed; None if it was far behind.

    `peers` maps a name to a command and its settings. It is run with the name, a setting, a folder that has each
    array as raw doubles, and the seconds to spend. Its last line is JSON with its median "seconds".
    """
    best = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, values in arrays.items():
            np.asarray(values, float).tofile(Path(folder, name))
        for peer, (command, settings) in peers.items():
            runs = []
            for setting in settings:
                leader = min((run["seconds"] for run in [*best.values(), *runs] if run), default=100)
                arguments = [*command, peer, setting, folder, str(SECONDS)]
                try:
                    done = subprocess.run(arguments, stdout=subprocess.PIPE, check=True, timeout=5 + 2 * leader)
                except subprocess.TimeoutExpired:
                    continue
                runs.append(json.loads(done.stdout.splitlines()[-1]))
            best[peer] = min(runs, key=lambda run: run["seconds"], default=None)
    return best


def _table(columns):
    return table_of_numbers(list(columns), np.array(list(columns.values()), float))


def in_process(columns, request, new=None):
    """A function that computes the request's result. `new` holds the columns to predict."""
    tables = {"data": _table(columns)} | ({"new": _table(new)} if new else {})
    spec = REQUESTS.validate_python(_with_tables(request, "data", new and "new"))
    return lambda: run_whole(spec, tables.__getitem__, SETTINGS).result


def _with_tables(request, data, new):
    predict = {"predict": request.get("predict", {}) | {"data": {"dataset": new}}} if new else {}
    return {"response": "y", "seed": 1} | request | {"data": {"dataset": data}} | predict


def upload(up, columns):
    return up.api.upload(arrow_stream(pa.table(dict(columns))), ARROW)["id"]


def _peak_bytes(process):
    return 1024 * int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0])


@contextmanager
def watching_memory(up):
    """Gives a function for the most that any fitting process has held above its idle size."""
    idle = {process: process.memory_info().rss for process in up.fitting_processes()}
    yield lambda: max(_peak_bytes(process) - size for process, size in idle.items())


@contextmanager
def service(workers=2):
    with tempfile.TemporaryDirectory() as folder, Up(Path(folder), workers=workers) as up:
        yield up, Caller(up.api.base_url.port)


def first_round_trip(up, caller, columns, request, new=None):
    """The seconds of a job on newly uploaded tables, the peak memory above idle, and the job's request."""
    stored = _with_tables(request, upload(up, columns), new and upload(up, new))
    with watching_memory(up) as peak:
        return timed(lambda: caller.run(stored)), peak(), stored


def round_trips(columns, request, new=None):
    """Seconds for later jobs on a dataset and for the first one, and the peak memory above idle."""
    with service() as (up, caller):
        seconds, memory, stored = first_round_trip(up, caller, columns, request, new)
        first, again = [seconds], median_seconds(lambda: caller.run(stored), SECONDS)
        for _ in range(2 if again < 1 else 0):
            up.api.delete(f"/v1/datasets/{stored['data']['dataset']}")
            seconds, _, stored = first_round_trip(up, caller, columns, request, new)
            first.append(seconds)
        return again, statistics.median(first), memory


def print_fit_header():
    print_header("Work", "Peers", "fitq core", "Round trip", "First round trip", "Peak memory")


def print_fit(label, columns, request, peers, targets=AIM, new=None, trip_peer=None, memory_limit=None):
    """One row. `peers` is from `time_peers`; `targets` are the least ratios to the fastest, or to `trip_peer`."""
    core = in_process(columns, request, new)
    core()
    seconds = median_seconds(core, SECONDS)
    again, first, memory = round_trips(columns, request, new)
    fastest = min(run["seconds"] for run in peers.values() if run)
    for_trip = peers[trip_peer]["seconds"] if trip_peer else fastest
    limit = memory_limit or 3 * 8 * sum(map(len, columns.values())) + 300e6
    print_row(
        label,
        ", ".join(f"{name} {duration(run['seconds']) if run else 'stopped'}" for name, run in peers.items()),
        f"{duration(seconds)}, {ratio(fastest / seconds, targets[0])}",
        f"{duration(again)}, {ratio(for_trip / again, targets[1])}{f' of {trip_peer}' if trip_peer else ''}",
        f"{duration(first)}, {ratio(for_trip / first, 0)}",
        f"{memory / 1e6:.0f} of {limit / 1e6:.0f} MB{'' if memory <= limit else ', MISSED'}",
    )
