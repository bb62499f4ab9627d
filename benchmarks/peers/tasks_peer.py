"""One piece of a batch: a fit, and its predictions of `new`.

With the setting "bootstrap" the rows are drawn and a process's hyperparameters are given; with "tuned" they are chosen.
"""

import os
import warnings

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from sklearn.linear_model import LassoCV, LassoLarsCV
from stopwatch import PEER, SETTING, numbers, report

os.environ["RAYON_NUM_THREADS"] = "1"
warnings.simplefilter("ignore")
every_y, rng = numbers("y"), np.random.default_rng(0)
every_x = np.ascontiguousarray(numbers("x").reshape(-1, every_y.size).T)
new = np.ascontiguousarray(numbers("new").reshape(every_x.shape[1], -1).T)


def least_squares(x, y):
    fit = np.linalg.lstsq(np.c_[np.ones(y.size), x], y)[0]
    return fit[0] + new @ fit[1:]


def spline(x, y):
    from mgcv_rust import Gam

    return Gam(k_default=10).fit(x, y).predict(new)


def process(x, y):
    kernel = ConstantKernel() * Matern(np.ones(x.shape[1]), nu=2.5) + WhiteKernel(0.1)
    options = {"optimizer": None} if SETTING == "bootstrap" else {}
    return GaussianProcessRegressor(kernel, normalize_y=True, **options).fit(x, y).predict(new)


def ensemble(x, y):
    import svemnet

    return svemnet.fit_svem_forward(x, y, nBoot=200, seed=1)


WORK = {
    "numpy": least_squares,
    "LassoCV": lambda x, y: LassoCV(cv=10).fit(x, y).predict(new),
    "LassoLarsCV": lambda x, y: LassoLarsCV(cv=10).fit(x, y).predict(new),
    "mgcv-rust": spline,
    "scikit-learn": process,
    "svemnet": ensemble,
}


def piece():
    rows = rng.integers(every_y.size, size=every_y.size) if SETTING == "bootstrap" else slice(None)
    WORK[PEER](every_x[rows], every_y[rows])


piece()  # whatever it loads on first use is off the clock
report(piece)
