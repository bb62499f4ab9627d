"""Time scikit-learn's Gaussian process: gp_peer.py PEER KERNEL FOLDER SECONDS.

It gets standardised data and a single start, which is its quickest way to the optimum.
"""

import json
import statistics
import sys
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel

SMOOTHNESS = {"matern12": 0.5, "matern32": 1.5, "matern52": 2.5}


def main(_peer, kernel, folder, seconds):
    warnings.simplefilter("ignore")
    y, x, new = (np.fromfile(Path(folder, name)) for name in ("y", "x", "new"))
    x = x.reshape(-1, y.size).T
    new = new.reshape(x.shape[1], -1).T
    x, new = ((each - x.mean(axis=0)) / x.std(axis=0) for each in (x, new))
    lengths = np.ones(x.shape[1])
    signal = Matern(lengths, nu=SMOOTHNESS[kernel]) if kernel in SMOOTHNESS else RBF(lengths)
    model = GaussianProcessRegressor(ConstantKernel() * signal + WhiteKernel(0.1), normalize_y=True)
    times = []
    while sum(times) < float(seconds):
        start = time.perf_counter()
        model.fit(x, y).predict(new, return_std=True)
        times.append(time.perf_counter() - start)
    likelihood = model.log_marginal_likelihood_value_ - y.size * np.log(y.std())
    print(json.dumps({"seconds": statistics.median_low(times), "likelihood": likelihood}))


if __name__ == "__main__":
    main(*sys.argv[1:])
