"""What a Gaussian process refuses, warns of and stores."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import lapack

from fitq_schemas.predictions import PredictionOptions
from fitq_schemas.problems import Refusal
from tests.fitting import batch_of, fit_columns, merged, warning_codes
from tests.gp_fits import KERNELS, Process

FIXED = {"length_scale": 0.3, "signal_sd": 1, "noise_sd": 0.2}
X = np.linspace(0, 1, 40)
Y = np.sin(6 * X) + 0.2 * np.random.default_rng(0).standard_normal(40)


@pytest.mark.parametrize(
    ("x", "model", "code", "place"),
    [
        ([1, 1, 2], {"noise_sd": 0}, "contradictory_rows", "/model/noise_sd"),
        ([1, 13, 2], {"noise_sd": 0, "kernel": "periodic", "period": 12}, "contradictory_rows", "/model/noise_sd"),
        ([1, 2, 3], {"period": 2}, "unused_option", "/model/period"),
        ([1, 2, 3], {"shape": 2}, "unused_option", "/model/shape"),
        ([1, 2, 3], {"method": "exact", "inducing_points": 2}, "unused_option", "/model/inducing_points"),
        ([1, 2, 3], {"length_scale": {"y": 1}}, "unknown_column", "/model/length_scale/y"),
        ([[1, 2, 3], [3, 1, 2]], {"kernel": "periodic"}, "bad_predictors", "/predictors"),
        (np.ones((501, 3)), {}, "too_large", "/predictors"),
        (np.arange(15_001), {"method": "exact"}, "too_large", "/model/method"),
    ],
)
def test_refusals_point_to_the_cause(x, model, code, place):
    with pytest.raises(Refusal) as refusal:
        Process(x, np.arange(np.shape(x)[-1]), **model)
    assert (refusal.value.code, refusal.value.errors[0]["pointer"]) == (code, place)


@pytest.mark.parametrize(("rows", "draws"), [(3_001, 1), (100, 50_001), (1, 10**30)])
def test_draws_that_are_too_large_are_refused(rows, draws):
    with pytest.raises(Refusal, match=r"^/draws") as refusal:
        Process(X, Y, **FIXED).predict(np.zeros(rows), draws=draws)
    assert refusal.value.code == "too_large"


@pytest.mark.parametrize(
    ("x", "y", "model", "codes"),
    [
        (X, Y, {}, set()),
        (X, np.sin(6 * X), {"kernel": "squared_exponential"}, {"hyperparameter_at_bound"}),
        (X, np.sin(6 * X), {"kernel": "squared_exponential", "noise_sd": 0}, {"jitter_added"}),
        (X, Y, {"kernel": "matern12", "noise_sd": 0}, set()),
        ([1, 2, 3], [1, 3, 4], {}, {"too_few_rows", "hyperparameter_at_bound"}),
    ],
)
def test_warnings(x, y, model, codes):
    assert warning_codes(Process(x, y, **model).result) == codes


@pytest.mark.parametrize("model", [{}, {"noise_sd": 0}, {"noise_sd": 1}, {"signal_sd": 1}, {"kernel": "periodic"}])
def test_a_constant_response_is_predicted(model):
    fit = Process(X, np.full(40, 0.1), 1 + X, **model)
    assert (fit.predict([-3, 0.5])["mean"] == 0.1).all()
    assert warning_codes(fit.result) == {"constant_response"}
    assert np.isnan(fit.result["length_scales"]["x0"])


def test_a_constant_column_changes_nothing():
    fit = Process([X, np.full(40, 7)], Y)
    assert fit.likelihood == pytest.approx(Process(X, Y).likelihood, abs=1e-3)
    assert np.isnan(fit.result["length_scales"]["x1"])


def test_repeated_rows_without_noise_count_once():
    model = {"noise_sd": 0, "mean": 0}
    once, twice = Process(X[::5], Y[::5], **model), Process(np.tile(X[::5], 2), np.tile(Y[::5], 2), **model)
    assert twice.likelihood == pytest.approx(once.likelihood)
    assert_allclose(twice.predict(X[::5])["mean"], Y[::5], atol=1e-9)


def test_any_scales_give_a_fit_or_a_refusal():
    rng, fits = np.random.default_rng(0), 0
    for _ in range(60):
        n, kernel = int(rng.choice([2, 3, 8, 25])), str(rng.choice(KERNELS))
        x = rng.random((1 if kernel == "periodic" else 2, n)).round(rng.choice([0, 1, 9])) * 10.0 ** rng.integers(
            -50, 50
        )
        y = rng.standard_normal(n).round(rng.choice([0, 9])) * 10.0 ** rng.integers(-50, 50)
        options = ["length_scale", "signal_sd", "noise_sd", *["period"] * (kernel == "periodic")]
        model = {name: 10.0 ** int(rng.integers(-69, 69)) for name in options if rng.random() < 0.3}
        model |= {"kernel": kernel, "method": str(rng.choice(["exact", "inducing_points"]))}
        try:
            fit = Process(x, y, 10.0 ** rng.integers(-9, 9, n) if rng.random() < 0.3 else None, **model)
        except Refusal:
            continue
        fits += 1
        assert all(np.isfinite(each).all() for each in fit.predict(x, interval="prediction", draws=1).values()), model
    assert fits > 50


def test_the_factor_is_neither_stored_nor_computed_twice(monkeypatch):
    x = np.linspace(0, 1, 600)
    assert len(Process(x, np.sin(x), **FIXED).stored) < 600 * 8 * 10
    sizes, factorise = [], lapack.dpotrf
    monkeypatch.setattr(lapack, "dpotrf", lambda matrix, **how: sizes.append(len(matrix)) or factorise(matrix, **how))
    fit_columns({"x": X.tolist(), "y": Y.tolist()}, {"kind": "gp"} | FIXED, predict={"interval": "confidence"})
    assert sizes == [40]


def test_the_cost_counts_the_factorisations_that_are_needed():
    x = np.linspace(0, 1, 600)
    work = Process(x, np.sin(x), **FIXED).fitted.work
    assert work(PredictionOptions(), 1) > 600**3 / 3
    assert work(PredictionOptions(), 10_000) > 10_000 * 600**2
    assert work(PredictionOptions(prior=True), 100) < 600**2
    assert work(PredictionOptions(prior=True, draws=1), 3_000) > 3_000**3 / 3


def test_the_cost_counts_the_blocks_that_rows_may_meet():
    x = np.arange(2_000)
    work = Process(x, np.sin(x), **FIXED, method="inducing_points", inducing_points=1).fitted.work
    one, every, more = (work(PredictionOptions(), rows) for rows in (1, 4, 8))
    assert 3 * one < every < more < 1.1 * every


@pytest.mark.parametrize("by", ["bootstrap", "subsample"])
def test_only_the_bootstrap_keeps_the_hyperparameters(by):
    request = {"data": {"columns": {"x": X.tolist(), "y": Y.tolist()}}, "response": "y", "model": {"kind": "gp"}}
    batch = request | {"task": "monte_carlo", "repetitions": 8, "vary": {"by": by}, "seed": 1}
    noise = merged(batch_of(batch))["statistics"]["noise_sd"]
    kept = pytest.approx([Process(X, Y).summary["noise_sd"]] * 2)
    assert ([noise["lower"], noise["upper"]] == kept) == (by == "bootstrap")
