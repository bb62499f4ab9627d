"""Batches: what they vary, what they report, and that no way of sharing the work changes a bit of it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fitq_core.kinds import lasso, ols
from fitq_core.spreads import spreads
from tests.fitting import batch_of, merged, warning_codes
from tests.samples import ARROW, COLUMNS, long_fit, noise_table, problem, small_fit
from tests.stack import wait_for

OLS = {"kind": "ols", "cv": None}


def repeated(model=None, repetitions=30, columns=COLUMNS, **fields):
    return batch_of(small_fit(model, task="monte_carlo", repetitions=repetitions, data={"columns": columns}, **fields))


@pytest.mark.parametrize("by", ["seed", "bootstrap", "subsample", "noise"])
def test_a_repetition_depends_only_on_the_seed_and_its_number(by):
    batch = repeated(vary={"by": by}, predict={})
    whole = batch.run(0, 30).values
    assert_array_equal(np.vstack([batch.run(*ends).values for ends in ((7, 30), (6, 7))]), whole[[*range(7, 30), 6]])
    assert not np.array_equal(repeated(vary={"by": by}, predict={}, seed=2).run(0, 30).values, whole)


@pytest.mark.parametrize("model", [{}, {"alpha": 0.3, "measure": "mae", "select": "1se"}])
def test_the_lasso_s_batch_form_equals_its_plain_form(monkeypatch, model):
    batch = repeated(model | {"cv": {"folds": 4}}, predict={})
    quick = batch.run(0, 30)
    monkeypatch.delattr(lasso, "repeat")
    plain = batch.run(0, 30)
    assert_allclose(quick.values, plain.values, atol=1e-11)
    assert quick.notes == plain.notes


@pytest.mark.parametrize("cv", [None, {"folds": 4}, {"folds": 14}])
@pytest.mark.parametrize("by", ["bootstrap", "subsample", "noise"])
@pytest.mark.parametrize("fields", [{}, {"weights": "w", "group": "id"}, {"holdout": {"column": "set", "training": 1}}])
def test_the_batch_form_of_least_squares_equals_its_plain_form_and_ignores_chunks(monkeypatch, cv, by, fields):
    """Some resamples lack the rare level, have too few units for their folds, or have a constant response."""
    rng = np.random.default_rng(0)
    columns = {"x": rng.normal(50, 1, 30).tolist(), "g": list("ab" * 13 + "cacc"), "w": rng.uniform(1, 3, 30).tolist()}
    columns |= {"id": [*range(15)] * 2, "set": [0] * 4 + [1] * 26, "y": [0.1] * 14 + [2, 7, 3] + [0.1] * 13}
    model = {"kind": "ols", "cv": cv, "intercept": "weights" not in fields}
    batch = repeated(model, 60, columns, vary={"by": by}, predictors=["x", "g"], predict={}, **fields)
    quick = batch.run(0, 60)
    assert_array_equal(np.vstack([batch.run(k, k + 1).values for k in range(60)]), quick.values)
    monkeypatch.delattr(ols, "repeat")
    plain = batch.run(0, 60)
    assert_allclose(quick.values, plain.values, rtol=1e-8, atol=1e-9)
    assert quick.notes == plain.notes


def test_noise_gives_the_standard_errors_of_weighted_least_squares():
    x, w = np.array(COLUMNS["x"]), np.linspace(0.2, 5, 20)
    columns, vary = {"x": COLUMNS["x"], "y": COLUMNS["y"], "w": w.tolist(), "truth": (3 * x).tolist()}, {"by": "noise"}
    result = merged(repeated(OLS, 2000, columns, weights="w", vary=vary | {"mean": "truth", "sd": 2}))
    sd = 2 * np.sqrt(w.mean() / (w @ (x - np.average(x, weights=w)) ** 2))
    slope = result["coefficients"][1]
    assert (slope["term"], slope["sd"], slope["selected"]) == ("x", pytest.approx(sd, rel=0.05), 1)
    assert [slope["lower"], slope["mean"], slope["upper"]] == pytest.approx(
        3 + sd * np.array([-1.96, 0, 1.96]), abs=sd / 5
    )


def test_a_bootstrap_draws_whole_groups():
    copies = {name: values * 5 for name, values in COLUMNS.items()} | {"id": list(range(20)) * 5}
    options = {"vary": {"by": "bootstrap"}}
    grouped, alone = repeated(OLS, columns=copies, group="id", **options), repeated(OLS, **options)
    assert_allclose(grouped.run(0, 30).values[:, -3:], alone.run(0, 30).values[:, -3:])


def test_failed_repetitions_and_undefined_statistics_are_explained():
    columns = COLUMNS | {"fold": [1] * 18 + [2] * 2}
    result = merged(repeated({"cv": {"column": "fold"}}, 200, columns, vary={"by": "subsample"}, include=["values"]))
    # Half the rows miss both rows of the second fold with probability 10/20 * 9/19.
    assert result["failed"] == result["statistics"]["mse"]["values"].count(None) == pytest.approx(47, abs=18)
    assert warning_codes(result) >= {"failed_repetitions", "not_confidence_limits"}
    result = merged(repeated(OLS, vary={"by": "bootstrap"}))
    assert (result["statistics"]["cv_error"]["mean"], warning_codes(result)) == (None, {"undefined_statistic"})


def test_a_resample_without_the_first_level_fails_rather_than_changing_what_the_terms_mean():
    levels = ["a"] * 2 + ["b", "c"] * 10
    columns = {"g": levels, "y": [10 * "abc".index(level) + 0.002 * (row % 5) for row, level in enumerate(levels)]}
    result = merged(repeated(OLS, 200, columns, vary={"by": "bootstrap"}))
    assert result["failed"] == pytest.approx(200 * (20 / 22) ** 22, abs=14)
    for row, truth in zip(result["coefficients"], (0, 10, 20), strict=True):
        assert [row["lower"], row["upper"]] == pytest.approx([truth, truth], abs=0.03)


def test_spreads_agree_with_numpy():
    values = np.random.default_rng(0).standard_normal((5, 41))
    values[values > 1] = np.nan
    found = spreads(values)
    assert_allclose(
        [found[name] for name in ("lower", "median", "upper")], np.nanquantile(values, [0.025, 0.5, 0.975], axis=1)
    )
    assert_allclose([found["mean"], found["sd"]], [np.nanmean(values, axis=1), np.nanstd(values, axis=1, ddof=1)])


def test_a_merge_in_several_passes_equals_one_pass(monkeypatch):
    batch = repeated(vary={"by": "bootstrap"}, predict={})
    whole = merged(batch)
    monkeypatch.setattr("fitq_core.monte_carlo.MERGE_BYTES", 1)
    assert merged(batch) == whole


@pytest.mark.parametrize(
    ("fields", "status", "code"),
    [
        ({"model": {"cv": {"folds": "loo"}}}, 422, "nothing_to_vary"),
        ({"model": {"cv": {"folds": 20}}}, 422, "nothing_to_vary"),
        ({"vary": {"by": "subsample", "fraction": 0.01}}, 422, "nothing_to_vary"),
        ({"repetitions": 10**6 + 1}, 413, "too_large"),
        ({"repetitions": 10**6, "predict": {"data": {"columns": {"x": [1] * 50, "z": [1] * 50}}}}, 413, "too_large"),
    ],
)
def test_refused_at_submit(api, fields, status, code):
    problem(api.post("/v1/jobs", json=small_fit(**{"task": "monte_carlo", "repetitions": 5} | fields)), status, code)


def test_a_killed_chunk_and_more_workers_change_nothing_and_small_jobs_get_by(cluster):
    api, worker = cluster.api(), cluster.worker()
    data = {"dataset": api.upload(noise_table(300, 40), ARROW)["id"]}
    request = small_fit(data=data, task="monte_carlo", repetitions=1500, seed=1, include=["values"])
    alone = api.run(request)
    assert alone["progress"] == {"done": 1500, "total": 1500}

    cluster.worker(2)
    api.until_ready(3)
    endless = api.submit(request | {"repetitions": 10**6})
    job = api.submit(request)
    wait_for(lambda: api.job(job)["progress"]["done"])
    worker.fitting_processes()[0].kill()
    api.run(small_fit())
    assert api.job(job, 60)["result"] == alone["result"]
    assert 0 < api.job(endless)["progress"]["done"] < 10**6
    assert api.post(f"/v1/jobs/{endless['id']}/cancel").json()["status"] == "cancelled"
    timed = api.submit(request | {"repetitions": 10**6, "time_limit": 0.3}, 60)
    assert timed["error"]["code"] == "time_limit"
    assert not [name for name in cluster.redis.names() if "parts" in name or "step" in name]


def test_a_time_limit_ends_a_batch_that_waits_for_a_worker(cluster):
    api, _ = cluster.api(), cluster.worker()
    blocking = long_fit(api)
    batch = api.until(api.submit(small_fit(task="monte_carlo", repetitions=10**6, time_limit=1.5)), status="running")
    blocker = api.submit(blocking)
    assert api.job(batch, 10)["error"]["code"] == "time_limit"
    assert api.job(blocker)["status"] == "running"
