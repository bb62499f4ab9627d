"""Least squares in scikit-learn: the fit to all rows and each fold's error, but no standard errors.

The setting is the layout of the design: C, F or sparse. The design is built off the clock.
"""

import numpy as np
from scipy import sparse
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import PredefinedSplit, cross_val_score
from stopwatch import SETTING, numbers, report

y, folds, weights = numbers("y"), PredefinedSplit(numbers("folds")), numbers("weights")
x = numbers("x").reshape(-1, y.size).T
x = sparse.csr_array(x) if SETTING == "sparse" else np.array(x, order=SETTING)
given = {"sample_weight": weights} if weights.size else {}


def fit():
    LinearRegression().fit(x, y, **given)
    cross_val_score(LinearRegression(), x, y, cv=folds, params=given)


report(fit)
