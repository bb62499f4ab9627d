"""A Gaussian process fitted, with 1,000 predictions and their standard errors.

`more` adds the other kernels and larger tables. `accuracy` compares inducing points with the exact fit.
"""

import numpy as np

from benchmarks import rivals
from benchmarks.fits import in_process, print_fit, print_fit_header, time_peers
from benchmarks.timing import duration, print_header, print_row, timed

SMOOTH = "squared_exponential"
# Rows, predictors and the kernel.
TARGETS = {(1_000, 1, "matern52"): (12, 12), (1_000, 5, "matern52"): (30, 30)}
TARGETS |= {(n, d, SMOOTH): targets for (n, d, _), targets in TARGETS.items()}
MORE = [(100, 2, "matern52"), (400, 2, "matern52"), (1_000, 2, "matern32"), (1_000, 2, "matern12")]
ALONE = [
    (1_000, 2, "rational_quadratic"), (1_000, 1, "periodic"), (5_000, 2, "matern52"),
    (200_000, 1, "matern52"), (200_000, 5, SMOOTH), (200_000, 2, "matern12"),
]  # fmt: skip


def problem(n, d):
    """Training and new columns. In five predictors it is the function of Friedman (1991)."""
    rng = np.random.default_rng([n, d])
    x = rng.random((d, n + 1_000))
    signal = 5 * np.sin(12 * x[0]) if d == 1 else 10 * np.sin(np.pi * x[0] * x[1])
    if d == 5:
        signal += 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]
    columns, new = ({f"x{j}": column for j, column in enumerate(part)} for part in (x[:, :n], x[:, n:]))
    return columns | {"y": signal[:n] + rng.standard_normal(n)}, new


def request(kernel, **options):
    return {"model": {"kind": "gp", "kernel": kernel} | options, "predict": {"interval": "prediction"}}


def label(n, d, kernel):
    return f"GP, {n:,} x {d}, {kernel}"


def beside_scikit_learn(shapes):
    print_fit_header()
    likelihoods = {}
    for n, d, kernel in shapes:
        columns, new = problem(n, d)
        arrays = {"x": [columns[name] for name in new], "y": columns["y"], "new": list(new.values())}
        peers = time_peers({"scikit-learn": ([rivals.PYTHON, rivals.SCRIPTS / "gp_peer.py"], [kernel])}, arrays)
        targets, limit = TARGETS.get((n, d, kernel), (0, 0)), 1.5 * 8 * n**2 + 300e6
        print_fit(label(n, d, kernel), columns, request(kernel), peers, targets, new, memory_limit=limit)
        ours = in_process(columns, request(kernel), new)()["summary"]["log_marginal_likelihood"]
        likelihoods[label(n, d, kernel)] = ours, peers["scikit-learn"]["likelihood"]
    print_header("Log marginal likelihood reached", "fitq", "scikit-learn")
    for name, values in likelihoods.items():
        print_row(name, *(f"{value:.3f}" for value in values))


def alone():
    print_header("Work", "fitq core")
    for n, d, kernel in ALONE:
        columns, new = problem(n, d)
        print_row(label(n, d, kernel), duration(timed(in_process(columns, request(kernel), new))))


def accuracy(kernels):
    """The exact fit takes the approximate one's hyperparameters, so that only the inducing points make them differ."""
    print_header(
        "Kernel", "Predictors", "Inducing points", "`share_of_variance`", "Mean: rms, worst",
        "`std_error`: median, range", "Prediction band: worst", "Log likelihood: error",
    )  # fmt: skip
    for kernel, d in ((kernel, d) for kernel in kernels or (SMOOTH, "matern52", "matern12") for d in (1, 2, 5)):
        columns, new = problem(8_000, d)
        near = in_process(columns, request(kernel), new)()
        found = {name: near["summary"][name] for name in ("signal_sd", "noise_sd")}
        exact = in_process(columns, request(kernel, method="exact", length_scale=near["length_scales"], **found), new)()
        ours, truth, report = near["predictions"], exact["predictions"], near["approximation"]
        errors, ratios = (ours["mean"] - truth["mean"]) / truth["std_error"], ours["std_error"] / truth["std_error"]
        widths = (ours["upper"] - ours["lower"]) / (truth["upper"] - truth["lower"])
        excess = near["summary"]["log_marginal_likelihood"] - exact["summary"]["log_marginal_likelihood"]
        print_row(
            f"`{kernel}`", str(d), f"{report['inducing_points']:,}", f"{report['share_of_variance']:.1g}",
            f"{np.mean(errors**2) ** 0.5:.1g}, {np.abs(errors).max():.2g}",
            f"{np.median(ratios):.3f}, {ratios.min():.3f} to {ratios.max():.3f}",
            f"{np.abs(widths - 1).max():.2%}", f"{excess:z.2f}",
        )  # fmt: skip


def main(arguments):
    if arguments[:1] == ["accuracy"]:
        accuracy(arguments[1:])
    elif arguments == ["more"]:
        beside_scikit_learn(MORE)
        alone()
    else:
        beside_scikit_learn(TARGETS)
