"""An approximate Gaussian process on 8,000 rows, beside the exact one. Arguments choose kernels."""

import numpy as np

from benchmarks.fits import in_process
from benchmarks.gp import SMOOTH, problem, request
from benchmarks.timing import print_header, print_row


def main(kernels):
    """The exact fit takes the approximate one's hyperparameters, so that only the approximation makes them differ."""
    print_header(
        "Kernel", "Predictors", "Inducing points", "Blocks", "`share_of_variance`", "Mean: rms, worst",
        "`std_error`: median, range", "Prediction band: worst", "Log likelihood: error",
    )  # fmt: skip
    for kernel, d in ((kernel, d) for kernel in kernels or (SMOOTH, "matern52", "matern12") for d in (1, 2, 5)):
        columns, new = problem(8_000, d)
        near = in_process(columns, request(kernel=kernel), new)()
        found = {name: near["summary"][name] for name in ("signal_sd", "noise_sd")}
        exact = in_process(
            columns, request(kernel=kernel, method="exact", length_scale=near["length_scales"], **found), new
        )()
        ours, truth, report = near["predictions"], exact["predictions"], near["approximation"]
        errors, ratios = (ours["mean"] - truth["mean"]) / truth["std_error"], ours["std_error"] / truth["std_error"]
        widths = (ours["upper"] - ours["lower"]) / (truth["upper"] - truth["lower"])
        excess = near["summary"]["log_marginal_likelihood"] - exact["summary"]["log_marginal_likelihood"]
        print_row(
            f"`{kernel}`", str(d), f"{report['inducing_points']:,}", str(report["blocks"]),
            f"{report['share_of_variance']:.1g}",
            f"{np.mean(errors**2) ** 0.5:.1g}, {np.abs(errors).max():.2g}",
            f"{np.median(ratios):.3f}, {ratios.min():.3f} to {ratios.max():.3f}",
            f"{np.abs(widths - 1).max():.2%}", f"{excess:z.2f}",
        )  # fmt: skip
