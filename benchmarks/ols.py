"""Least squares with 10 folds."""

from benchmarks import rivals
from benchmarks.fits import in_process, print_fit, print_fit_header, time_peers
from benchmarks.lasso import named, problem

TARGETS = {"100000x200": (15, 8), "300x20": (0, 0)}
PEERS = {"scikit-learn": ([rivals.PYTHON, rivals.SCRIPTS / "ols_peer.py"], ["C", "F"])}


def main(shapes):
    print_fit_header()
    for shape in shapes or TARGETS:
        cells, request = problem(shape), {"model": {"kind": "ols", "cv": {"folds": 10}}}
        folds = in_process(named(cells), request | {"include": ["folds"]})()["cv"]["assignments"]
        peers = time_peers(PEERS, {"x": cells[:-1], "y": cells[-1], "folds": folds})
        print_fit(f"OLS, {shape.replace('x', ' x ')}", named(cells), request, peers, TARGETS.get(shape, (0, 0)))
