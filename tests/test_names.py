"""A name that differs from one column only in case, spaces or Unicode form means that column."""

import pytest
from numpy.testing import assert_allclose

from fitq_core.names import with_exact_names
from fitq_schemas.problems import Refusal
from fitq_schemas.requests import REQUESTS
from tests.samples import problem
from tests.test_reading import read

FACTS = read("Yield,Température,g,W,set,fold,a,A,time\n1,2,x,4,5,6,7,8,9\n").table.facts


def request(**fields):
    return REQUESTS.validate_python({"data": {"dataset": "d"}, "response": "Yield", "model": {"kind": "ols"}} | fields)


def naming(response, heat, g, w, held, fold):
    model = {
        "terms": [[heat], [heat, g]],
        "cv": {"column": fold},
        "penalty_factors": {f"{heat}:{g}[x]": 0.0, heat: 2.0},
    }
    return request(
        task="monte_carlo", repetitions=2, vary={"by": "noise", "mean": heat}, response=response, predictors=[heat, g],
        exclude=[w], categorical=[g], weights=w, group=g, where={g: "x"},
        holdout={"column": held, "training": 5}, model={"kind": "lasso", **model},
    )  # fmt: skip


def test_every_mention_takes_the_spelling_of_the_table():
    exact = naming("Yield", "Température", "g", "W", "set", "fold")
    assert with_exact_names(naming(" yield", "TEMPE\u0301RATURE", "G", "w", "Set ", "FOLD"), FACTS) == exact
    assert with_exact_names(exact, FACTS) is exact


def test_an_option_that_is_spelt_like_its_column_keeps_its_key():
    facts = read("Yield,TIME\n1,2\n").table.facts
    assert with_exact_names(request(model={"kind": "ols", "cv": {"time": "time"}}), facts).model.cv.time == "TIME"


def test_a_name_that_fits_two_columns_or_none_stays():
    assert with_exact_names(request(predictors=["a ", "A", "b"]), FACTS).predictors == ["a ", "A", "b"]


def test_two_spellings_of_one_key_are_refused():
    with pytest.raises(Refusal, match="twice"):
        with_exact_names(request(where={"g": "x", "G": "y"}), FACTS)


def test_a_table_to_predict_is_forgiven_too(api):
    columns = {"Dose": [1, 2, 3, 4], "Site": list("abab"), "y": [2, 14, 6, 18]}
    job = api.run({"data": {"columns": columns}, "response": "y", "model": {"kind": "ols", "cv": None}})
    reply = api.post(f"/v1/jobs/{job['id']}/predict", json={"data": {"rows": [{" dose": 5, "SITE": "b"}]}})
    assert_allclose(reply.json()["mean"], [20])


def test_one_new_column_does_not_stand_for_two(api):
    columns = {"a": [1, 2, 3, 4], "A": [1, 0, 0, 1], "y": [2, 14, 6, 18]}
    job = api.run({"data": {"columns": columns}, "response": "y", "model": {"kind": "ols", "cv": None}})
    reply = api.post(f"/v1/jobs/{job['id']}/predict", json={"data": {"rows": [{"a": 5}]}})
    assert '"A"' in problem(reply, 422, "unknown_column")["detail"]
