"""The lasso in scikit-learn and adelie."""

import warnings

import numpy as np
from stopwatch import PEER, SETTING, numbers, report


def scikit_learn(peer, setting, x, y, folds, lambdas):
    from sklearn.linear_model import LassoCV, LassoLarsCV
    from sklearn.model_selection import PredefinedSplit

    options = {"cv": PredefinedSplit(folds), "precompute": "gram" in setting}
    model = LassoCV(alphas=lambdas, **options) if peer == "LassoCV" else LassoLarsCV(**options)
    return lambda: model.fit(x, y).alpha_


def adelie(peer, setting, x, y, folds, lambdas):
    import adelie

    adelie.logger.logger.setLevel("ERROR")
    # It takes neither folds nor lambdas, but these options give the same grid and as many folds.
    options = {"min_ratio": lambdas[-1] / lambdas[0], "lmda_path_size": lambdas.size, "progress_bar": False}

    family = getattr(adelie.glm, setting.split(", ")[1])

    def fit():
        result = adelie.cv_grpnet(x, family(y), n_folds=int(folds.max()), seed=0, **options)
        return result.lmdas[result.best_idx]

    return fit


warnings.simplefilter("ignore")
y, folds, lambdas, x = map(numbers, ("y", "folds", "lambdas", "x"))
x = x.reshape(-1, y.size).T
# These peers do not standardise, so it is done for them, off the clock.
x = np.array((x - x.mean(axis=0)) / x.std(axis=0), order=SETTING[0])
report((adelie if PEER == "adelie" else scikit_learn)(PEER, SETTING, x, y, folds, lambdas))
