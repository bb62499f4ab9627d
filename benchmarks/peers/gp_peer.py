"""scikit-learn's Gaussian process. The setting is fitq's model, as JSON.

It gets standardised data and a single start, which is its quickest way to the optimum.
"""

import json
import warnings

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from stopwatch import SETTING, numbers, report

SMOOTHNESS = {"matern12": 0.5, "matern32": 1.5, "matern52": 2.5}


def correlation(name, lengths, bounds):
    if name in SMOOTHNESS:
        return kernels.Matern(lengths, bounds, SMOOTHNESS[name])
    if name == "squared_exponential":
        return kernels.RBF(lengths, bounds)
    return kernels.ExpSineSquared() if name == "periodic" else kernels.RationalQuadratic()


warnings.simplefilter("ignore")
given, y, weights = json.loads(SETTING), numbers("y"), numbers("weights")
x = numbers("x").reshape(-1, y.size).T
new = numbers("new").reshape(x.shape[1], -1).T
sds = x.std(axis=0)
x, new = ((each - x.mean(axis=0)) / sds for each in (x, new))

lengths = (given["length_scale"] / sds, "fixed") if "length_scale" in given else (np.ones(sds.size), (1e-5, 1e5))
variance = (given["signal_sd"] ** 2 / y.var(), "fixed") if "signal_sd" in given else ()
kernel = kernels.ConstantKernel(*variance) * correlation(given.get("kernel", "matern52"), *lengths)
if "noise_sd" in given:
    noise = given["noise_sd"] ** 2 / y.var() * weights.mean() / weights
    model = GaussianProcessRegressor(kernel, alpha=noise, normalize_y=True)
else:
    model = GaussianProcessRegressor(kernel + kernels.WhiteKernel(0.1), normalize_y=True)
report(
    lambda: model.fit(x, y).predict(new, return_std=True),
    lambda: {"likelihood": model.log_marginal_likelihood_value_ - y.size * np.log(y.std())},
)
