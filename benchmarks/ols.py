"""Least squares beside scikit-learn and R's quickest routine. Arguments choose rows by a word of their label."""

import numpy as np

from benchmarks import rivals
from benchmarks.fits import AIM, in_process, print_fit, print_fit_header, time_peers
from benchmarks.lasso import named, problem
from benchmarks.timing import is_picked
from tests.experiments import quadratic

SCIKIT_LEARN, R = [rivals.PYTHON, rivals.SCRIPTS / "ols_peer.py"], [rivals.R, rivals.SCRIPTS / "ols_peer.R"]
# The shape, and the one thing that differs from a plain fit with 10 folds.
WORKS = [
    ("100000x200", ""), ("300x20", ""), ("300x20", "no folds"), ("50000x50", "no folds"), ("50000x50", "weights"),
    ("50000x50", "leave one out"), ("10000x12", "quadratic terms"), ("20000x3", "200 levels"),
    ("1000x20", "200,000 predictions"),
]  # fmt: skip
TARGETS = {("100000x200", ""): (15, 8)}


def measure(shape, variant, label):
    cells, rng = problem(shape), np.random.default_rng(0)
    columns, x, model, fields = named(cells), cells[:-1], {"kind": "ols", "cv": {"folds": 10}}, {}
    arrays, layouts, then, new = {"weights": [], "new": [], "folds": []}, ["C", "F"], "folds", None
    match variant:
        case "no folds":
            model["cv"], then = None, "nothing"
        case "leave one out":
            model["cv"], then = {"folds": "loo"}, "loo"
        case "weights":
            fields["weights"] = "w"
            columns["w"] = arrays["weights"] = rng.uniform(0.2, 5, x.shape[1])
        case "quadratic terms":
            model["terms"], x = "quadratic", quadratic(x.T).T
        case "200 levels":
            columns["g"], fields["categorical"] = rng.integers(200, size=x.shape[1]), ["g"]
            x, layouts = np.vstack([x, np.arange(1, 200)[:, None] == columns["g"]]), ["sparse"]
        case "200,000 predictions":
            model["cv"], then, arrays["new"] = None, "predict", rng.standard_normal((len(x), 200_000))
            new = dict(zip(columns, arrays["new"], strict=False))
    request, peers = {"model": model} | fields, {"lm.fit": (R, [then])}
    if then == "folds":
        arrays["folds"] = in_process(columns, request | {"include": ["folds"]})()["cv"]["assignments"]
        peers = {"scikit-learn": (SCIKIT_LEARN, layouts)} | peers
    runs = time_peers(peers, {"x": x, "y": columns["y"]} | arrays)
    print_fit(label, columns, request, runs, TARGETS.get((shape, variant), AIM), new)


def main(words):
    print_fit_header()
    for shape, variant in WORKS:
        label = f"OLS, {shape.replace('x', ' x ')}" + f", {variant}" * bool(variant)
        if is_picked(words, label):
            measure(shape, variant, label)
