"""The fields that all kinds share choose rows, columns and terms as documented, or say what is wrong."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fitq_schemas.problems import Refusal
from fitq_schemas.settings import Settings
from tests.fitting import estimates, fit_arrays, fit_columns
from tests.samples import problem, small_fit

RNG = np.random.default_rng(0)
A, B, Y = RNG.normal(5, 2, (3, 24))
TABLE = {"a": A.tolist(), "b": B.tolist(), "g": list("uv") * 12, "k": [10, 2, 2] * 8, "y": Y.tolist()}
ONE_LAMBDA = {"lambdas": [0.01], "cv": None}


def changed(name, row, value):
    return {name: [value if place == row else cell for place, cell in enumerate(TABLE[name], 1)]}


def terms(model=None, columns=None, **fields):
    return list(estimates(fit_columns(TABLE | (columns or {}), model, **fields)))[1:]


def assert_same_fit(result, other):
    assert_allclose(list(estimates(result).values()), list(estimates(other).values()), rtol=1e-8, atol=1e-12)
    assert result["summary"]["mse"] == pytest.approx(other["summary"]["mse"], rel=1e-9)


def test_predictors_are_the_columns_with_no_other_role():
    assert terms() == ["a", "b", "g[u]", "g[v]", "k"]
    assert terms(exclude=["a"], weights="k") == ["b", "g[u]", "g[v]"]
    assert terms({"cv": {"column": "k"}}, where={"g": "u"}) == ["a", "b"]
    assert terms(predictors=["k", "a"]) == ["k", "a"]


def test_levels_sort_by_value_or_code_point():
    assert terms(predictors=["k"], categorical=["k"]) == ["k[2]", "k[10]"]
    assert terms(columns={"g": list("éaZ") * 8}, predictors=["g"]) == ["g[Z]", "g[a]", "g[é]"]


def test_a_quadratic_model_is_the_design_written_out():
    two_valued, u = np.array(TABLE["k"]), np.tile([1, 0], 12)
    a, k, v = A - A.mean(), two_valued - two_valued.mean(), 1 - u
    written = {"a": A, "g[u]": u, "g[v]": v, "k": two_valued, "a:g[u]": a * u, "a:g[v]": a * v, "a:k": a * k}
    written |= {"g[u]:k": u * k, "g[v]:k": v * k, "a^2": a**2}
    model = ONE_LAMBDA | {"alpha": 0.5}
    result = fit_columns(TABLE, model | {"terms": "quadratic"}, exclude=["b"])
    assert list(estimates(result))[1:] == list(written)
    assert result["centers"] == pytest.approx({"a": A.mean(), "k": 14 / 3})
    assert_same_fit(result, fit_arrays(np.transpose(list(written.values())), Y, model))


def test_listed_products_without_centring():
    model = ONE_LAMBDA | {"terms": [["a", "a", "b"], ["b"], ["a", "b"]], "center": False}
    result = fit_columns(TABLE, model)
    assert (list(estimates(result))[1:], result["centers"]) == (["b", "a:b", "a^2:b"], {})
    assert_same_fit(result, fit_arrays(np.c_[B, A * B, A * A * B], Y, ONE_LAMBDA))


def test_whole_weights_are_repeated_rows_and_zero_drops_a_row():
    counts = np.arange(24) % 4
    x = np.c_[A, B]
    weighted = fit_arrays(x, Y, ONE_LAMBDA, counts)
    assert weighted["rows"] == {"used": 18, "dropped": 6, "held_out": 0}
    assert_same_fit(weighted, fit_arrays(x.repeat(counts, axis=0), Y.repeat(counts), ONE_LAMBDA))


def test_where_and_dropped_gaps_are_the_rows_left():
    table = TABLE | changed("a", 1, None) | changed("y", 2, None) | changed("k", 3, None)
    result = fit_columns(table, ONE_LAMBDA, predictors=["a", "b"], where={"g": "u"}, missing="drop")
    assert result["rows"] == {"used": 11, "dropped": 1, "held_out": 0}
    assert_same_fit(result, fit_arrays(np.c_[A, B][2::2], Y[2::2], ONE_LAMBDA))


def test_a_gap_outside_the_rows_used_does_not_matter():
    assert fit_columns(TABLE | changed("a", 2, None), where={"g": "u"})["rows"]["used"] == 12


def test_where_matches_dates_and_flags():
    table = TABLE | {"day": ["2024-01-31", "2024-02-01T00:00:00"] * 12, "ok": [True, True, False] * 8}
    assert fit_columns(table, where={"day": "2024-02-01", "ok": True})["rows"]["used"] == 8


def test_a_column_name_gives_all_its_levels_a_penalty_factor():
    model = {"lambdas": [1e6], "cv": None, "penalty_factors": {"g": 0}}
    found = estimates(fit_columns(TABLE, model))
    assert found["a"] == 0
    assert found["g[u]"] - found["g[v]"] == pytest.approx(Y[::2].mean() - Y[1::2].mean())


def test_folds_from_a_column_are_named_by_its_values():
    folds = fit_columns(TABLE, {"cv": {"column": "k"}})["cv"]["folds"]
    assert [(fold["fold"], fold["value"], fold["rows"]) for fold in folds] == [(1, "2", 16), (2, "10", 8)]


@pytest.mark.parametrize(
    ("columns", "model", "fields", "code", "words"),
    [
        ({}, {}, {"response": "Y"}, "unknown_column", ['/response: no column "Y"', 'did you mean "y"']),
        ({}, {}, {"exclude": ["a", "z"]}, "unknown_column", ["/exclude/1"]),
        ({}, {"terms": [["a", "z"]]}, {}, "unknown_column", ["/model/terms/0/1"]),
        ({}, {}, {"where": {"g": "w"}}, "unknown_level", ['"w"', '"u", "v"']),
        ({}, {}, {"where": {"a": 5}}, "unknown_level", ['"5"', '"a"']),
        ({}, {}, {"where": {"a": "five"}}, "unknown_level", ["give a number"]),
        ({}, {"penalty_factors": {"g[w]": 1}}, {}, "unknown_term", ['"g[w]"']),
        ({}, {}, {"response": "g"}, "not_numeric", ['"g"', "text"]),
        ({}, {}, {"predictors": ["a", "y"]}, "conflicting_roles", ["/predictors/1"]),
        ({}, {}, {"predictors": []}, "no_predictors", []),
        ({}, {"terms": [["g", "g"]]}, {}, "bad_term", ["categorical"]),
        (changed("a", 7, None), {}, {}, "missing_value", ['"a"', "row 7", '"drop"']),
        (changed("a", 7, None), {}, {"where": {"g": "u"}}, "missing_value", ['"a"', "row 7"]),
        ({"a": [None] * 24}, {}, {"missing": "drop"}, "missing_value", ["every row"]),
        (changed("a", 7, "broken"), {}, {}, "doubtful_column", ['"a"', '"broken" in row 7']),
        (changed("y", 7, "broken"), {}, {}, "not_numeric", ['"y"', '"broken" in row 7']),
        ({"g": [f"id{row}" for row in range(24)]}, {}, {}, "identifier_column", ['"g"', "exclude"]),
        (changed("k", 3, -1), {}, {"weights": "k"}, "bad_weights", ["negative"]),
        (changed("k", 3, -1), {}, {"weights": "k", "where": {"g": "u"}}, "bad_weights", ["row 3"]),
        ({"k": [0] * 24}, {}, {"weights": "k"}, "bad_weights", ["every row"]),
        (changed("a", 3, 1e200), {}, {}, "out_of_range", ['"a"', "rescale"]),
        (changed("a", 3, 1e50), {"terms": "quadratic"}, {}, "out_of_range", ['"a^2"']),
        (changed("k", 3, 7), {}, {"where": {"k": 7}}, "too_few_rows", ["at least 3", '23 do not match "where"']),
        ({}, {"cv": {"folds": 25}}, {}, "too_many_folds", ["24 rows"]),
        ({}, {"cv": {"folds": 13}}, {"where": {"g": "u"}}, "too_many_folds", ["12 rows"]),
        ({}, {"cv": {"column": "g"}}, {"where": {"g": "u"}}, "too_few_folds", ['"g"']),
    ],
)
def test_bad_input_is_named(columns, model, fields, code, words):
    with pytest.raises(Refusal) as refused:
        fit_columns(TABLE | columns, model, **fields)
    assert refused.value.code == code
    for word in words:
        assert word in refused.value.detail


@pytest.mark.parametrize("where", [{}, {"k": 2}])
@pytest.mark.parametrize(
    ("limit", "least", "model"),
    [
        ("max_lambdas", 100, {}),
        ("max_folds", 10, {}),
        ("max_levels", 2, {}),
        ("max_columns", 11, {"terms": "quadratic"}),
    ],
)
def test_a_limit_admits_its_own_value_and_no_more(limit, least, model, where):
    fields = {"predictors": ["a", "b", "g"], "where": where}
    assert fit_columns(TABLE, model, Settings(**{limit: least}), **fields)["kind"] == "lasso"
    with pytest.raises(Refusal, match=f"FITQ_{limit.upper()}"):
        fit_columns(TABLE, model, Settings(**{limit: least - 1}), **fields)


@pytest.mark.parametrize(
    ("model", "fields", "code"),
    [
        ({"forced": ["g"]}, {"categorical": ["g"]}, "too_many_forced"),
        ({"forced": ["pair[a]"]}, {"predictors": ["pair"]}, "unknown_term"),
        ({}, {"predictors": ["y2"], "group": "pair"}, "too_few_rows"),
    ],
)
def test_what_the_facts_show_wrong_with_an_ensemble_is_refused_at_submit(api, model, fields, code):
    columns = {"g": list("abcdef"), "pair": list("ababab"), "y2": [3, 1, 4, 1, 5, 9], "y": [1, 2, 4, 3, 6, 5]}
    request = {"data": {"columns": columns}, "response": "y", "model": {"kind": "svem", **model}} | fields
    reply = api.post("/v1/jobs", json=request)
    assert (reply.status_code, reply.json().get("code")) == (422, code)


@pytest.mark.parametrize(
    ("fields", "advice"),
    [
        ({"family": "binomial"}, 'it is an option of "lasso"; move it into the model'),
        ({"model": {"kind": "spline", "family": "binomial"}}, 'only these kinds have it: "lasso"'),
        ({"model": {"kind": "ols", "weights": "z"}}, "move it out of the model"),
        ({"model": {"kind": "lasso", "lambda": [1]}}, 'did you mean "lambdas"?'),
        ({"model": "local"}, 'such as {"kind": "local"}'),
    ],
)
def test_a_misplaced_field_is_told_where_it_belongs(api, fields, advice):
    assert advice in problem(api.post("/v1/jobs", json=small_fit() | fields), 422, "invalid_request")["detail"]
