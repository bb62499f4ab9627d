"""The default search on heavily tied x."""

import numpy as np

from tests.fitting import fit_columns


def test_it_does_not_chase_single_rows_where_x_is_rare():
    rng = np.random.default_rng(0)
    x = np.round(rng.exponential(0.5, 20_000), 2)
    # Each value of x has an effect of its own, which rewards the narrowest windows.
    y = 10 * x + rng.normal(0, 1, 1000)[np.round(100 * x).astype(int)] + rng.normal(0, 0.3, x.size)
    new = np.linspace(3, x.max(), 200)
    result = fit_columns(
        {"x": x.tolist(), "y": y.tolist()}, {"kind": "local"}, predict={"data": {"columns": {"x": new.tolist()}}}
    )
    assert np.abs(result["predictions"]["mean"] - 10 * new).max() < 1
