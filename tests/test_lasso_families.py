"""Binomial and Poisson responses, bounds and the relaxed lasso."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, xlogy
from scipy.stats import mannwhitneyu

from fitq_core.admission import admit
from fitq_core.measures import error
from fitq_core.resampling import resampler
from fitq_core.set_up import set_up
from fitq_schemas.problems import Refusal
from fitq_schemas.requests import MonteCarloRequest
from fitq_schemas.settings import Settings
from fitq_service.reading.documents import read_columns
from tests.designs import FEATURES, SIZES, factorial, family_problem
from tests.fitting import estimates, fit_arrays, fit_columns, optimality_gap, warning_codes

RNG = np.random.default_rng(0)
X = RNG.standard_normal(80)
EVENTS = (RNG.random(80) < expit(2 * X - 1)).astype(int)
COUNTS = RNG.poisson(np.exp(1 + X / 2))
BINOMIAL, POISSON = {"family": "binomial"}, {"family": "poisson"}


def table(y, **others):
    return {name: np.asarray(values).tolist() for name, values in ({"x": X, "y": y} | others).items()}


@pytest.mark.parametrize("shape", SIZES)
@pytest.mark.parametrize(
    ("family", "bounded"),
    [("gaussian", True), ("binomial", False), ("binomial", True), ("poisson", False), ("poisson", True)],
)
def test_the_whole_path_is_optimal(family, bounded, shape):
    for seed, feature in enumerate(FEATURES):
        x, y, weights, model = family_problem(seed, shape, feature, family, bounded)
        result = fit_arrays(x, y, model | {"cv": {"folds": 2}, "lambdas": {"count": 12}}, weights)
        assert optimality_gap(x, y, weights, model, result["path"]) <= 1e-7, (seed, model)
        assert "not_converged" not in warning_codes(result), (seed, model)


@pytest.mark.parametrize("alpha", [1, 0.3])
@pytest.mark.parametrize("levels", [0, 98])
@pytest.mark.parametrize("model", [BINOMIAL, POISSON])
def test_a_long_path_on_many_terms_is_optimal(model, levels, alpha):
    rng, model = np.random.default_rng(levels), model | {"alpha": alpha, "cv": {"folds": 3}}
    x = np.c_[rng.standard_normal((400, 100 - levels)), rng.integers(98, size=(400, 1)) == np.arange(levels)]
    y = rng.poisson(np.exp(x[:, 0] / 2))
    y = y > 0 if model["family"] == "binomial" else y
    assert optimality_gap(x, y, None, model, fit_arrays(x, y, model)["path"]) <= 1e-8


def test_large_counts_whose_fitted_mean_is_nearly_zero_still_pull_terms_in():
    x, y, weights, model = family_problem(146, "wide", factorial, "poisson", False)
    result = fit_arrays(x, y, model | {"cv": {"folds": 3}, "lambdas": {"count": 12}}, weights)
    assert not model["intercept"]
    assert optimality_gap(x, y, weights, model, result["path"]) <= 1e-7


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_ridge_on_a_wide_design_is_optimal(family):
    for seed, feature in enumerate(FEATURES):
        x, y, weights, model = family_problem(seed, "wide", feature, family, False)
        model |= {"alpha": 0, "cv": {"folds": 2}, "lambdas": {"count": 30}}
        assert optimality_gap(x, y, weights, model, fit_arrays(x, y, model, weights)["path"]) <= 1e-7, (seed, model)


@pytest.mark.parametrize(("model", "y"), [(BINOMIAL, EVENTS), (POISSON, COUNTS), ({"upper": 1}, COUNTS)])
def test_the_judge_notices_a_slightly_wrong_answer(model, y):
    x = np.c_[X - X.mean(), np.cos(np.arange(80)) - np.cos(np.arange(80)).mean()]
    path = fit_arrays(x, y, model)["path"]
    path["lambda"][10] *= 1 + 1e-5
    path["coefficients"][10][1] -= 1e-12
    assert optimality_gap(x, y, None, model, path) > 1e-7


def test_a_saturated_model_has_each_levels_own_mean():
    for model, y in ((BINOMIAL, EVENTS), (POISSON, COUNTS)):
        levels = np.arange(80) % 3
        unpenalised = model | {"lambdas": [0], "cv": None}
        result = fit_columns(table(y, x=levels), unpenalised, categorical=["x"], predict={})
        assert_allclose(result["predictions"]["mean"], [y[levels == level].mean() for level in levels], rtol=1e-7)


@pytest.mark.parametrize(
    ("classes", "event", "sign"),
    [
        (["no", "yes"], None, 1),
        (["No", "Yes"], False, -1),
        ([False, True], None, 1),
        (["control", "case"], "case", 1),
        (["control", "case"], "control", -1),
        ([2, 1], 1, 1),
    ],
)
def test_classes_may_have_any_names(classes, event, sign):
    plain = fit_columns(table(EVENTS), BINOMIAL)
    named = fit_columns(table(np.array(classes)[EVENTS]), BINOMIAL | {"event": event})
    assert_allclose(list(estimates(named).values()), sign * np.array(list(estimates(plain).values())), rtol=1e-6)
    assert named["event"].lower() == str(classes[sign > 0]).lower()


@pytest.mark.parametrize(
    ("columns", "model", "fields", "code", "words"),
    [
        (table(np.where(EVENTS, "case", "control")), BINOMIAL, {}, "event_needed", '"event"'),
        (table(EVENTS), BINOMIAL | {"event": "yes"}, {}, "unknown_level", '"yes"'),
        (table(np.r_[EVENTS[1:], 2]), BINOMIAL, {}, "not_two_classes", '"2"'),
        (table(X), BINOMIAL, {}, "not_two_classes", "has 80"),
        (table(EVENTS, g=EVENTS), BINOMIAL, {"where": {"g": 1}}, "not_two_classes", "has 1"),
        (table(np.r_[COUNTS[1:], -1]), POISSON, {}, "negative_count", "-1"),
        (table(np.r_[COUNTS[1:], -1], w=np.ones(80)), POISSON, {"weights": "w"}, "negative_count", "row 80"),
        (table(0 * COUNTS), POISSON, {}, "no_counts", "every count"),
        (table(EVENTS), BINOMIAL | {"measure": "auc", "cv": {"folds": "loo"}}, {}, "no_auc", "fewer folds"),
        (table(EVENTS), BINOMIAL, {"predict": {"interval": "prediction"}}, "no_interval", "binomial"),
        (table(COUNTS), {"lower": {"z": 0}}, {}, "unknown_term", '"z"'),
    ],
)
def test_bad_input_is_refused_with_its_cause(columns, model, fields, code, words):
    with pytest.raises(Refusal) as caught:
        fit_columns(columns, model, **fields)
    assert (caught.value.code, words in caught.value.detail) == (code, True)


@pytest.mark.parametrize("model", [{"lower": 1}, {"measure": "auc"}, {"event": 1}, {"relax": True, "cv": None}])
def test_options_that_cannot_work_are_refused(model):
    with pytest.raises(ValueError, match=r"lower|binomial|gammas"):
        fit_columns(table(COUNTS), model | {"lambdas": [1]})


def test_constant_counts_have_no_deviance():
    summary = fit_columns(table(np.full(80, 3)), POISSON)["summary"]
    assert 0 <= summary["cv_error"] < 1e-14
    assert 0 <= summary["deviance"] < 1e-14


def test_a_prediction_beyond_the_range_is_scored_as_at_its_end():
    one = np.ones(1)
    assert error("deviance", "binomial", 0 * one, 3 * one, one) == pytest.approx(-2 * np.log(1e-5))
    assert error("deviance", "binomial", one, -3 * one, one) == pytest.approx(-2 * np.log(1e-5))
    assert error("deviance", "poisson", 0 * one, -3 * one, one) == pytest.approx(0)


def test_a_third_class_that_is_left_out_does_not_matter():
    result = fit_columns(table(np.r_[EVENTS[:-1], 2], w=np.arange(80) < 79), BINOMIAL, where={"w": True})
    assert result["rows"]["used"] == 79


@pytest.mark.parametrize("options", [{}, {"lambdas": [0], "cv": None}, {"relax": True}, {"penalty_factors": {"x": 0}}])
def test_separation_gives_a_finite_answer_and_a_warning(options):
    result = fit_columns(table(1 * (X > 0)), BINOMIAL | options, predict={})
    assert "separation" in warning_codes(result)
    assert ((np.array(result["predictions"]["mean"]) > 0.5) == (X > 0)).all()
    assert "separation" not in warning_codes(fit_columns(table(EVENTS), BINOMIAL | options))


@pytest.mark.parametrize("model", [BINOMIAL, POISSON])
def test_a_fold_that_takes_every_event_is_pointed_out(model):
    result = fit_columns(table(1 * (np.arange(80) == 5)), model, include=["residuals"])
    assert "outcome_missing_from_fold" in warning_codes(result)
    assert np.isfinite(result["path"]["cv_error"]).all()
    assert result["residuals"]["held_out"][5] < 1e-8


@pytest.mark.parametrize("fields", [{}, {"group": "g"}])
def test_random_folds_share_out_each_class(fields):
    y = 1 * (np.arange(80) < 20)
    columns = table(y, g=np.arange(80) // 2)
    folds = np.array(fit_columns(columns, BINOMIAL, include=["folds"], **fields)["cv"]["assignments"])
    assert (np.bincount(folds, y)[1:].tolist(), np.bincount(folds)[1:].tolist()) == ([2] * 10, [8] * 10)


def test_folds_with_one_class_are_left_out_of_the_auc():
    folds = np.where((EVENTS == 0) & (np.arange(80) < 20), 2, np.arange(80) % 2)
    model = BINOMIAL | {"measure": "auc", "cv": {"column": "f"}, "lambdas": [0.01]}
    result = fit_columns(table(EVENTS, f=folds), model)
    areas = [error("auc", "binomial", EVENTS[folds == k], X[folds == k], np.ones(80)[folds == k]) for k in (0, 1)]
    assert result["summary"]["cv_error"] == pytest.approx(np.average(areas, weights=np.bincount(folds)[:2]))
    assert "folds_without_auc" in warning_codes(result)


def test_the_auc_is_mann_and_whitneys_statistic():
    scores, pairs = X.round(), EVENTS.sum() * (1 - EVENTS).sum()
    expected = mannwhitneyu(scores[EVENTS == 1], scores[EVENTS == 0]).statistic / pairs
    assert error("auc", "binomial", EVENTS, scores, np.ones(80)) == pytest.approx(expected)


@pytest.mark.parametrize(("model", "y"), [(BINOMIAL, EVENTS), (POISSON, COUNTS)])
def test_holdout_and_summary_report_the_deviance(model, y):
    test = np.arange(80) >= 60
    columns = table(np.array(["no", "yes"])[y] if model is BINOMIAL else y, set=1 * test)
    result = fit_columns(columns, model, holdout={"column": "set", "training": 0})
    eta = np.c_[np.ones(80), X] @ list(estimates(result).values())
    mean = expit(eta) if model is BINOMIAL else np.exp(eta)
    rest = xlogy(1 - y, (1 - y) / (1 - mean)) if model is BINOMIAL else mean - y
    deviances = 2 * (xlogy(y, y / mean) + rest)
    for found, rows in ((result["holdout"][0], test), (result["summary"], ~test)):
        assert found["deviance"] == pytest.approx(deviances[rows].mean())
        assert found["mse"] == pytest.approx(((y - mean)[rows] ** 2).mean())


@pytest.mark.parametrize("cv", [{"folds": 4}, {"time": "t", "folds": 3}])
@pytest.mark.parametrize("model", [BINOMIAL, POISSON | {"relax": True}, {"relax": True, "lower": 0}])
def test_the_cv_error_is_that_of_separate_fits(model, cv):
    rng = np.random.default_rng(1)
    x, w = rng.standard_normal((2, 500)), rng.exponential(size=500)
    y = 1 * (rng.random(500) < expit(x[0]))
    columns = table(y, x=x[0], z=x[1], w=w, t=np.arange(500) % 50)
    result = fit_columns(columns, model | {"cv": cv, "measure": "mae"}, weights="w", include=["residuals"])
    misses = np.abs(y - np.array(result["residuals"]["held_out"], float))
    scored = ~np.isnan(misses)
    assert result["summary"]["cv_error"] == pytest.approx(np.average(misses[scored], weights=w[scored]), rel=1e-6)


def test_gamma_zero_is_least_squares_on_the_lassos_terms():
    x = np.random.default_rng(2).standard_normal((50, 6))
    y = x @ [3, -2, 0, 0, 0, 0] + X[:50]
    result = fit_arrays(x, y, {"relax": True, "gammas": [0], "lambdas": [1], "cv": None})
    expected = [*np.linalg.lstsq(np.c_[np.ones(50), x[:, :2]], y)[0], 0, 0, 0, 0]
    assert_allclose(list(estimates(result).values()), expected, atol=1e-4)


@pytest.mark.parametrize(("model", "y", "mean", "variance"), [(BINOMIAL, EVENTS, 0.2, 0.16), (POISSON, COUNTS, 3, 3)])
def test_simulated_noise_has_the_familys_spread(model, y, mean, variance):
    data, settings = read_columns(table(y), Settings()).table, Settings()
    fields = {"task": "monte_carlo", "repetitions": 1, "data": {"dataset": ""}, "response": "y"}
    request = MonteCarloRequest.model_validate(fields | {"model": {"kind": "lasso"} | model, "vary": {"by": "noise"}})
    draw = resampler(request.vary, set_up(request, lambda _: data, settings).design, np.full(80, mean), 1.0)
    draws = np.array([draw(np.random.default_rng(seed)).y for seed in range(100)])
    assert (draws == draws.round()).all()
    assert (draws.mean(), draws.var()) == pytest.approx((mean, variance), rel=0.06)
    with pytest.raises(Refusal, match="sets its spread"):
        admit(
            request.model_copy(update={"vary": request.vary.model_copy(update={"sd": 1})}), data.facts, None, settings
        )
