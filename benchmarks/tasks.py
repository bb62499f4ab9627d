"""Bootstraps of each kind, and comparisons. A peer's time is that of one resample or fold, times their number."""

import numpy as np

from benchmarks import rivals
from benchmarks.fits import print_fit, print_fit_header, time_peers
from benchmarks.lasso import named, problem

R, PYTHON = [rivals.R, rivals.SCRIPTS / "tasks_peer.R"], [rivals.PYTHON, rivals.SCRIPTS / "tasks_peer.py"]
PEERS = {
    "ols": {"lm.fit": R, "numpy": PYTHON},
    "lasso": {"cv.glmnet": R, "LassoCV": PYTHON, "LassoLarsCV": PYTHON},
    "spline": {"gam": R, "mgcv-rust": PYTHON},
    "local": {"locfit": R},
    "gp": {"scikit-learn": PYTHON},
    "svem": {"svemnet": PYTHON},
}
# The peers' least squares does not cross-validate.
OPTIONS = {"ols": {"cv": None}, "svem": {"learner": "forward"}}
# The kind, rows, predictors and repetitions.
BOOTSTRAPS = [
    ("ols", 150, 5, 2_000), ("ols", 20_000, 30, 200), ("lasso", 150, 30, 500), ("lasso", 20_000, 30, 100),
    ("spline", 150, 1, 2_000), ("spline", 50_000, 1, 200), ("local", 150, 1, 2_000), ("local", 20_000, 1, 100),
    ("gp", 150, 2, 1_000), ("gp", 1_000, 2, 50), ("svem", 30, 12, 200),
]  # fmt: skip
COMPARISONS = [(("ols", "lasso"), 150, 30), (("ols", "lasso"), 50_000, 60), (("ols", "spline", "local", "gp"), 400, 1)]
FOLDS, NEW_ROWS = 10, 100


def cells_of(rows, predictors):
    cells = problem(f"{rows}x{predictors}")
    cells[-1] += 2 * np.sin(2 * cells[0])
    return cells


def model_of(kind):
    return {"kind": kind} | OPTIONS.get(kind, {})


def seconds_of_one(kind, setting, cells, new):
    peers = {name: (command, [setting]) for name, command in PEERS[kind].items()}
    runs = time_peers(peers, {"x": cells[:-1], "y": cells[-1], "new": new})
    return {name: run["seconds"] for name, run in runs.items() if run}


def bootstrap(kind, rows, predictors, repetitions):
    cells = cells_of(rows, predictors)
    new = cells[:-1, :NEW_ROWS]
    peers = seconds_of_one(kind, "bootstrap", cells, new)
    request = {"task": "monte_carlo", "repetitions": repetitions, "vary": {"by": "bootstrap"}, "model": model_of(kind)}
    print_fit(
        f"{repetitions:,} bootstraps of {kind}, {rows:,} x {predictors}",
        named(cells),
        request,
        {name: {"seconds": seconds * repetitions} for name, seconds in peers.items()},
        new={f"x{j}": column for j, column in enumerate(new)},
    )


def comparison(kinds, rows, predictors):
    cells, held_out = cells_of(rows, predictors), rows // FOLDS
    each = [seconds_of_one(kind, "tuned", cells[:, held_out:], cells[:-1, :held_out]) for kind in kinds]
    fastest = " + ".join(min(peers, key=peers.get) for peers in each)
    print_fit(
        f"Compare {', '.join(kinds)}, {rows:,} x {predictors}",
        named(cells),
        {"task": "compare", "cv": {"folds": FOLDS}, "models": {kind: model_of(kind) for kind in kinds}},
        {fastest: {"seconds": FOLDS * sum(min(peers.values()) for peers in each)}},
    )


def main(kinds):
    print_fit_header()
    for work in BOOTSTRAPS:
        if not kinds or work[0] in kinds:
            bootstrap(*work)
    for work in COMPARISONS if not kinds or "compare" in kinds else ():
        comparison(*work)
