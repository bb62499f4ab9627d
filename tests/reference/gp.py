"""Freeze scikit-learn's Gaussian processes on simulated rows.

benchmarks/.peers/scikit-learn/bin/python tests/reference/gp.py > tests/reference/gp.json
"""

import json
import warnings

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, ExpSineSquared, Matern, RationalQuadratic, WhiteKernel

warnings.simplefilter("ignore")
rng = np.random.default_rng(5)
a, b = rng.uniform(0, 10, 36).round(2), rng.uniform(100, 400, 36).round()
a[-4:], b[-4:] = a[:4], b[:4]
y = (20 + 3 * np.sin(1.5 * a) + np.cos(b / 60) + rng.normal(0, 0.4, 36)).round(3)
DATA = {"a": a, "b": b, "y": y, "w": rng.uniform(0.5, 6, 36).round(1)}
NEW = {"a": np.array([-1, 2.5, a[0], 12]), "b": np.array([90, 250, b[0], 300])}
BOTH, LENGTHS = ["a", "b"], {"length_scale": {"a": 1.3, "b": 150}}
KERNELS = {
    "squared_exponential": (BOTH, LENGTHS, RBF([1.3, 150])),
    "matern12": (BOTH, LENGTHS, Matern([1.3, 150], nu=0.5)),
    "matern32": (BOTH, LENGTHS, Matern([1.3, 150], nu=1.5)),
    "matern52": (BOTH, LENGTHS, Matern([1.3, 150], nu=2.5)),
    "rational_quadratic": (
        ["a"],
        {"length_scale": 1.3, "shape": 0.8},
        RationalQuadratic(1.3, 0.8, (1e-3, 1e3), (1e-3, 1e4)),
    ),
    "periodic": (["a"], {"length_scale": 1.3, "period": 4.1}, ExpSineSquared(1.3, 4.1, (1e-3, 1e3), (0.5, 20))),
}


def case(name, given, weighted=False):
    """`given` names what is fixed; the rest is the best optimum from 40 starts."""
    predictors, options, correlation = KERNELS[name]
    weights = DATA["w"] / DATA["w"].mean() if weighted else np.ones(y.size)
    model = {"kernel": name} | (options if "correlation" in given else {})
    model |= {key: value for key, value in {"signal_sd": 2.5, "noise_sd": 0.5}.items() if key in given}
    kernel = ConstantKernel(2.5**2, "fixed" if "signal_sd" in given else (1e-5, 1e5)) * correlation
    if "noise_sd" not in given:
        kernel += WhiteKernel(0.2)
    peer = GaussianProcessRegressor(
        kernel, alpha=0.5**2 / weights if "noise_sd" in given else 0, n_restarts_optimizer=40, random_state=0,
        optimizer=None if "correlation" in given else "fmin_l_bfgs_b",
    )  # fmt: skip
    level = np.average(y, weights=weights)
    peer.fit(np.transpose([DATA[column] for column in predictors]), y - level)
    mean, sd = peer.predict(np.transpose([NEW[column] for column in predictors]), return_std=True)
    if "noise_sd" not in given:
        sd = np.sqrt(sd**2 - peer.kernel_.k2.noise_level)
    return {
        "model": model, "predictors": predictors, "weights": "w" if weighted else None,
        "is_fitted": "correlation" not in given, "likelihood": peer.log_marginal_likelihood_value_,
        "mean": (level + mean).tolist(), "std_error": sd.tolist(),
    }  # fmt: skip


FIXED = ["correlation", "signal_sd", "noise_sd"]
cases = [case(name, FIXED, weighted) for name in KERNELS for weighted in (False, True)]
cases += [case(name, []) for name in KERNELS]
cases += [case("matern52", ["signal_sd"]), case("matern52", ["noise_sd"], True), case("matern32", FIXED[1:], True)]
tables = {name: {key: each.tolist() for key, each in table.items()} for name, table in [("data", DATA), ("new", NEW)]}
print(json.dumps(tables)[:-1] + ', "cases": [\n' + ",\n".join(map(json.dumps, cases)) + "\n]}")
