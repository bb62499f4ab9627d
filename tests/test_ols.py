"""Least squares against the textbook formulas, on designs that take each of the solver's paths."""

from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from tests.fitting import estimates, fit_columns, warning_codes


def ols(x, y, model=None, extra=None, **fields):
    columns = {f"x{j}": column.tolist() for j, column in enumerate(x.T)} | {"y": y.tolist()}
    columns |= {name: values.tolist() for name, values in (extra or {}).items()}
    return fit_columns(columns, {"kind": "ols", **(model or {})}, **fields)


def listed(result, name):
    return np.array([row[name] for row in result["coefficients"]], float)


def weighted_fit(z, y, w):
    return np.linalg.lstsq(z * np.sqrt(w)[:, None], y * np.sqrt(w))[0]


CV = [{"folds": 5}, {"folds": "loo"}, {"folds": 60}, {"time": "t", "folds": 3}, {"column": "t"}]


@pytest.mark.parametrize("cv", CV)
@pytest.mark.parametrize("closeness", [1, 1e-5])
@pytest.mark.parametrize("intercept", [True, False])
def test_inference_and_held_out_errors_follow_the_formulas(cv, closeness, intercept):
    rng, n = np.random.default_rng(1), 130
    x, w, t = rng.standard_normal((n, 4)), rng.uniform(0.2, 3, n), rng.integers(12, size=n)
    x[:, 3] = x[:, 2] + closeness * x[:, 3]
    y = x @ [1, 0, 2, -1] + 3 + rng.standard_normal(n)
    options = {"weights": "w", "exclude": ["t"], "include": ["folds", "residuals"]}
    result = ols(x, y, {"cv": cv, "intercept": intercept}, {"w": w, "t": t}, **options)

    z = np.column_stack([np.ones(n), x])[:, int(not intercept) :]
    b, df = weighted_fit(z, y, w), n - z.shape[1]
    rss, tss = w @ (y - z @ b) ** 2, w @ (y - intercept * np.average(y, weights=w)) ** 2
    errors = np.linalg.norm(np.linalg.pinv(z * np.sqrt(w)[:, None]), axis=1) * np.sqrt(rss / df)
    assert_allclose(listed(result, "estimate"), b, rtol=1e-8)
    assert_allclose(listed(result, "std_error"), errors, rtol=1e-8)
    assert_allclose(listed(result, "p_value"), 2 * stats.t.sf(abs(b / errors), df), rtol=1e-6)

    folds, held_out = np.array(result["cv"]["assignments"]), np.full(n, np.nan)
    for fold in range(1, folds.max() + 1):
        training = folds < fold if "time" in cv else folds != fold
        held_out[folds == fold] = z[folds == fold] @ weighted_fit(z[training], y[training], w[training])
    assert_allclose(np.array(result["residuals"]["held_out"], float), held_out, atol=1e-8)
    expected = {
        "mse": rss / w.sum(),
        "r_squared": 1 - rss / tss,
        "adj_r_squared": 1 - rss / df / (tss / (n - intercept)),
        "sigma": np.sqrt(rss / df),
        "df_residual": df,
        "f_statistic": (tss - rss) / 4 / (rss / df),
        "cv_error": np.average((y - held_out)[folds > 0] ** 2, weights=w[folds > 0]),
    }
    assert result["summary"] == pytest.approx(expected, rel=1e-8)


def exact_fit(z, y):
    """The normal equations, solved in rational numbers."""
    both = np.array([[Fraction(value) for value in row] for row in np.column_stack([z, y])])
    system = both[:, :-1].T @ both
    for j in range(len(system)):
        system[j] /= system[j, j]
        for i in set(range(len(system))) - {j}:
            system[i] -= system[i, j] * system[j]
    return system[:, -1].astype(float)


def test_a_high_polynomial_keeps_every_term_and_its_digits():
    rng = np.random.default_rng(2)
    x = rng.integers(48, 144, 80) / 16
    y = np.sin(x) + rng.normal(0, 0.01, 80)
    result = ols(x[:, None], y, {"terms": [["x0"] * power for power in range(1, 8)]})
    assert_allclose(listed(result, "estimate"), exact_fit(np.vander(x, 8, increasing=True), y), rtol=1e-7)


def test_a_huge_offset_costs_no_digits():
    rng = np.random.default_rng(3)
    x, y = rng.standard_normal((40, 2)) + np.array([1.7e9, 0]), rng.standard_normal(40) + 1e6
    assert_allclose(listed(ols(x, y), "estimate"), exact_fit(np.column_stack([np.ones(40), x]), y), rtol=1e-10)


@pytest.mark.parametrize("offset", [0, 1e7])
def test_a_dependent_or_constant_column_is_null_and_changes_nothing(offset):
    rng = np.random.default_rng(4)
    (a, b, c), y = rng.standard_normal((3, 30)) + offset, rng.standard_normal(30)
    result, plain = ols(np.column_stack([a, b, a + b, np.full(30, 0.1), c]), y), ols(np.column_stack([a, b, c]), y)
    assert [estimates(result)[name] for name in ("x2", "x3")] == [None, None]
    assert warning_codes(result) == {"dependent_column"}
    assert result["summary"] == pytest.approx(plain["summary"], rel=1e-9)


@pytest.mark.parametrize("folds", [4, "loo"])
def test_a_level_that_a_training_set_lacks_counts_as_the_first(folds):
    columns = {"g": list("aaaaaaabbbbbbbbc"), "y": np.sin(np.arange(16)).tolist()}
    result = fit_columns(columns, {"kind": "ols", "cv": {"folds": folds}}, include=["folds", "residuals"])
    assigned = np.array(result["cv"]["assignments"])
    first = np.array(columns["y"][:7])[assigned[:7] != assigned[-1]].mean()
    assert result["residuals"]["held_out"][-1] == pytest.approx(first)
    assert warning_codes(result) == {"dependent_in_fold"}


@pytest.mark.parametrize("group", [None, "pair", "dozen"])
@pytest.mark.parametrize("intercept", [True, False])
def test_each_of_many_rare_levels_counts_as_0_without_its_rows(group, intercept):
    rng, n = np.random.default_rng(6), 720
    levels = np.where(np.arange(n) % 120 < 3, np.arange(n) // 2 + 5, rng.integers(2, size=n))
    x, y, w = rng.normal(9, 1, (n, 2)), rng.standard_normal(n), rng.uniform(0.3, 2, n)
    units = {None: np.arange(n), "pair": np.arange(n) // 2, "dozen": np.arange(n) // 12}[group]
    fields = {"categorical": ["g"], "weights": "w", "group": "unit", "include": ["residuals"]}
    result = ols(x, y, {"cv": {"folds": "loo"}, "intercept": intercept}, {"g": levels, "w": w, "unit": units}, **fields)

    z = np.column_stack([x, levels[:, None] == np.unique(levels)])
    z[:, 2] = np.maximum(z[:, 2], intercept)
    for unit in np.unique(units[:130]):
        out = units == unit
        expected = z[out] @ weighted_fit(z[~out], y[~out], w[~out])
        assert_allclose(np.array(result["residuals"]["held_out"])[out], expected, atol=1e-9)
    lost = np.unique([units[levels == level][0] for level in levels if np.ptp(units[levels == level]) == 0]).size
    assert result["warnings"][0]["detail"].startswith(f"in {lost} of")


def test_more_terms_than_rows_and_a_constant_response_have_nulls_with_their_warnings():
    x = np.random.default_rng(5).standard_normal((4, 9))
    wide = ols(x, x[:, 5], include=["residuals"])
    assert (wide["summary"]["sigma"], np.isnan(listed(wide, "estimate")).sum()) == (None, 6)
    assert_allclose(wide["residuals"]["residual"], 0, atol=1e-12)
    assert warning_codes(wide) >= {"dependent_column", "no_residual_df"}
    flat = ols(x[:, :1], np.full(4, 0.1))
    assert (estimates(flat), flat["summary"]["r_squared"]) == ({"(Intercept)": 0.1, "x0": 0}, None)
    assert warning_codes(flat) == {"constant_response"}


@pytest.mark.parametrize(
    ("model", "terms"),
    [
        ({"terms": "interactions"}, ["(Intercept)", "x", "g[b]", "x:g[b]"]),
        ({"intercept": False}, ["x", "g[a]", "g[b]"]),
        ({"terms": [["x", "g"]]}, ["(Intercept)", "x:g[a]", "x:g[b]"]),
    ],
)
def test_a_first_level_is_dropped_only_where_another_term_stands_for_it(model, terms):
    columns = {"x": list(range(8)), "g": list("abbaabab"), "y": np.cos(np.arange(8)).tolist()}
    assert list(estimates(fit_columns(columns, {"kind": "ols", **model}))) == terms


def test_leaving_each_of_many_rows_out_of_a_mean_scores_every_fold():
    n = 25_001
    y = np.random.default_rng(7).standard_normal(n)
    folds = ols(np.ones((n, 1)), y, {"cv": {"folds": "loo"}})["cv"]["folds"]
    assert [(fold["fold"], fold["rows"]) for fold in folds] == [(number, 1) for number in range(1, n + 1)]
    assert_allclose([fold["error"] for fold in folds], ((y - y.mean()) * n / (n - 1)) ** 2, atol=1e-12)
