"""Time mgcv-rust, in the environment that has it: spline_peer.py mgcv-rust SETTING FOLDER SECONDS."""

import json
import os
import statistics
import sys
import time
from pathlib import Path

import numpy as np


def main(_peer, setting, folder, seconds):
    os.environ["RAYON_NUM_THREADS"] = "1"
    from mgcv_rust import Gam

    y, k, x, new = (np.fromfile(Path(folder, name)) for name in ("y", "k", "x", "new"))
    x = np.ascontiguousarray(x.reshape(-1, y.size).T)
    new = np.ascontiguousarray(new.reshape(x.shape[1], -1).T)
    times = []
    while sum(times) < float(seconds):
        start = time.perf_counter()
        model = Gam(k_default=int(k[0]), discrete=setting == "discrete").fit(x, y)
        if new.size:
            rows = np.asarray(model.evaluate_lpmatrix(new))
            _ = rows @ model.coef_, np.sqrt(((rows @ model.vcov_) * rows).sum(axis=1))
        times.append(time.perf_counter() - start)
    print(json.dumps({"seconds": statistics.median_low(times)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
