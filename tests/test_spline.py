"""What a spline does with its options, with awkward data and with bad requests."""

import numpy as np
import pytest
from scipy.signal import lfilter

from fitq_schemas.problems import Refusal
from tests.fitting import estimates, fit_columns, warning_codes


def fit(columns, *smooths, fields=None, **model):
    model |= {"smooths": [{"column": "x"} | smooth for smooth in smooths]} if smooths else {}
    table = {name: np.asarray(values).tolist() for name, values in columns.items()}
    return fit_columns(table, {"kind": "spline"} | model, predict={}, **(fields or {}))


def wave(cycles, n=600, noise=0.3, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random(n)
    truth = np.sin(2 * np.pi * cycles * x)
    return {"x": x, "y": truth + rng.normal(0, noise, n)}, truth


def test_by_default_numeric_columns_with_three_values_are_smoothed():
    table, _ = wave(1)
    rows = np.arange(600)
    result = fit(table | {"flag": rows % 2, "dose": rows % 5, "g": np.array(["a", "b", "c"])[rows % 3]})
    assert [(each["column"], len(each["knots"])) for each in result["smooths"]] == [("x", 10), ("dose", 5)]
    assert list(estimates(result)) == ["(Intercept)", "flag", "g[b]", "g[c]"]


def test_a_default_k_is_lowered_until_the_rows_can_bear_it():
    columns = dict(zip("abcdy", np.random.default_rng(0).normal(size=(5, 21)), strict=True))
    assert [len(each["knots"]) for each in fit(columns)["smooths"]] == [6] * 4


def test_two_distinct_values_give_a_line():
    result = fit({"x": [0, 0, 2, 2], "y": [1, 3, 6, 10]})
    assert estimates(result) == pytest.approx({"(Intercept)": 2, "x": 3})
    assert warning_codes(result) == {"nothing_smoothed"}


def test_random_knots_are_data_values_that_follow_the_seed():
    table, _ = wave(1)
    one, same, other = (fit(table, {"knots": "random"}, fields={"seed": s})["smooths"][0]["knots"] for s in (1, 1, 2))
    assert one == same != other
    assert len(set(one) & set(table["x"])) == 10


@pytest.mark.parametrize("criterion", ["gcv", "reml"])
@pytest.mark.parametrize("cycles", [0.5, 6, 20])
def test_an_automatic_basis_grows_as_far_as_the_signal_needs(cycles, criterion):
    table, truth = wave(cycles, n=2000)
    result = fit(table, {"k": "auto"}, criterion=criterion)
    assert np.std(result["predictions"]["mean"] - truth) < 0.08
    assert 3 * cycles < len(result["smooths"][0]["knots"]) <= max(16 * cycles, 20)
    assert not result["warnings"]


def test_only_the_smooth_that_needs_it_grows():
    table, _ = wave(8, n=2000)
    table["z"] = np.random.default_rng(1).random(2000)
    table["y"] += table["z"] ** 2
    quick, slow = fit(table, {"k": "auto"}, {"column": "z", "k": "auto"}, criterion="reml")["smooths"]
    assert len(quick["knots"]) >= 40
    assert len(slow["knots"]) == 10


def test_a_basis_too_small_is_reported_with_the_way_out():
    [warning] = [each for each in fit(wave(8)[0])["warnings"] if each["code"] == "basis_too_small"]
    assert '"x"' in warning["detail"]
    assert '"auto"' in warning["detail"]


@pytest.mark.parametrize("k", [10, "auto"])
def test_correlated_noise_is_reported(k):
    noise = lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=400))
    assert "correlated_residuals" in warning_codes(fit({"x": np.arange(400), "y": noise}, {"k": k}))


@pytest.mark.parametrize(("basis", "edf"), [("cr", 1), ("cs", 0)])
def test_a_smooth_with_nothing_to_follow_ends_at_its_bound(basis, edf):
    result = fit({"x": np.repeat(np.arange(20), 2), "y": [1, -1] * 20}, {"basis": basis})
    assert result["smooths"][0]["edf"] == pytest.approx(edf, abs=1e-6)
    assert warning_codes(result) == {"optimum_at_bound"}


def test_a_season_too_quick_for_the_basis_is_not_called_straight():
    months = np.arange(240)
    result = fit({"x": months, "y": np.cos(np.pi * (months + 0.5) / 6)})
    assert result["smooths"][0]["edf"] == pytest.approx(1, abs=1e-4)
    assert warning_codes(result) == {"basis_too_small"}


def test_a_rival_optimum_is_reported():
    warned = sum("several_optima" in warning_codes(fit(wave(4, 80, 2, seed)[0], {"k": 20})) for seed in range(20))
    assert 0 < warned < 20


@pytest.mark.parametrize("criterion", ["gcv", "reml"])
@pytest.mark.parametrize("columns", ["x", "xz"])
def test_exact_data_are_fitted_exactly(columns, criterion):
    table = dict(zip(columns, np.random.default_rng(0).random((2, 50)), strict=False))
    constant, line = (fit(table | {"y": y}, criterion=criterion) for y in ([0.1] * 50, 3 * table["x"] + 1))
    assert constant["predictions"]["mean"] == pytest.approx([0.1] * 50)
    assert constant["summary"]["r_squared"] is None
    assert warning_codes(constant) == {"constant_response"}
    assert line["predictions"]["mean"] == pytest.approx(3 * table["x"] + 1)
    assert line["summary"]["edf"] == pytest.approx(1 + len(columns), abs=1e-3)
    assert "perfect_fit" in warning_codes(line)


def test_a_fit_through_every_row_has_no_sigma():
    result = fit({"x": [1, 2, 3, 4], "y": [1, 5, 2, 3]}, {"sp": 0})
    assert result["predictions"]["mean"] == pytest.approx([1, 5, 2, 3])
    assert (result["summary"]["sigma"], result["predictions"]["std_error"]) == (None, [None] * 4)
    assert warning_codes(result) == {"no_residual_df"}


def test_dependent_terms_and_smooths_change_nothing_but_are_reported():
    table, _ = wave(1)
    alone, copied = fit(table), table | {"twice": 2 * table["x"], "fixed": np.full(600, 0.3)}
    as_terms, as_smooth = fit(copied, {}), fit(copied)
    assert (estimates(as_terms)["twice"], estimates(as_terms)["fixed"]) == (None, None)
    assert warning_codes(as_terms) == {"dependent_column"}
    assert "dependent_smooth" in warning_codes(as_smooth)
    for result in (as_terms, as_smooth):
        assert result["predictions"]["mean"] == pytest.approx(alone["predictions"]["mean"], abs=1e-5)


def test_listed_knots_need_no_rows_between_them():
    x = np.repeat([0.0, 1, 2, 3], 5)
    result = fit({"x": x, "y": x**2 + np.tile([-0.02, -0.01, 0, 0.01, 0.02], 4)}, {"knots": [*range(-3, 9), 0.2, 0.4]})
    assert result["predictions"]["mean"] == pytest.approx(x**2, abs=1e-3)


def test_a_fit_that_rounding_swamps_is_refused_or_sound():
    """Listed knots leave a far row in a straight tail, whose cross-products cancel."""
    table, _ = wave(1, n=100)
    refusals = []
    for far in np.logspace(5, 25, 21):
        table["x"][0] = far
        try:
            assert 0 <= fit(table, {"knots": [0, 0.3, 0.5, 0.7, 1]})["summary"]["r_squared"] <= 1
        except Refusal as refusal:
            refusals.append(refusal.code)
    assert set(refusals) <= {"ill_conditioned"}
    assert len(refusals) < 21


TABLE = {"x": [1, 2, 3, 4, 5] * 2, "flag": [0, 1] * 5, "g": ["a", "b"] * 5, "y": list(range(10))}


@pytest.mark.parametrize(
    ("smooths", "fields", "at", "words"),
    [
        ([{"k": 6}], {}, "/model/smooths/0/k", "5 distinct"),
        (
            [{"k": 4}],
            {"holdout": {"column": "x", "training": 1}, "predictors": ["x"]},
            "/model/smooths/0/column",
            "1 d",
        ),
        ([{"column": "flag"}], {}, "/model/smooths/0/column", "2 distinct"),
        ([{"column": "g"}], {}, "/model/smooths/0/column", "text"),
        ([{"column": "xx"}], {}, "/model/smooths/0/column", 'did you mean "x"'),
        ([{"column": "y"}], {}, "/model/smooths/0/column", "not a predictor"),
        ([{}, {}], {}, "/model/smooths/1/column", "two smooths"),
        ([{"knots": [1, 2, 2, 4]}], {}, "/model/smooths/0/knots", "2 is repeated"),
        ([{"knots": [1, 2, 4], "k": 4}], {}, "/model/smooths/0/k", "3 knots"),
        ([{"knots": [0, 1e-200, 4]}], {}, "/model/smooths", "too close"),
        ([{"k": "auto", "sp": 1}], {}, "/model/smooths/0/sp", "omit it"),
        ([{"k": 500}] * 3, {}, "/model/smooths", "1,500 knots"),
        ([], {"predictors": ["g"]}, "/predictors", "numeric predictor"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(smooths, fields, at, words):
    with pytest.raises(Refusal, match=words) as refused:
        fit(TABLE, *smooths, fields=fields)
    assert refused.value.errors[0]["pointer"] == at
