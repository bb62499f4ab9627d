"""The Gaussian process against scikit-learn and against the dense formulas."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fitq_core.solvers import gp_blocks, gp_inducing
from fitq_core.solvers.gp_partition import Partition
from tests.fitting import fit_columns, warning_codes
from tests.gp_fits import KERNELS, Process, conditioned, covariance, dense

REFERENCE = json.loads((Path(__file__).parent / "reference" / "gp.json").read_text())
OWN = {"rational_quadratic": {"shape": 0.7}, "periodic": {"period": 0.6}}


def sample(kernel, layout, n=60, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random((1 if kernel == "periodic" else 2, n))
    if layout == "tied":
        x = x.round(1)
    elif layout == "clustered":
        x = x.round(1) + 1e-6 * rng.standard_normal(x.shape)
    weights = np.exp(rng.standard_normal(n)) if layout != "random" else None
    y = 5 + np.sin(2 * np.pi * x[0] / 0.6) + np.cos(3 * x[-1]) * (len(x) - 1) + 0.2 * rng.standard_normal(n)
    return x, y, weights, 1.4 * rng.random((len(x), 7)) - 0.2


def fixed(kernel):
    lengths = 0.9 if kernel == "periodic" else {"x0": 0.25, "x1": 0.7}
    return {"kernel": kernel, "length_scale": lengths, "signal_sd": 1.5, "noise_sd": 0.3} | OWN.get(kernel, {})


@pytest.mark.parametrize(
    "case", REFERENCE["cases"], ids=lambda case: "-".join([case["model"]["kernel"], *case["model"]])
)
def test_agrees_with_scikit_learn(case):
    columns = {name: [*values, *REFERENCE["new"].get(name, [1] * 4)] for name, values in REFERENCE["data"].items()}
    rows = len(REFERENCE["data"]["y"])
    x, y = np.array([columns[name] for name in case["predictors"]]), np.array(columns["y"])
    model = dict(case["model"])
    if isinstance(model.get("length_scale"), dict):
        model["length_scale"] = {f"x{j}": length for j, length in enumerate(model["length_scale"].values())}
    fit = Process(x[:, :rows], y[:rows], case["weights"] and columns["w"][:rows], **model)
    predicted, tolerance = fit.predict(x[:, rows:]), 5e-3 if case["is_fitted"] else 1e-10
    assert fit.likelihood == pytest.approx(case["likelihood"], abs=tolerance / 5)
    assert_allclose(predicted["mean"], case["mean"], atol=tolerance, rtol=0)
    assert_allclose(predicted["std_error"], case["std_error"], atol=tolerance, rtol=0)


@pytest.mark.parametrize("layout", ["random", "weighted", "tied", "clustered"])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("method", "tolerance"), [("exact", 1e-10), ("inducing_points", 3e-3)])
def test_agrees_with_the_dense_formulas(kernel, layout, method, tolerance):
    x, y, weights, new = sample(kernel, layout)
    likelihood, mean, posterior = dense(x, y, weights, fixed(kernel), np.hstack([new, x]))
    fit = Process(x, y, weights, **fixed(kernel), method=method)
    predicted = fit.predict(np.hstack([new, x]), interval="prediction", level=0.9)
    assert fit.likelihood == pytest.approx(likelihood, abs=10 * tolerance)
    assert fit.summary["mse"] == pytest.approx(np.average((y - mean[7:]) ** 2, weights=weights), abs=tolerance)
    assert_allclose(predicted["mean"], mean, atol=tolerance, rtol=0)
    assert_allclose(predicted["std_error"], np.sqrt(posterior.diagonal()), atol=tolerance, rtol=0)
    half = 1.6448536269514722 * np.sqrt(posterior.diagonal() + 0.3**2)
    assert_allclose(predicted["upper"] - predicted["mean"], half, atol=tolerance, rtol=0)


@pytest.mark.parametrize("given", [{}, {"noise_sd": 0.25}, {"signal_sd": 2.0}], ids=str)
@pytest.mark.parametrize("layout", ["weighted", "tied"])
@pytest.mark.parametrize("kernel", KERNELS)
def test_no_nearby_hyperparameters_have_a_higher_dense_likelihood(kernel, layout, given):
    x, y, weights, new = sample(kernel, layout)
    fit = Process(x, y, weights, kernel=kernel, **given)
    found = fit.hyperparameters | {"kernel": kernel}
    assert fit.likelihood == pytest.approx(dense(x, y, weights, found, new)[0], abs=1e-4)
    for factor in (0.97, 1.03):
        changes = [{name: found[name] * factor} for name in set(found) - {"kernel", "length_scale", *given}]
        lengths = found["length_scale"]
        changes += [{"length_scale": lengths | {name: length * factor}} for name, length in lengths.items()]
        assert max(dense(x, y, weights, found | change, new)[0] for change in changes) < fit.likelihood + 1e-3


@pytest.mark.parametrize(("kernel", "n"), [*((kernel, 60) for kernel in KERNELS), ("matern52", 600)])
def test_other_units_and_another_order_of_rows_rescale_the_answer(kernel, n):
    x, y, weights, new = sample(kernel, "weighted", n)
    scales, offsets = np.array([[3e6], [1e-9]])[: len(x)], np.array([[1.7e9], [0]])[: len(x)]
    plain = Process(x, y, weights, kernel=kernel)
    other = Process((x * scales + offsets)[:, ::-1], 1e-20 * y[::-1], 1e5 * weights[::-1], kernel=kernel)
    assert other.likelihood == pytest.approx(plain.likelihood - n * np.log(1e-20), abs=1e-6)
    for field in ("mean", "std_error"):
        assert_allclose(1e20 * other.predict(new * scales + offsets)[field], plain.predict(new)[field], rtol=1e-5)


@pytest.mark.parametrize("n", [300, 900])
def test_finds_a_short_scale_under_a_long_trend(n):
    x = np.arange(n) / 12
    y = 0.01 * x**2 + 3 * np.sin(2 * np.pi * x) + 0.3 * np.random.default_rng(0).standard_normal(n)
    assert Process(x, y, kernel="squared_exponential").summary["noise_sd"] == pytest.approx(0.3, rel=0.1)


@pytest.mark.parametrize(
    ("seed", "lengths", "noise_sd"), [(26, (0.023, 900, 0.6), 0.05), (74, (0.23, 900, 0.02), 0.16)]
)
def test_a_weak_signal_gets_a_peak_far_from_the_usual_starts(seed, lengths, noise_sd):
    rng = np.random.default_rng(seed)
    x = rng.random((3, 30))
    y = x[0] + 0.4 * rng.standard_normal(30)
    known = {"length_scale": dict(enumerate(lengths)), "signal_sd": 0.45, "noise_sd": noise_sd}
    assert Process(x, y).likelihood > dense(x, y, None, known, x)[0]


def test_finds_a_period_whose_harmonic_is_stronger():
    rng = np.random.default_rng(0)
    x = 100 * rng.random(200)
    y = np.sin(2 * x) + 2 * np.cos(4 * x) + 0.3 * rng.standard_normal(200)
    assert Process(x, y, kernel="periodic").summary["period"] == pytest.approx(np.pi, rel=1e-3)


def test_two_levels_lie_a_distance_of_one_apart():
    x, y, _, _ = sample("matern52", "random", 30)
    codes, model = np.arange(30) % 3, fixed("matern52") | {"length_scale": {"x0": 0.25, "g": 0.7}}
    columns = {"g": np.array(["u", "v", "w"])[codes].tolist(), "x0": x[0].tolist(), "y": y.tolist()}
    result = fit_columns(columns, {"kind": "gp"} | model, predict={})
    corners = np.vstack([x[0], np.array([[0, 1, 0.5], [0, 0, 0.75**0.5]])[:, codes]])
    likelihood, mean, _ = dense(corners, y, None, model | {"length_scale": {"x0": 0.25, "a": 0.7, "b": 0.7}}, corners)
    assert result["summary"]["log_marginal_likelihood"] == pytest.approx(likelihood)
    assert result["predictions"]["mean"] == pytest.approx(mean)


@pytest.mark.parametrize("method", ["exact", "inducing_points"])
@pytest.mark.parametrize("prior", [False, True])
def test_draws_have_the_mean_and_covariance_of_the_process(prior, method):
    x, y, _, new = sample("matern32", "random", 15)
    new, model, count = np.hstack([new, new[:, :1], new[:, :1] + 0.05]), fixed("matern32"), 40_000
    _, mean, expected = dense(x, y, None, model, new)
    if prior:
        mean, expected = np.full(mean.size, y.mean()), covariance(new, new, model)
    answer = Process(x, y, **model, method=method).predict(new, draws=count, seed=3, prior=prior)
    sd = np.sqrt(expected.diagonal())
    assert_allclose([answer["mean"], answer["std_error"]], [mean, sd], atol=1e-8)
    assert np.abs((answer["draws"].mean(axis=0) - mean) / sd).max() < 4 / count**0.5
    assert np.abs((np.cov(answer["draws"].T) - expected) / np.outer(sd, sd)).max() < 6 / count**0.5


def test_a_seed_repeats_its_draws_and_a_gap_stays_a_gap():
    fit = Process([-4, -1, 4], [1, -2, 0.5], kernel="squared_exponential", length_scale=1, signal_sd=1, noise_sd=0)
    grid = np.append(np.linspace(-5, 5, 101), np.nan)
    draws = fit.predict(grid, draws=5, seed=1)["draws"]
    assert_allclose(fit.predict(grid, draws=3, seed=1)["draws"], draws[:3], atol=1e-12)
    assert not np.allclose(fit.predict(grid, draws=5, seed=2)["draws"][:, :-1], draws[:, :-1])
    assert np.isnan(draws[:, -1]).all()
    assert_allclose(draws[:, [10, 40, 90]], [[1, -2, 0.5]] * 5, atol=1e-4)
    assert np.isnan(fit.predict([np.nan], draws=2, seed=1)["draws"]).all()


def test_many_rows_switch_to_inducing_points_and_find_the_truth():
    rng = np.random.default_rng(0)
    x = np.append(rng.random(20_000), [30, 60])
    y = np.sin(12 * x) + 0.1 * rng.standard_normal(x.size)
    fit = Process(x, y, kernel="squared_exponential", length_scale=0.15, signal_sd=1, noise_sd=0.1)
    assert warning_codes(fit.result) == {"approximate_fit"}
    assert fit.result["approximation"]["likelihood_gap"] < 0.01
    predicted = fit.predict(grid := np.linspace(0, 1, 50))
    assert (np.abs(predicted["mean"] - np.sin(12 * grid)) < 4 * predicted["std_error"]).all()
    assert predicted["std_error"].max() < 0.01
    # A row far from all others is shrunk towards the prior's mean by its own noise alone.
    assert_allclose(fit.predict(x[-2:])["mean"], y.mean() + (y[-2:] - y.mean()) / 1.01, atol=1e-6)


@pytest.mark.parametrize("kept_cells", [0, 10**6])
@pytest.mark.parametrize(("kernel", "layout"), [("matern12", "weighted"), ("matern52", "tied"), ("periodic", "random")])
def test_blocks_agree_with_the_dense_formulas_of_their_model(kernel, layout, kept_cells, monkeypatch):
    """Its covariance is the kernel's within a block, and what the inducing points explain between blocks."""
    monkeypatch.setattr(gp_inducing, "BLOCK_RANGE", (25, 25))
    monkeypatch.setattr(gp_blocks, "KEPT_CELLS", kept_cells)
    (x, y, weights, new), model = sample(kernel, layout, 130), fixed(kernel)
    fit = Process(x, y, weights, **model, method="inducing_points", inducing_points=5)
    predictor, report, every = fit.fitted.predictor, fit.result["approximation"], np.hstack([x, new])
    block, planes = np.empty(137), Partition(predictor.blocks["normals"], predictor.blocks["cuts"])
    for number, places in planes.groups(predictor._correlation.embed(every)):
        block[places] = number
    cross, own = covariance(predictor.points, every, model), covariance(predictor.points, predictor.points, model)
    explained = cross.T @ np.linalg.solve(own, cross)
    prior = np.where(block[:, None] == block, covariance(every, every, model), explained)
    likelihood, mean, posterior = conditioned(prior[:130, :130], prior[:130], prior, y, weights, 0.3)

    assert (report["inducing_points"], report["blocks"]) == (5, -(-np.unique(x, axis=1).shape[1] // 25))
    assert fit.likelihood == pytest.approx(likelihood)
    assert fit.summary["mse"] == pytest.approx(np.average((y - mean[:130]) ** 2, weights=weights))
    assert_allclose([predictor.mean(every), fit.predict(every)["mean"]], [mean, mean], atol=1e-8)
    assert_allclose(fit.predict(every)["std_error"] ** 2, posterior.diagonal(), atol=1e-8)
    root = predictor.covariance_root(every)
    assert_allclose(root @ root.T, posterior, atol=1e-7)
    missed = 1.5**2 - explained.diagonal()[:130]
    assert report["likelihood_gap"] == pytest.approx(np.average(missed, weights=weights) * 130 / (2 * 0.3**2))
    assert "coarse_approximation" in warning_codes(fit.result)


def test_many_noise_free_rows_on_a_grid_are_each_found_in_their_block():
    x = np.indices((2, 30, 21)).reshape(3, -1)
    y = np.random.default_rng(0).standard_normal(x.shape[1])
    model = {"length_scale": 0.7, "signal_sd": 1, "noise_sd": 0, "method": "inducing_points", "inducing_points": 20}
    assert_allclose(Process(x, y, **model).predict(x)["mean"], y, atol=1e-7)


def test_many_rows_keep_detail_that_neither_a_thinned_sample_nor_inducing_points_can_see():
    x = np.arange(6_000.0)
    truth = 3 * np.sin(x / 900) + np.sin(x / 2)
    y = truth + 0.1 * np.random.default_rng(0).standard_normal(x.size)
    fit = Process(x, y, kernel="squared_exponential", inducing_points=100)
    assert fit.summary["noise_sd"] == pytest.approx(0.1, rel=0.1)
    assert np.std(fit.predict(x[::7])["mean"] - truth[::7]) < 0.07


def test_finds_a_short_scale_in_one_column_of_several():
    rng = np.random.default_rng(0)
    x = rng.random((3, 120))
    y = np.sin(2 * x[0]) + 2 * x[2] ** 2 + 0.3 * np.sin(60 * x[2]) + 0.01 * rng.standard_normal(120)
    assert Process(x, y, kernel="squared_exponential").summary["noise_sd"] < 0.02


@pytest.mark.parametrize("kernel", ["squared_exponential", "periodic", "matern12"])
def test_the_search_on_many_rows_ends_at_the_peak_of_the_dense_likelihood(kernel):
    """The first two have a low rank, which the search exploits."""
    x, y, weights, new = sample(kernel, "weighted", 520)
    fit = Process(x, y, weights, kernel=kernel)
    found = fit.hyperparameters | {"kernel": kernel}
    assert fit.likelihood == pytest.approx(dense(x, y, weights, found, new)[0], abs=1e-6)
    for factor in (0.9, 1.1):
        lengths = found["length_scale"] | {"x0": found["length_scale"]["x0"] * factor}
        for change in ({"length_scale": lengths}, {"noise_sd": found["noise_sd"] * factor**0.2}):
            assert dense(x, y, weights, found | change, new)[0] < fit.likelihood + 0.01
