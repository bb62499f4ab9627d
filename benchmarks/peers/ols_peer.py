"""Least squares in scikit-learn: the fit to all rows, and each fold's error."""

import numpy as np
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import PredefinedSplit, cross_val_score
from stopwatch import SETTING, numbers, report

y, folds = numbers("y"), PredefinedSplit(numbers("folds"))
x = np.array(numbers("x").reshape(-1, y.size).T, order=SETTING)
report(lambda: (LinearRegression().fit(x, y), cross_val_score(LinearRegression(), x, y, cv=folds)))
