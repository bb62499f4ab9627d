"""Local regression beside locfit. Arguments pick the rows whose labels contain them.

locfit fits at every row, as fitq does, which takes it n^2 steps. On large tables it runs as by default instead:
it fits at a few points and interpolates. Each row says how near the two GCVs are.
"""

from functools import partial
from itertools import product

import numpy as np

from benchmarks import rivals
from benchmarks.fits import AIM, first_round_trip, in_process, print_fit, print_fit_header, service, time_peers
from benchmarks.public_data import public_table
from benchmarks.timing import duration, is_picked, median_seconds, print_header, print_row, ratio

LOCFIT = [rivals.R, rivals.SCRIPTS / "local_peer.R"]
KERNELS = ("gaussian", "tricube", "epanechnikov")
MOST_ROWS_FOR_LOCFIT = 5_000


def problem(n, weighted=False):
    """A cubic spline in a normal x, with noise."""
    rng = np.random.default_rng(n)
    x = rng.normal(5, 2.5, n)
    mean = 2 + x**3 / 2 - np.maximum(x - 3, 0) ** 3 - 2 * np.maximum(x - 5, 0) ** 3
    return {"x": x, "y": mean + rng.normal(0, 15, n)} | ({"w": rng.uniform(0.5, 2, n)} if weighted else {})


def public(package, name, columns):
    return dict(zip("xy", public_table(package, name, columns).values(), strict=True))


def beside_locfit(columns, model, new=()):
    """The request, locfit's time on the spans that fitq tries, and how near their GCVs are."""
    model = {"kind": "local", "kernel": "gaussian", "degree": 1} | model
    request = {"model": model, "weights": "w" if "w" in columns else None}
    result, is_exact = in_process(columns, request)(), columns["x"].size <= MOST_ROWS_FOR_LOCFIT
    setting = f"{model['kernel']},{model['degree']},{'rows' if is_exact else 'few'}"
    windows = {"spans": result["search"]["span"], "bandwidth": model.get("bandwidth", ())}
    name = "locfit" if is_exact else "locfit, interpolating,"
    peers = time_peers({name: (LOCFIT, [setting])}, {"w": (), "new": new} | columns | windows)
    return request, peers, f"{abs(result['summary']['gcv'] / peers[name]['gcv'] - 1):.0e}"


def time_row(label, make, model, targets=AIM, new=()):
    request, peers, difference = beside_locfit(columns := make(), model, new)
    label = f"Local, {label} (GCV within {difference})"
    print_fit(label, columns, request, peers, targets, {"x": new} if len(new) else None)


def every_kernel_and_degree():
    small, large = problem(1_000), problem(10_000)
    names = "locfit, n = 1,000, span 0.3", "fitq core", "GCV within", "fitq's default search, n = 10,000"
    print_header("Local", *names)
    for kernel, degree in product(KERNELS, range(3)):
        model = {"kind": "local", "kernel": kernel, "degree": degree}
        request, peers, difference = beside_locfit(small, model | {"span": 0.3})
        theirs, ours = peers["locfit"]["seconds"], median_seconds(in_process(small, request), 0.1)
        search = median_seconds(in_process(large, {"model": model}), 0.1)
        core = f"{duration(ours)}, {ratio(theirs / ours, AIM[0])}"
        print_row(f"{kernel}, degree {degree}", duration(theirs), core, difference, duration(search))


def a_million_rows():
    columns = problem(10**6)
    with service() as (up, caller):
        seconds, memory, _ = first_round_trip(up, caller, columns, {"model": {"kind": "local"}})
    limit = 3 * columns["x"].nbytes + 300e6
    peak = f"{memory / 1e6:.0f} of {limit / 1e6:.0f} MB{'' if memory <= limit else ', MISSED'}"
    print_header("Work", "First round trip", "Peak memory")
    print_row("Local, default search, n = 1,000,000", duration(seconds), peak)


# Each label has the rest of the arguments of `time_row`.
ROWS = {
    "n = 1,000, 99 spans": (partial(problem, 1_000), {"span": [each / 100 for each in range(1, 100)]}, (300, 200)),
    "n = 100, default search": (partial(problem, 100), {}),
    "n = 2,000, bandwidth 1, weights": (partial(problem, 2_000, weighted=True), {"bandwidth": 1}),
    "n = 1,000, 10,000 predictions with standard errors": (
        partial(problem, 1_000),
        {"span": 0.2},
        AIM,
        np.linspace(0, 10, 10_000),
    ),
    "n = 1,000,000, tricube, degree 2, span 0.1": (
        partial(problem, 10**6),
        {"kernel": "tricube", "degree": 2, "span": 0.1},
    ),
    "diamonds, n = 53,940 at 273 values, span 0.2": (
        partial(public, "ggplot2", "diamonds", "carat price"),
        {"span": 0.2},
    ),
}
TABLES = {"every kernel and degree": every_kernel_and_degree, "a million rows": a_million_rows}


def main(arguments):
    is_wanted = partial(is_picked, arguments)
    print_fit_header()
    for label in filter(is_wanted, ROWS):
        time_row(label, *ROWS[label])
    for label in filter(is_wanted, TABLES):
        TABLES[label]()
