"""Time and memory at a usual size and at ten times it, as a first round trip through a new service."""

import numpy as np

from benchmarks.fits import first_round_trip, service
from benchmarks.lasso import named
from benchmarks.tasks import cells_of
from benchmarks.timing import duration, is_picked, print_header, print_row

# Sorting, and tables that outgrow the processor's caches, cost this much more than the method's own growth.
ALLOWANCE = 2
BOOTSTRAP = {"task": "monte_carlo", "repetitions": 50, "vary": {"by": "bootstrap"}}
COMPARE = {"task": "compare", "models": {kind: {"kind": kind} for kind in ("ols", "lasso", "spline")}}


def fit(kind, **options):
    return {"model": {"kind": kind, **options}}


# The label, the request, the usual rows and predictors, which of the two grows, and how the method's work then grows.
WORKS = [
    ("ols", fit("ols"), (100_000, 30), "rows", 10),
    ("ols", fit("ols"), (10_000, 100), "predictors", 100),
    ("ols, leave one out", fit("ols", cv={"folds": "loo"}), (50_000, 10), "rows", 10),
    ("lasso", fit("lasso"), (100_000, 30), "rows", 10),
    ("lasso", fit("lasso"), (100, 1_000), "predictors", 10),
    ("spline", fit("spline"), (300_000, 2), "rows", 10),
    ("local", fit("local"), (30_000, 1), "rows", 10),
    ("gp, exact", fit("gp", method="exact"), (300, 2), "rows", 1000),
    ("gp", fit("gp"), (20_000, 2), "rows", 10),
    ("svem", fit("svem"), (2_000, 20), "rows", 10),
    ("bootstrap of lasso", fit("lasso") | BOOTSTRAP, (20_000, 20), "rows", 10),
    ("compare", COMPARE, (30_000, 3), "rows", 10),
    ("spline, predicting its rows", fit("spline") | {"predict": {"interval": "prediction"}}, (100_000, 2), "rows", 10),
]


def measure(request, shape):
    columns = named(cells_of(*shape))
    with service() as (up, caller):
        return first_round_trip(up, caller, columns, request)[:2]


def main(words):
    print_header("Work", "Ten times the", "Time", "Growth", "The method's", "Peak memory", "Larger table")
    for label, request, shape, grows, needed in WORKS:
        if not is_picked(words, label):
            continue
        larger = np.multiply(shape, (10, 1) if grows == "rows" else (1, 10))
        (before, held_before), (after, held) = measure(request, shape), measure(request, larger)
        print_row(
            f"{label}, {shape[0]:,} x {shape[1]:,}",
            grows,
            f"{duration(before)} to {duration(after)}",
            f"{after / before:.1f}x{', MISSED' * (after / before > ALLOWANCE * needed)}",
            f"{needed:,}x",
            f"{held_before / 1e6:.0f} to {held / 1e6:.0f} MB",
            f"{8 * larger[0] * (larger[1] + 1) / 1e6:.1f} MB",
        )
