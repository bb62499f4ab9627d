"""Holdout, groups and folds in time order keep what is scored apart from what is fitted."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fitq_schemas.problems import Refusal
from tests.fitting import estimates, fit_columns, warning_codes


def noise(rows, count, seed=0):
    cells = np.random.default_rng(seed).standard_normal((count + 1, rows))
    return dict(zip([*(f"x{j}" for j in range(count)), "y"], cells.tolist(), strict=True))


@pytest.mark.parametrize("kind", ["ols", "lasso"])
def test_holdout_fits_the_training_rows_alone_and_scores_each_other_set(kind):
    columns = noise(60, 2) | {"set": ["train", "valid", "train", "test"] * 15}
    model = {"kind": kind, "terms": "quadratic", "center": True, "cv": {"folds": "loo"}}
    result = fit_columns(columns, model, holdout={"column": "set", "training": "train"})
    alone = fit_columns(columns, model, where={"set": "train"})
    assert (estimates(result), result["centers"]) == (estimates(alone), alone["centers"])
    assert result["rows"] == {"used": 30, "dropped": 0, "held_out": 30}

    a, b, y = (np.array(columns[name]) for name in ("x0", "x1", "y"))
    u, v = a - result["centers"]["x0"], b - result["centers"]["x1"]
    errors = (y - np.array([a * 0 + 1, a, b, u * v, u * u, v * v]).T @ list(estimates(result).values())) ** 2
    for score, (value, first) in zip(result["holdout"], [("test", 3), ("valid", 1)], strict=True):
        mse = errors[first::4].mean()
        expected = {"value": value, "rows": 15, "mse": mse, "r_squared": 1 - mse / y[first::4].var()}
        assert score == pytest.approx(expected)


def test_a_held_out_row_with_an_unseen_level_is_counted():
    columns = noise(12, 1) | {"g": list("abababababac"), "set": [0] * 9 + [1] * 3}
    result = fit_columns(columns, {"kind": "ols", "cv": None}, holdout={"column": "set", "training": 0})
    assert (result["holdout"][0]["rows"], warning_codes(result)) == (2, {"holdout_rows_unscored"})


def test_repeated_customers_mislead_plain_folds_but_not_grouped_ones():
    rng, customers = np.random.default_rng(1), noise(40, 60)
    columns = {name: (np.repeat(values, 5) + rng.normal(0, 0.05, 200)).tolist() for name, values in customers.items()}
    columns["customer"] = [f"c{row // 5}" for row in range(200)]
    plain, grouped = fit_columns(columns, exclude=["customer"]), fit_columns(columns, group="customer")
    assert plain["summary"]["cv_error"] < 0.2 * np.var(columns["y"])
    assert grouped["summary"]["cv_error"] > 0.8 * np.var(columns["y"])


@pytest.mark.parametrize("seed", range(5))
def test_uneven_groups_stay_whole_in_even_folds(seed):
    sizes = np.random.default_rng(seed).integers(1, 9, 30)
    groups = np.repeat(np.arange(30), sizes)
    columns = noise(groups.size, 1) | {"g": groups.tolist()}
    folds = fit_columns(columns, {"cv": {"folds": 4}}, group="g", include=["folds"], seed=seed)["cv"]["assignments"]
    assert len(set(zip(groups, folds, strict=True))) == 30
    assert np.ptp(np.bincount(folds)[1:]) <= 2


@pytest.mark.parametrize(
    ("times", "blocks"), [([5, 1, 3, 3, 9, 2, 7, 8], [1, 0, 1, 1, 2, 0, 2, 2]), ([1] * 6 + [2, 3], [0] * 6 + [1, 2])]
)
def test_equal_times_share_a_block_and_no_block_is_empty(times, blocks):
    result = fit_columns(noise(8, 1) | {"t": times}, {"cv": {"time": "t", "folds": 2}}, include=["folds"])
    assert result["cv"]["assignments"] == blocks


@pytest.mark.parametrize(("count", "folds"), [(3, 4), (3, 39), (200, 4)])
def test_a_lasso_in_time_order_is_the_fit_to_the_past(count, folds):
    columns, model = noise(80, count) | {"t": list(range(80))}, {"lambdas": [0.1]}
    result = fit_columns(columns, model | {"cv": {"time": "t", "folds": folds}}, include=["residuals"])
    size, x = 80 // (folds + 1), np.array([[1] * 80, *(columns[f"x{j}"] for j in range(count))]).T
    expected = np.full(80, np.nan)
    for start in range(size, 80, size):
        past = fit_columns(
            {name: values[:start] for name, values in columns.items()}, model | {"cv": None}, exclude=["t"]
        )
        expected[start : start + size] = x[start : start + size] @ list(estimates(past).values())
    assert_allclose(np.array(result["residuals"]["held_out"], float), expected, atol=1e-9)
    assert result["summary"]["cv_error"] == pytest.approx(np.nanmean((columns["y"] - expected) ** 2))


@pytest.mark.parametrize(
    ("model", "fields", "code"),
    [
        ({"cv": {"folds": 5}}, {"group": "g"}, "too_many_folds"),
        ({"cv": {"time": "g", "folds": 3}}, {}, "too_many_folds"),
        ({"cv": {"column": "f"}}, {"group": "g"}, "conflicting_roles"),
        ({"cv": {"time": "x0"}}, {"group": "g"}, "conflicting_roles"),
        ({}, {"holdout": {"column": "g", "training": 9}}, "unknown_level"),
        ({"mixture": ["x0", "x1"]}, {}, "bad_mixture"),
    ],
)
def test_what_cannot_be_kept_apart_is_refused(model, fields, code):
    with pytest.raises(Refusal) as refusal:
        fit_columns(noise(12, 2) | {"g": [1, 2, 3] * 4, "f": [1, 2] * 6}, model, **fields)
    assert refusal.value.code == code
