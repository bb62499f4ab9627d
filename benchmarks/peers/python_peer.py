"""The lasso and the elastic net in scikit-learn and adelie."""

import json
import warnings

import numpy as np
from scipy.sparse import csc_matrix
from stopwatch import PEER, SETTING, numbers, report


def scikit_learn(x):
    from sklearn import linear_model
    from sklearn.model_selection import PredefinedSplit

    options = {"cv": PredefinedSplit(folds), "precompute": "gram" in way}
    if PEER != "LassoLarsCV":
        # Its ridge part is not divided by the response's deviation.
        penalty = alpha + (1 - alpha) / y.std()
        options |= {"alphas": lambdas * penalty} | ({"l1_ratio": alpha / penalty} if alpha < 1 else {})
    estimator = getattr(linear_model, PEER)(**options, **({"positive": True} if "lower" in model else {}))
    weighting = {"sample_weight": weights} if np.ptp(weights) else {}
    return lambda: estimator.fit(x, y, **weighting).alpha_


def adelie(x):
    import adelie

    adelie.logger.logger.setLevel("ERROR")
    # It takes neither folds nor lambdas, but these options give the same grid and as many folds.
    options = {"min_ratio": lambdas[-1] / lambdas[0], "lmda_path_size": lambdas.size, "n_folds": int(folds.max())}
    options |= {"alpha": alpha, "penalty": numbers("factors"), "seed": 0, "progress_bar": False}
    matrix, family = adelie.matrix.sparse(x) if "sparse" in way else x, getattr(adelie.glm, model["family"])
    return lambda: adelie.cv_grpnet(matrix, family(y, weights=weights), **options).best_idx


warnings.simplefilter("ignore")
model = json.loads(SETTING)
way, alpha = model["way"], model["alpha"]
y, folds, lambdas, weights, terms = map(numbers, ("y", "folds", "lambdas", "weights", "x"))
terms = terms.reshape(-1, y.size).T
# These peers do not standardise, so it is done for them, off the clock.
terms = terms / terms.std(axis=0)
terms = csc_matrix(terms) if "sparse" in way else np.array(terms - terms.mean(axis=0), order="C" if "C" in way else "F")
report((adelie if PEER == "adelie" else scikit_learn)(terms))
