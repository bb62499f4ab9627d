"""Makes svem.json from svemnet 0.6.1: `benchmarks/.peers/scikit-learn/bin/python -m tests.reference.svem`.

Member s gets the first uniforms of seed s, as a fit with one sample does; an ensemble gets those of seed 0.
"""

import json
from pathlib import Path

import numpy as np
import svemnet

from tests.experiments import reference_problems

MEMBERS, SAMPLES = 8, 30
CASES = [
    ("screening", "forward", "wAIC"),
    ("screening", "lasso", "wAIC"),
    ("screening", "lasso", "wSSE"),
    ("composite", "forward", "wSSE"),
    ("hypercube", "forward", "wBIC"),
    ("hypercube", "lasso", "wBIC"),
    ("levels", "forward", "wAIC"),
]


def rounded(values):
    return [float(f"{value:.13g}") for value in values]


def reference(problem, learner, objective):
    columns, _, x = reference_problems()[problem]
    n, options = len(x), {"objective": objective}
    if learner == "lasso":
        options |= {"solver_tol": 1e-13, "max_iter": 10**7}
    if problem == "levels":
        options["groups"] = {"x1": [0], "x2": [1], "x3": [2], "g": [3, 4, 5], "h": [6, 7]}

    def fit(uniforms, **more):
        method = svemnet.fit_svem if learner == "lasso" else svemnet.fit_svem_forward
        return method(x, columns["y"], nBoot=len(uniforms), weight_uniforms=uniforms, **options, **more)

    members = fit(np.array([np.random.default_rng(seed).random(n) for seed in range(MEMBERS)]))
    ensemble = fit(np.random.default_rng(0).random((SAMPLES, n)), debias=learner == "lasso")
    predictions = svemnet.predict_svem(ensemble, x[:3], se_fit=True, interval="prediction")
    return {
        "problem": problem,
        "model": {"learner": learner, "objective": objective.lower(), "samples": SAMPLES},
        "members": [rounded(member) for member in members.coef_matrix],
        "estimates": rounded(ensemble.coefficients),
        "predictions": {name: rounded(values) for name, values in predictions.items()},
    }


if __name__ == "__main__":
    lines = ",\n".join(json.dumps(reference(*case), separators=(",", ":")) for case in CASES)
    Path(__file__).with_suffix(".json").write_text(f"[\n{lines}\n]\n")
