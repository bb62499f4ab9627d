"""How Monte Carlo batches share the workers, and what they hold in memory."""

import time

from benchmarks.fits import service, upload, watching_memory
from benchmarks.lasso import named, problem
from benchmarks.service import SMALLEST
from benchmarks.timing import duration, print_header, print_row, ratio, timed, under

REPETITIONS = 120_000


def batch(up, repetitions):
    data = {"dataset": upload(up, named(problem("260x23")))}
    return {
        "task": "monte_carlo",
        "repetitions": repetitions,
        "data": data,
        "response": "y",
        "model": {"kind": "lasso"},
    }


def main(_):
    print_header("Batches of the 260 x 23 lasso", "Measured")
    seconds = []
    for workers in (1, 2):
        with service(workers) as (up, caller):
            request = batch(up, REPETITIONS)
            seconds.append(timed(lambda: caller.run(request)))  # noqa: B023
    both = " and ".join(map(duration, seconds))
    print_row(f"{REPETITIONS:,} repetitions on one worker and on two", f"{both}, {ratio(seconds[0] / seconds[1], 1.8)}")

    with service() as (up, caller), watching_memory(up) as peak:
        request, start, waits = batch(up, 10**6), time.perf_counter(), []
        job = caller.call("POST", "/v1/jobs", request)
        for turn in range(30):
            time.sleep(0.3 + turn / 100)
            waits.append(timed(lambda: caller.run(SMALLEST)))
        print_row("Slowest of 30 small jobs behind a batch", under(max(waits), 0.5))
        assert caller.wait(job)["result"]["failed"] == 0
        verdict = "limit" if peak() <= 300e6 else "MISSED"
        print_row(
            "A million repetitions",
            f"{duration(time.perf_counter() - start)}, {peak() / 1e6:.0f} MB ({verdict} 300 MB)",
        )
