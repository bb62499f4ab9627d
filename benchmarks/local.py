"""Local regression beside locfit, which is evaluated at every row as fitq is. `more` adds large shapes."""

from itertools import product

import numpy as np

from benchmarks import rivals
from benchmarks.fits import in_process, print_fit, print_fit_header, round_trips, time_peers
from benchmarks.timing import duration, median_seconds, print_header, print_row

LOCFIT = [rivals.R, rivals.SCRIPTS / "local_peer.R"]
KERNELS = ("gaussian", "tricube", "epanechnikov")
SPANS = [percent / 100 for percent in range(1, 100)]
TARGETS = (300, 200)


def problem(n):
    """A cubic spline in a normal x, with noise."""
    rng = np.random.default_rng(n)
    x = rng.normal(5, 2.5, n)
    mean = 2 + x**3 / 2 - np.maximum(x - 3, 0) ** 3 - 2 * np.maximum(x - 5, 0) ** 3
    return {"x": x, "y": mean + rng.normal(0, 15, n)}


def beside_locfit(n, kernel, degree, spans, targets=(0, 0), predictions=0):
    columns, new = problem(n), np.linspace(0, 10, predictions)
    request = {"model": {"kind": "local", "kernel": kernel, "degree": degree, "span": spans}}
    peers = time_peers({"locfit": (LOCFIT, [f"{kernel},{degree}"])}, columns | {"spans": spans, "new": new})
    difference = abs(in_process(columns, request)()["summary"]["gcv"] / peers["locfit"]["gcv"] - 1)
    work = f"{predictions:,} predictions with standard errors" if predictions else f"{len(spans)} spans"
    label = f"Local, {kernel}, degree {degree}, n = {n:,}, {work} (GCV within {difference:.0e})"
    print_fit(label, columns, request, peers, targets, {"x": new} if predictions else None)


def every_kernel_and_degree(n):
    columns, new = problem(n), {"x": np.random.default_rng(0).uniform(0, 10, n)}
    print_header(f"Local, n = {n:,}, core", "Default search", "Span 0.1", f"Span 0.1 and {n:,} predictions")
    for kernel, degree in product(KERNELS, range(3)):
        model = {"kind": "local", "kernel": kernel, "degree": degree}
        fixed = {"model": model | {"span": 0.1}}
        jobs = in_process(columns, {"model": model}), in_process(columns, fixed), in_process(columns, fixed, new)
        print_row(f"{kernel}, degree {degree}", *(duration(median_seconds(job, 0.2, least=1)) for job in jobs))


def a_million_rows():
    columns = problem(10**6)
    again, _, memory = round_trips(columns, {"model": {"kind": "local"}})
    limit = 3 * columns["x"].nbytes + 300e6
    peak = f"{memory / 1e6:.0f} of {limit / 1e6:.0f} MB{'' if memory <= limit else ', MISSED'}"
    print_header("Work", "Round trip", "Peak memory")
    print_row("Local, default search, n = 1,000,000", duration(again), peak)


def main(arguments):
    print_fit_header()
    beside_locfit(1000, "gaussian", 1, SPANS, TARGETS)
    beside_locfit(1000, "tricube", 2, SPANS)
    beside_locfit(1000, "gaussian", 1, [0.2], predictions=10_000)
    if "more" in arguments:
        beside_locfit(1000, "gaussian", 0, SPANS, TARGETS)
        beside_locfit(10_000, "epanechnikov", 1, SPANS[::10])
    every_kernel_and_degree(10_000)
    if "more" in arguments:
        every_kernel_and_degree(10**6)
        a_million_rows()
