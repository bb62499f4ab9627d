"""Time one Python peer, in the environment that has it: python_peer.py PEER SETTING FOLDER SECONDS."""

import json
import statistics
import sys
import time
import warnings
from pathlib import Path

import numpy as np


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

    def fit():
        result = adelie.cv_grpnet(x, adelie.glm.gaussian(y), n_folds=int(folds.max()), seed=0, **options)
        return result.lmdas[result.best_idx]

    return fit


def main(peer, setting, folder, seconds):
    warnings.simplefilter("ignore")
    y, folds, lambdas, x = (np.fromfile(Path(folder, name)) for name in ("y", "folds", "lambdas", "x"))
    x = x.reshape(-1, y.size).T
    # These peers do not standardise, so it is done for them, off the clock.
    x = np.array((x - x.mean(axis=0)) / x.std(axis=0), order=setting[0])
    fit = (adelie if peer == "adelie" else scikit_learn)(peer, setting, x, y, folds, lambdas)
    times = []
    while sum(times) < float(seconds):
        start = time.perf_counter()
        chosen = fit()
        times.append(time.perf_counter() - start)
    print(json.dumps({"seconds": statistics.median_low(times), "lambda": chosen}))


if __name__ == "__main__":
    main(*sys.argv[1:])
