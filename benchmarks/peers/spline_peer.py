"""Time mgcv-rust. The setting is the method, or "discrete"; `x`, `z` and `g` are smoothed, linear and factors."""

import os

import numpy as np
from stopwatch import SETTING, numbers, report


def main():
    os.environ["RAYON_NUM_THREADS"] = "1"
    from mgcv_rust import Gam

    y, w = numbers("y"), numbers("w")
    x, z, factors = (numbers(name).reshape(-1, y.size) for name in "xzg")
    new = np.ascontiguousarray(numbers("new").reshape(len(x), -1).T)
    indicators = [factor == level for factor in factors for level in np.unique(factor)[1:]]
    terms = np.column_stack([*x, *z, *indicators])
    names = [f"x{j}" for j in range(terms.shape[1])]
    options = {
        "predictors": names,
        "term_k_mapping": dict(zip(names, map(int, numbers("k")), strict=False)),
        "predictor_basis_map": dict.fromkeys(names[len(x) :], "linear"),
    } | ({"discrete": True} if SETTING == "discrete" else {"method": SETTING})

    # Kept between runs: if all were freed, each run would pay to map its memory again.
    kept = {}

    def run():
        model = kept["model"] = Gam(**options).fit(terms, y, w if w.size else None)
        if new.size:
            rows = kept["rows"] = np.asarray(model.evaluate_lpmatrix(new))
            kept["predictions"] = rows @ model.coef_, np.sqrt(((rows @ model.vcov_) * rows).sum(axis=1))

    report(run)


if __name__ == "__main__":
    main()
