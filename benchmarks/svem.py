"""SVEM with 200 members and wAIC. The argument `more` adds a tall shape; any other names a shape, such as 50x500."""

import numpy as np

from benchmarks import rivals
from benchmarks.fits import print_fit, print_fit_header, time_peers
from benchmarks.lasso import named, problem
from tests.experiments import as_columns, latin_hypercube, quadratic, response, screening

SAMPLES = 200
TARGETS = {"17x27": (400, 100)}
USUAL, MORE = ["17x27", "60x65", "260x23"], ["5000x100"]
EXPERIMENTS = {"17x27": screening, "60x65": latin_hypercube}
# svemnet fits its members one by one, and all 200 would take minutes, so its time for these few is scaled up.
PEER_MEMBERS = {"17x27": SAMPLES, "60x65": 10, "260x23": 20}


def main(arguments):
    print_fit_header()
    for shape in USUAL + MORE if arguments == ["more"] else arguments or USUAL:
        if shape in EXPERIMENTS:
            factors = EXPERIMENTS[shape]()
            columns, x, terms = as_columns(factors, response(factors)), quadratic(factors).T, "quadratic"
            columns = {name: np.array(values) for name, values in columns.items()}
        else:
            cells = problem(shape)
            columns, x, terms = named(cells), cells[:-1], "linear"
        members = PEER_MEMBERS.get(shape, 1)
        name = "svemnet" if members == SAMPLES else f"svemnet (scaled from {members} of {SAMPLES} members)"
        for learner in ("forward", "lasso"):
            peer = {name: ([rivals.PYTHON, rivals.SCRIPTS / "svem_peer.py"], [f"{learner},{members}"])}
            run = time_peers(peer, {"x": x, "y": columns["y"]})[name]
            peers = {name: {"seconds": run["seconds"] * SAMPLES / members}}
            request = {"model": {"kind": "svem", "learner": learner, "terms": terms, "samples": SAMPLES}}
            label = f"SVEM {learner}, {shape.replace('x', ' x ')}"
            print_fit(label, columns, request, peers, TARGETS.get(shape, (0, 0)))
