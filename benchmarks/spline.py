"""Splines beside mgcv and mgcv-rust. Arguments pick the rows whose labels contain them."""

from typing import NamedTuple

import numpy as np

from benchmarks import rivals
from benchmarks.fits import AIM, print_fit, print_fit_header, time_peers
from benchmarks.public_data import public_table
from benchmarks.timing import is_picked

MGCV, RUST = [rivals.R, rivals.SCRIPTS / "spline_peer.R"], [rivals.PYTHON, rivals.SCRIPTS / "spline_peer.py"]
# The discrete settings round x, and mgcv-rust has no `cs`. They fit a nearby model, and are timed all the same.
# Each size lists the settings that can win at it, the slowest first: a peer far behind an earlier one is stopped.
SMALL = {"gam": (MGCV, ["GCV.Cp"]), "mgcv-rust": (RUST, ["fREML", "REML"])}
LARGE = {"bam": (MGCV, ["discrete"]), "mgcv-rust": (RUST, ["REML"])}
EVERY = {"gam": SMALL["gam"], "bam": LARGE["bam"], "mgcv-rust": (RUST, ["discrete", "fREML", "REML"])}


class Work(NamedTuple):
    """Each of x, z and g has a row for each column: smoothed, linear and categorical."""

    y: np.ndarray
    x: np.ndarray
    z: np.ndarray = ()
    g: np.ndarray = ()
    w: np.ndarray = ()
    new: np.ndarray = ()


def simulate(rows, smooths=1, linear=0, levels=0, weighted=False, predicted=0):
    rng = np.random.default_rng(rows)
    x = rng.normal(5, 2.5, (smooths, rows))
    y = np.sin(x * np.linspace(1, 0.2, smooths)[:, None]).sum(axis=0) + rng.normal(size=rows)
    z, g = rng.normal(size=(linear, rows)), [rng.integers(0, levels, rows)] if levels else ()
    w, new = rng.uniform(0.5, 2, rows) if weighted else (), rng.normal(5, 2.5, (smooths, predicted))
    return Work(y, x, z, g, w, new if predicted else ())


def public(package, name, response, smoothed, categorical=""):
    table = public_table(package, name, f"{response} {smoothed} {categorical}")
    codes = [np.unique(table[column], return_inverse=True)[1] for column in categorical.split()]
    return Work(table[response], [table[column] for column in smoothed.split()], g=codes)


def named(prefix, columns):
    return {f"{prefix}{j}": column for j, column in enumerate(columns)}


def time_work(label, work, peers, k=10, basis="cr", criterion="gcv", targets=AIM, trip_peer=None):
    x, g, weights = named("x", work.x), named("g", work.g), {"w": work.w} if len(work.w) else {}
    smooths = [{"column": name, "k": k, "basis": basis} for name in x]
    request = {"model": {"kind": "spline", "smooths": smooths, "criterion": criterion}, "categorical": list(g)}
    terms = len(x) + len(work.z) + sum(np.unique(codes).size for codes in work.g)
    print_fit(
        f"Spline, {label}",
        x | named("z", work.z) | g | weights | {"y": work.y},
        request | {"weights": "w" if weights else None},
        time_peers(peers, work._asdict() | {"k": [k] * len(x), "shrinks": [basis == "cs"]}),
        targets,
        named("x", work.new) or None,
        trip_peer,
        3 * 8 * (terms + 1) * work.y.size + 300e6,
    )


BOSTON = "crim zn indus nox rm age dis tax ptratio lstat"
# Each label has what makes its data, its peers, and the options of `time_work`.
ROWS = {
    "n = 10,000, k = 10": (lambda: simulate(10_000), EVERY, {"targets": (5, 3), "trip_peer": "gam"}),
    "n = 1,000,000, k = 10": (lambda: simulate(10**6), LARGE, {"targets": (20, 10)}),
    "n = 100": (lambda: simulate(100), SMALL, {}),
    "n = 30,000, cs, REML, weights": (
        lambda: simulate(30_000, weighted=True),
        LARGE,
        {"basis": "cs", "criterion": "reml"},
    ),
    "n = 5,000, k = 300": (lambda: simulate(5_000), LARGE, {"k": 300}),
    "n = 1,000, 5 smooths": (lambda: simulate(1_000, 5), SMALL, {}),
    "n = 100,000, 5 smooths": (lambda: simulate(100_000, 5), LARGE, {}),
    "n = 5,000, 20 smooths, REML": (lambda: simulate(5_000, 20), LARGE, {"criterion": "reml"}),
    "n = 100,000, 2 smooths, 20 linear terms": (lambda: simulate(100_000, 2, linear=20), LARGE, {}),
    "n = 100,000, 2 smooths, 200 levels": (lambda: simulate(100_000, 2, levels=200), {"bam": LARGE["bam"]}, {}),
    "n = 10,000, 200,000 predictions with standard errors": (lambda: simulate(10_000, predicted=200_000), LARGE, {}),
    "Boston housing, n = 506, 10 smooths": (lambda: public("MASS", "Boston", "medv", BOSTON), SMALL, {}),
    "diamonds, n = 53,940, 3 smooths, 20 levels": (
        lambda: public("ggplot2", "diamonds", "price", "carat depth table", "cut color clarity"),
        LARGE,
        {},
    ),
}


def main(arguments):
    print_fit_header()
    for label, (make, peers, options) in ROWS.items():
        if is_picked(arguments, label):
            time_work(label, make(), peers, **options)
