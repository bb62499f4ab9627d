"""Predictions: their intervals, their gaps and refusals, and how long the fit behind them lives."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from tests.fitting import fit_columns
from tests.samples import ARROW, COLUMNS, long_fit, noise_table, problem, small_fit

OLS = {"kind": "ols"}
LEVELS = {"x": [1, 2, 3, 4, 5, 6], "g": list("aabbcc"), "y": [3, 5, 17, 19, 31, 33]}


def predict(api, job, columns, **options):
    return api.post(f"/v1/jobs/{job['id']}/predict", json={"data": {"columns": columns}} | options)


@pytest.mark.parametrize("kind", ["ols", "lasso"])
def test_prediction_intervals_cover_new_observations(kind):
    rng, covered = np.random.default_rng(0), []
    for _ in range(120):
        x, w = rng.standard_normal((8, 100)), rng.uniform(0.3, 3, 100)
        y = 2 * x[0] - x[1] + 0.5 * x[2] + rng.standard_normal(100) / np.sqrt(w)
        columns = {f"x{j}": values.tolist() for j, values in enumerate(x)} | {"w": w.tolist(), "y": y.tolist()}
        old, new = ({name: values[half] for name, values in columns.items()} for half in (np.s_[:50], np.s_[50:]))
        asked = {"data": {"columns": new}, "interval": "prediction"}
        bands = fit_columns(old, {"kind": kind}, weights="w", predict=asked)["predictions"]
        covered += list((bands["lower"] <= y[50:]) & (y[50:] <= bands["upper"]))
    assert 0.93 <= np.mean(covered) <= 0.98


def test_a_confidence_interval_is_the_textbook_one():
    x, y = np.array(COLUMNS["x"]), np.array(COLUMNS["y"])
    result = fit_columns(COLUMNS, OLS, predictors=["x"], predict={"interval": "confidence", "level": 0.8})
    fitted = np.polyval(np.polyfit(x, y, 1), x)
    error = np.sqrt(((y - fitted) ** 2).sum() / 18 * (1 / 20 + (x - x.mean()) ** 2 / (20 * x.var())))
    assert_allclose(result["predictions"]["upper"], fitted + stats.t.ppf(0.9, 18) * error)


def test_another_mixture_sum_is_extrapolated():
    a = np.linspace(0.1, 0.8, 12)
    columns = {"a": a.tolist(), "b": (1 - a).tolist(), "y": np.sin(5 * a).tolist()}
    asked = {"data": {"columns": {"a": [0.3, 0.3], "b": [0.7, 0.6]}}}
    result = fit_columns(columns, {"mixture": ["a", "b"], "terms": "quadratic"}, predict=asked)
    assert [row["term"] for row in result["coefficients"]] == ["(Intercept)", "a", "b", "a:b"]
    assert (result["centers"], result["predictions"]["extrapolated"]) == ({}, [False, True])


def test_gaps_keep_their_place_and_levels_are_matched_by_name(api):
    job = api.run(small_fit(OLS, data={"columns": LEVELS}))
    answer = predict(api, job, {"other": [0] * 4, "g": ["c", None, "b", "c"], "x": [2, 2, None, 9]}).json()
    assert answer["mean"] == pytest.approx([25, None, None, 39])
    assert answer["extrapolated"] == [False, None, None, True]
    assert predict(api, job, {"g": [None], "x": [None]}, interval="prediction").json()["upper"] == [None]


@pytest.mark.parametrize(
    ("columns", "code", "word"),
    [
        ({"x": [1], "g": ["zebra"]}, "unknown_level", "zebra"),
        ({"x": [1]}, "unknown_column", '"g"'),
        ({"x": ["tall"], "g": ["a"]}, "not_numeric", "tall"),
    ],
)
def test_every_form_refuses_alike(api, columns, code, word):
    fit = small_fit(OLS, data={"columns": LEVELS})
    job, asked = api.run(fit), {"data": {"columns": columns}}
    requests = [fit | {"predict": asked}, {"task": "predict", "fit": job["id"]} | asked]
    for reply in [predict(api, job, columns), *(api.post("/v1/jobs", json=request) for request in requests)]:
        assert word in problem(reply, 422, code)["detail"]


def test_no_dishonest_interval_and_no_prediction_without_a_fit(api):
    problem(predict(api, api.run(small_fit()), COLUMNS, interval="confidence"), 422, "no_interval")
    untuned = small_fit({"lambdas": [0.1], "cv": None}, predict={"interval": "prediction"})
    problem(api.post("/v1/jobs", json=untuned), 422, "no_interval")
    for job in (api.submit(small_fit(where={"x": 1}), 60), api.run(small_fit(task="monte_carlo", repetitions=2))):
        problem(predict(api, job, COLUMNS), 409, "not_a_fit")


def test_a_large_table_goes_through_a_job_and_each_row_predicts_as_it_does_alone(api):
    job = api.run(small_fit(OLS, data={"dataset": api.upload(noise_table(50, 3), ARROW)["id"]}))
    asked = {"data": {"dataset": api.upload(noise_table(700_000, 3, 1), ARROW)["id"]}}
    assert '"predict"' in problem(api.post(f"/v1/jobs/{job['id']}/predict", json=asked), 413, "too_large")["detail"]
    many = api.run({"task": "predict", "fit": job["id"]} | asked)["result"]["predictions"]
    last = np.random.default_rng(1).standard_normal((4, 700_000))[:3, -1:]
    alone = predict(api, job, {f"x{j}": values for j, values in enumerate(last.tolist())}).json()
    assert {name: values[-1] for name, values in many.items()} == pytest.approx({k: v for k, (v,) in alone.items()})


def test_a_fit_is_renewed_by_use_and_serves_an_accepted_job_after_its_deletion(cluster):
    api, _ = cluster.api(), cluster.worker()
    job = api.run(small_fit(OLS, retention=1000))
    expected = predict(api, job, COLUMNS).json()
    assert api.job(job)["expires_at"] > job["expires_at"]
    blocker = api.until(api.submit(long_fit(api)), status="running")
    queued = api.submit({"task": "predict", "fit": job["id"], "data": {"columns": COLUMNS}})
    for each in (job, blocker):
        api.delete(f"/v1/jobs/{each['id']}")
    assert api.job(queued, 60)["result"]["predictions"] == expected
    assert not [name for name in cluster.redis.names() if job["id"] in name]


def test_a_level_is_found_whether_a_file_makes_it_a_number_or_text(api):
    def fitted(levels):
        return api.run(small_fit(OLS, data={"columns": {"g": levels * 2, "y": [0, 10, 20] * 2}}, categorical=["g"]))

    assert predict(api, fitted(["01", "02", "A1"]), {"g": [2, 1]}).json()["mean"] == pytest.approx([10, 0])
    assert predict(api, fitted([1, 2, 3]), {"g": ["003"]}).json()["mean"] == pytest.approx([20])
    versions = fitted(["1.1", "1.10", "beta"])
    assert predict(api, versions, {"g": ["1.10"]}).json()["mean"] == pytest.approx([10])
    assert '"1.1", "1.10"' in problem(predict(api, versions, {"g": [1.1]}), 422, "unknown_level")["detail"]


@pytest.mark.parametrize("spelling", ["2024-01-05 {}:00", "5 Jan 2024 {}:00"])
def test_a_time_without_a_zone_is_refused_by_a_fit_that_had_one(api, spelling):
    rows = "".join(f"{spelling.format(hour)},{hour}\n" for hour in range(10, 16))
    dataset = api.post("/v1/datasets?timezone=Asia/Tokyo", content="t,y\n" + rows).json()
    assert dataset["columns"][0]["local_times"] == "Asia/Tokyo"
    request = {"data": {"dataset": dataset["id"]}, "response": "y", "model": {"kind": "ols"}}
    path, local = f"/v1/jobs/{api.run(request)['id']}/predict", {"data": {"columns": {"t": [spelling.format(12)]}}}
    for reply in (api.post(path, json=local), api.post("/v1/jobs", json=request | {"predict": local})):
        assert "Asia/Tokyo" in problem(reply, 422, "doubtful_column")["detail"]
    with_offset = {"data": {"columns": {"t": [spelling.format("03") + "Z"]}}}
    assert api.post(path, json=with_offset).json()["mean"] == pytest.approx([12])
