"""Simulate SVEM's prediction error and coverage beside a cross-validated lasso, and its test's size and power.

Truths are quadratics in the factors, and the noise has sd 1. The arguments `errors` and `test` choose one part.
"""

import numpy as np
from scipy.special import ndtr

from benchmarks.fits import in_process
from benchmarks.timing import print_header, print_row
from tests.experiments import as_columns, central_composite, latin_hypercube, quadratic, screening

# Each design, with the number of data sets simulated on it.
DESIGNS = {
    "Screening, 17 runs, 27 terms": (screening(), 200),
    "Central composite, 29 runs, 20 terms": (central_composite(), 200),
    "Latin hypercube, 60 runs, 65 terms": (latin_hypercube(), 80),
}
SVEM = {"kind": "svem", "terms": "quadratic"}
MODELS = {
    "CV lasso": {"kind": "lasso", "terms": "quadratic", "cv": {"folds": 5}},
    "Forward, wAIC (default)": SVEM,
    "Lasso, wAIC, debiased": SVEM | {"learner": "lasso"},
    "Forward, wSSE, debiased": SVEM | {"objective": "wsse", "debias": True},
    "Lasso, wSSE, debiased": SVEM | {"objective": "wsse", "learner": "lasso"},
}
NEW_POINTS = 300
# The length of each truth's coefficients.
STRENGTHS = {"sparse": 5, "dense": 5, "dense, strong": 25}
NULL_SETS, SPARSE_SETS = 1000, 100


def truth(shape, factors, terms, rng):
    """Sparse: three main effects and two terms of second order. Dense: every term."""
    b = rng.standard_normal(terms)
    if shape == "sparse":
        used = [*rng.choice(factors, 3, replace=False), *rng.choice(range(factors, terms), 2, replace=False)]
        b *= np.isin(range(terms), used)
    return STRENGTHS[shape] * b / np.linalg.norm(b)


def outcomes(x, shape, seed):
    """For each model: the RMSE from the true mean at new points, and its 95% intervals' coverage and width."""
    rng, terms = np.random.default_rng([seed, len(x)]), quadratic(x)
    b, new = truth(shape, x.shape[1], terms.shape[1], rng), rng.uniform(-1, 1, (NEW_POINTS, x.shape[1]))
    columns, mean = as_columns(x, terms @ b + rng.standard_normal(len(x))), quadratic(new) @ b
    for model in MODELS.values():
        request = {"model": model, "seed": seed, "predict": {"interval": "prediction"}}
        found = in_process(columns, request, as_columns(new, mean))()["predictions"]
        covered = ndtr(found["upper"] - mean) - ndtr(found["lower"] - mean)
        yield np.mean((found["mean"] - mean) ** 2) ** 0.5, covered.mean(), np.mean(found["upper"] - found["lower"])


def print_errors():
    errors, intervals, worst = [], [], 0
    for design, (x, sets) in DESIGNS.items():
        for shape in STRENGTHS:
            rmse, coverage, width = np.array([[*outcomes(x, shape, seed)] for seed in range(sets)]).T
            logs = np.log(rmse[1:] / rmse[0])
            worst = max(worst, logs.std(axis=1, ddof=1).max() / sets**0.5)
            ratios = [f"{ratio:.2f}" for ratio in np.exp(logs.mean(axis=1))]
            errors.append([design, shape, f"RMSE {np.exp(np.log(rmse[0]).mean()):.2f}", *ratios])
            pairs = zip(coverage.mean(axis=1), np.median(width, axis=1), strict=True)
            intervals.append([design, shape, *(f"{share:.0%} ({wide:.1f})" for share, wide in pairs)])
    titles = f"RMSE over the CV lasso's: geometric means, with standard errors up to {worst:.0%}", "Coverage (width)"
    for title, rows in zip(titles, (errors, intervals), strict=True):
        print(f"\n{title}")
        print_header("Design", "Truth", *MODELS)
        for row in rows:
            print_row(*row)


def rejected(x, learner, strength, sets):
    model, terms, count = SVEM | {"learner": learner, "samples": 30, "test": {"permutations": 19}}, quadratic(x), 0
    for seed in range(sets):
        rng = np.random.default_rng([seed, len(x)])
        y = strength * terms @ truth("sparse", x.shape[1], terms.shape[1], rng) + rng.standard_normal(len(x))
        count += in_process(as_columns(x, y), {"model": model, "seed": seed})()["summary"]["p_value"] <= 0.05
    return f"{count / sets:.1%}"


def print_test():
    print_header("Design", "Learner", f"Rejected of {NULL_SETS:,} null sets", f"Of {SPARSE_SETS} sparse truths")
    for design, (x, _) in list(DESIGNS.items())[:2]:
        for learner in ("forward", "lasso"):
            print_row(design, learner, rejected(x, learner, 0, NULL_SETS), rejected(x, learner, 1, SPARSE_SETS))


def main(parts):
    for part in parts or ("errors", "test"):
        {"errors": print_errors, "test": print_test}[part]()
