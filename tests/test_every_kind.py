"""What every kind gets from the shared code, run on the specs in examples/."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fitq_schemas.kinds import KIND_NAMES
from tests.test_openapi import check_reply

EXAMPLES = {path.stem: json.loads(path.read_text()) for path in (Path(__file__).parent / "examples").glob("*.json")}
X = np.linspace(0, 4, 48)
Y = X + np.sin(2 * X) + np.random.default_rng(0).normal(0, 0.2, 48)
NEW = {"data": {"columns": {"x": [3.3, None, 0.2, 5]}}}
every_model = pytest.mark.parametrize(
    "model", [model for kind in sorted(EXAMPLES) for model in EXAMPLES[kind]], ids=str
)


def request(model, y=Y, **fields):
    columns = {"x": X.tolist(), "y": y.tolist(), "w": [1, 2, 3] * 16, "set": [0, 0, 0, 1] * 12}
    shared = {"response": "y", "predictors": ["x"], "weights": "w", "seed": 1}
    return {"data": {"columns": columns}, "model": model} | shared | fields


def test_every_kind_has_examples():
    assert EXAMPLES.keys() == set(KIND_NAMES)


@every_model
def test_it_replays_and_predicts_alike_in_all_three_forms(api, schema, model):
    job = api.run(request(model, predict=NEW, include=["residuals"], holdout={"column": "set", "training": 0}))
    check_reply(schema, "/v1/jobs/{id}", api.get(f"/v1/jobs/{job['id']}"))
    assert api.run(job["spec"])["result"] == job["result"]
    inside, at_once = job["result"]["predictions"], api.post(f"/v1/jobs/{job['id']}/predict", json=NEW)
    check_reply(schema, "/v1/jobs/{id}/predict", at_once)
    for other in (at_once.json(), api.run({"task": "predict", "fit": job["id"]} | NEW)["result"]["predictions"]):
        assert other == {name: pytest.approx(values) for name, values in inside.items()}
    assert inside["extrapolated"] == [False, None, False, True]
    residuals = job["result"]["residuals"]
    weights = np.tile([1, 2, 3], 16)[np.array(residuals["row"]) - 1]
    assert np.average(np.square(residuals["residual"]), weights=weights) == pytest.approx(
        job["result"]["summary"]["mse"]
    )


@every_model
def test_held_out_rows_do_not_touch_the_fit(api, model):
    fields = {"predict": NEW, "holdout": {"column": "set", "training": 0}}
    one, other = (api.run(request(model, y, **fields))["result"] for y in (Y, Y + np.tile([0, 0, 0, 50], 12)))
    assert one["predictions"] == other["predictions"]
    assert one["holdout"][0]["mse"] < 1 < other["holdout"][0]["mse"]


@pytest.mark.parametrize("kind", sorted(EXAMPLES))
def test_rescaling_the_response_rescales_the_default_fit(api, kind):
    unit, tiny = (api.run(request({"kind": kind}, Y * scale, predict={}))["result"] for scale in (1, 1e-8))
    assert_allclose(np.array(tiny["predictions"]["mean"]) * 1e8, unit["predictions"]["mean"], atol=1e-4)


@pytest.mark.parametrize("kind", sorted(EXAMPLES))
@pytest.mark.parametrize("by", ["bootstrap", "subsample", "noise"])
def test_it_runs_in_a_batch(api, schema, kind, by):
    job = api.run(request({"kind": kind}, task="monte_carlo", repetitions=8, vary={"by": by}, predict=NEW))
    check_reply(schema, "/v1/jobs/{id}", api.get(f"/v1/jobs/{job['id']}"))
    assert job["result"]["failed"] == 0
    assert 0 < job["result"]["predictions"]["sd"][0] < 0.5
