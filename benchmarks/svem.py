"""SVEM with 200 members. Arguments pick rows by their label."""

import json
from functools import partial

import numpy as np

from benchmarks import rivals
from benchmarks.fits import AIM, SECONDS, in_process, print_fit, print_fit_header, time_peers
from benchmarks.lasso import named, problem
from benchmarks.timing import duration, is_picked, median_seconds, print_header, print_row, ratio
from tests.experiments import as_columns, latin_hypercube, quadratic, response, screening, with_levels
from tests.fitting import fit_columns

SAMPLES, TARGETS = 200, (400, 100)
EXPERIMENTS = {"17 x 27": screening, "60 x 65": latin_hypercube}
LASSO = {"learner": "lasso"}
# Each shape and its options, with how many members svemnet fits: all would take minutes, so its time is scaled up.
OTHERS = [
    ("17 x 27", {"objective": "wbic"}, 50), ("17 x 27", {"objective": "wsse"}, 50),
    ("17 x 27", LASSO | {"objective": "wsse"}, 20), ("60 x 65", {}, 10), ("60 x 65", LASSO, 10),
    ("260 x 23", {}, 20), ("260 x 23", LASSO, 10), ("50 x 500", {}, 2), ("50 x 500", LASSO, 5),
    ("2000 x 50", {}, 1), ("2000 x 50", LASSO, 1),
]  # fmt: skip
# svemnet has no such options, or would take minutes for one member.
ALONE = [
    ("17 x 27", {"forced": ["x1", "x2"]}), ("17 x 27", {"test": {"permutations": 199}}),
    ("5000 x 100", {}), ("5000 x 100", LASSO),
]  # fmt: skip


def experiment(shape, options):
    """The table, the request, and the terms as svemnet takes them."""
    model = {"kind": "svem", "samples": SAMPLES} | options
    if shape not in EXPERIMENTS:
        cells = problem(shape.replace(" ", ""))
        return named(cells), {"model": model}, cells[:-1]
    factors = EXPERIMENTS[shape]()
    columns = {name: np.array(values) for name, values in as_columns(factors, response(factors)).items()}
    return columns, {"model": model | {"terms": "quadratic"}}, quadratic(factors).T


def time_peer(x, y, options, members):
    peer = [rivals.PYTHON, rivals.SCRIPTS / "svem_peer.py"], [json.dumps(options | {"nBoot": members})]
    return time_peers({"svemnet": peer}, {"x": x, "y": y})["svemnet"]["seconds"] * SAMPLES / members


def label(shape, options):
    others = [value if name == "objective" else name for name, value in options.items() if name != "learner"]
    return ", ".join([f"SVEM {options.get('learner', 'forward')}", shape, *others])


def print_core(name, fit, theirs=None, members=None):
    fit()
    ours = median_seconds(fit, SECONDS / 4)
    peer = f"{duration(theirs)}, from {members}" if theirs else ""
    print_row(name, peer, f"{duration(ours)}, {ratio(theirs / ours, AIM[0])}" if theirs else duration(ours))


def main(arguments):
    is_wanted = partial(is_picked, arguments)
    print_fit_header()
    for options in ({}, LASSO):
        if is_wanted(name := label("17 x 27", options)):
            columns, request, x = experiment("17 x 27", options)
            peers = {"svemnet": {"seconds": time_peer(x, columns["y"], options, SAMPLES)}}
            print_fit(name, columns, request, peers, TARGETS)

    print_header("Work", f"svemnet, scaled to {SAMPLES} members", "fitq core")
    for shape, options, members in [*OTHERS, *((*each, None) for each in ALONE)]:
        if is_wanted(name := label(shape, options)):
            columns, request, x = experiment(shape, options)
            theirs = members and time_peer(x, columns["y"], options, members)
            print_core(name, in_process(columns, request), theirs, members)
    if is_wanted(name := "SVEM forward, 30 x 5, two text, with reading them"):
        (columns, x), groups = with_levels(), {"x1": [0], "x2": [1], "x3": [2], "g": [3, 4, 5], "h": [6, 7]}
        theirs = time_peer(x.T, columns["y"], {"groups": groups}, SAMPLES)
        print_core(name, partial(fit_columns, columns, {"kind": "svem"}), theirs, SAMPLES)
