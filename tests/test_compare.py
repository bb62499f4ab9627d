"""Comparisons: the same folds for all, and nothing learnt from held-out rows."""

import numpy as np
import pytest

from tests.fitting import batch_of, fit_columns, merged
from tests.samples import COLUMNS, problem
from tests.test_openapi import check_reply

MODELS = {"line": {"kind": "ols"}, "bowl": {"kind": "ols", "terms": "quadratic"}}


def comparison(models, columns=COLUMNS, **fields):
    return {"task": "compare", "data": {"columns": columns}, "response": "y", "models": models, "seed": 1} | fields


@pytest.mark.parametrize("cv", [{"folds": 4}, {"column": "t"}, {"time": "t", "folds": 2}])
def test_an_untuned_model_gets_its_own_cross_validated_error(cv):
    columns = COLUMNS | {"t": [1, 2, 3, 4] * 5, "w": [1, 2, 5, 1, 3] * 4}
    fields = {"weights": "w", "predictors": ["x", "z"]}
    best, other = merged(batch_of(comparison(MODELS, columns, cv=cv, **fields)))["ranking"]
    errors = []
    for rank in (best, other):
        alone = fit_columns(columns, MODELS[rank["name"]] | {"cv": cv}, **fields)
        errors.append(np.array([fold["error"] for fold in alone["cv"]["folds"]]))
        assert rank["cv_error"] == pytest.approx(alone["summary"]["cv_error"])
        assert rank["std_error"] == pytest.approx(errors[-1].std(ddof=1) / errors[-1].size ** 0.5)
    assert (best["difference"], other["difference"]) == (0, other["cv_error"] - best["cv_error"])
    assert other["difference"] > 0
    assert other["difference_std_error"] == pytest.approx((errors[1] - errors[0]).std(ddof=1) / errors[0].size ** 0.5)


def test_on_pure_noise_no_tuned_model_beats_the_mean():
    models = {"mean": {"kind": "lasso", "lambdas": [1e9], "cv": None}, "lasso": {"kind": "lasso", "cv": {"folds": 5}}}
    gains = []
    for seed in range(12):
        cells = np.random.default_rng(seed).standard_normal((101, 40)).tolist()
        columns = dict(zip(["y", *(f"x{j}" for j in range(100))], cells, strict=True))
        errors = {
            r["name"]: r["cv_error"] for r in merged(batch_of(comparison(models, columns, cv={"folds": 5})))["ranking"]
        }
        gains.append(1 - errors["lasso"] / errors["mean"])
    assert np.mean(gains) < 0


def test_a_line_that_predicts_negative_counts_is_pointed_out_and_its_own_folds_are_not_run():
    columns = {"x": list(range(30)), "y": [1] * 24 + [9, 20, 40, 90, 200, 400], "g": ["a"] * 27 + ["b"] * 3}
    models = {"line": {"kind": "ols"}, "counts": {"kind": "lasso", "family": "poisson"}}
    result = merged(batch_of(comparison(models, columns, predictors=["x"])))
    said = [warning["detail"] for warning in result["warnings"] if warning["code"] == "impossible_prediction"]
    assert [detail.split(",")[0] for detail in said] == ['model "line"']
    columns["g"][-3] = "a"
    assert merged(batch_of(comparison({"line": {"kind": "ols"}}, columns, cv={"folds": "loo"})))["warnings"] == []


def test_classes_are_ranked_by_auc_with_the_largest_first():
    x = np.random.default_rng(0).standard_normal((2, 80))
    columns = {
        "a": x[0].tolist(),
        "b": x[1].tolist(),
        "y": ["yes" if value > 0 else "no" for value in x[0] + 0.5 * x[1]],
    }
    model = {"kind": "lasso", "family": "binomial", "lambdas": [0.01], "cv": None}
    models = {"weak": model | {"terms": [["b"]]}, "both": model, "needs numbers": {"kind": "ols"}}
    result = merged(batch_of(comparison(models, columns, measure="auc", cv={"folds": 4})))
    assert [rank["name"] for rank in result["ranking"]] == ["both", "weak"]
    assert result["ranking"][0]["cv_error"] > 0.95
    assert [(each["name"], each["code"]) for each in result["unranked"]] == [("needs numbers", "not_numeric")]


def test_a_model_that_cannot_be_fitted_is_reported_while_the_others_are_ranked(api, schema):
    models = MODELS | {"typo": {"kind": "ols", "terms": [["height"]]}, "curve": {"kind": "spline"}}
    job = api.run(comparison(models, predictors=["x"]))
    check_reply(schema, "/v1/jobs/{id}", api.get(f"/v1/jobs/{job['id']}"))
    assert {rank["name"] for rank in job["result"]["ranking"]} == {"line", "bowl", "curve"}
    assert job["result"]["unranked"][0]["detail"].startswith('/models/typo/terms/0/0: no column "height"')
    assert job["progress"]["done"] == job["progress"]["total"] > 1
    assert api.run(job["spec"])["result"] == job["result"]


@pytest.mark.parametrize(
    ("fields", "code", "pointer"),
    [
        ({"cv": {"folds": 21}}, "too_many_folds", "/cv/folds"),
        ({"response": "none"}, "unknown_column", "/response"),
        ({"models": {"curve": {"kind": "local"}}}, "bad_predictors", "/predictors"),
        ({"measure": "auc"}, "invalid_request", "/measure"),
    ],
)
def test_what_all_models_share_is_checked_at_submit(api, fields, code, pointer):
    assert problem(api.post("/v1/jobs", json=comparison(MODELS) | fields), 422, code)["errors"][0]["pointer"] == pointer
