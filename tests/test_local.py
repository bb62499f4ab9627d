"""The `local` kind: locfit's numbers, its choice of span, and what it says about bad input."""

import json
from pathlib import Path

import numpy as np
import orjson
import pytest
from pydantic import ValidationError

from fitq_core.admission import admit
from fitq_core.fitting import run_fit
from fitq_core.table import table_of_numbers
from fitq_schemas.problems import Refusal
from fitq_schemas.requests import FitRequest
from fitq_schemas.settings import Settings
from tests.fitting import fit_columns, warning_codes

REFERENCE = json.loads((Path(__file__).parent / "reference/locfit.json").read_text())


def table(**columns):
    return table_of_numbers(list(columns), np.array(list(columns.values()), float))


def local(x, y, model=None, at=None, w=None, settings=None):
    """Fit, and predict at `at`, or else at the rows."""
    weights, settings = {} if w is None else {"w": w}, settings or Settings()
    tables = {"data": table(x=x, y=y, **weights), "new": table(x=x if at is None else at)}
    request = {
        "data": {"dataset": "data"},
        "response": "y",
        "weights": "w" if weights else None,
        "model": {"kind": "local", **(model or {})},
        "predict": {"interval": "prediction"} | ({} if at is None else {"data": {"dataset": "new"}}),
        "seed": 1,
    }
    admitted = admit(FitRequest.model_validate(request), tables["data"].facts, tables["new"].facts, settings)
    result = run_fit(admitted, tables.__getitem__, settings).result
    return orjson.loads(orjson.dumps(result, option=orjson.OPT_SERIALIZE_NUMPY))


def wave(n, seed=0, cycles=1, noise=0.3):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 2**20, n) / 2**20
    return x, np.sin(2 * np.pi * cycles * x) + noise * rng.standard_normal(n)


@pytest.mark.parametrize("name", REFERENCE["cases"])
def test_agrees_with_locfit(name):
    case = REFERENCE["cases"][name]
    rows = REFERENCE["tables"][case["table"]]
    result = local(rows["x"], rows["y"], case["model"], REFERENCE["new"], rows["w"] if case["weighted"] else None)
    assert {key: result["summary"][key] for key in case["summary"]} == pytest.approx(case["summary"], rel=1e-6)
    assert result["search"]["gcv"] == pytest.approx(case["search"] if "span" in case["model"] else [], rel=1e-6)
    for key in ("mean", "std_error"):
        assert result["predictions"][key] == pytest.approx(case[key], rel=1e-6)


@pytest.mark.parametrize("kernel", ["gaussian", "tricube"])
@pytest.mark.parametrize(("shift", "unit"), [(1.7e9, 1.0), (0.0, 2.0**-150), (0.0, 2.0**150)])
def test_rescaling_rescales_the_answer(kernel, shift, unit):
    x, y = wave(400)
    w, model = np.linspace(1, 5, 400), {"kernel": kernel, "degree": 2}
    plain = local(x, y, model, w=w)
    moved = local(shift + x * unit, (shift / 1e4 + y) * unit, model, w=w * unit)
    assert moved["summary"]["span"] == plain["summary"]["span"]
    assert moved["summary"]["sigma"] == pytest.approx(plain["summary"]["sigma"] * unit**1.5, rel=1e-8, abs=0)
    for key in ("mean", "upper"):
        restored = np.array(moved["predictions"][key]) / unit - shift / 1e4
        np.testing.assert_allclose(restored, plain["predictions"][key], atol=1e-8)


@pytest.mark.parametrize("cycles", [1, 150])
def test_default_grid_finds_the_curve_at_any_scale(cycles):
    x, y = wave(20_000, cycles=cycles)
    result = local(x, y)
    search, summary = result["search"], result["summary"]
    assert search["span"] == sorted(set(search["span"]))
    assert summary["gcv"] == min(search["gcv"]) == search["gcv"][search["span"].index(summary["span"])]
    assert summary["sigma"] == pytest.approx(0.3, rel=0.03)
    assert not result["warnings"]
    again = local(x, y, {"span": summary["span"]})
    assert again["summary"] == summary


def test_a_span_counts_its_rows_despite_rounding():
    x, y = wave(100_000)
    rounded, above = (local(x, y, {"span": span}, at=[0.5]) for span in (0.29, 0.290001))
    assert rounded["summary"]["df1"] == above["summary"]["df1"]


def test_a_span_that_interpolates_is_null_and_never_chosen():
    x, y = wave(100)
    result = local(x, y, {"span": [0.01, 0.3]})
    assert (result["search"]["gcv"][0], result["summary"]["span"]) == (None, 0.3)
    assert result["search"]["df1"][0] == pytest.approx(100)
    alone = local(x, y, {"span": 0.01})
    assert alone["predictions"]["mean"] == pytest.approx(y)
    assert {alone["summary"]["sigma"], *alone["predictions"]["std_error"], *alone["predictions"]["upper"]} == {None}
    assert "no_residual_df" in warning_codes(alone)
    with pytest.raises(Refusal, match="larger spans"):
        local(x, y, {"span": [0.001, 0.01]})


@pytest.mark.parametrize(
    "model",
    [
        {"kernel": "tricube", "bandwidth": 1.5},
        {"kernel": "gaussian", "bandwidth": 0.3},
        {"kernel": "epanechnikov", "span": 0.3},
    ],
)
def test_an_empty_window_is_null_with_a_warning(model):
    result = local([0, 0, 0, 1, 1, 1, 20, 20, 20], [1, 2, 3, 4, 5, 6, 7, 8, 9], model, at=[20, 10])
    assert result["predictions"]["mean"] == [pytest.approx(8), None]
    assert "empty_window" in warning_codes(result)


def test_an_empty_window_beyond_the_data_is_warned_of_too():
    result = local(*wave(200), {"kernel": "tricube", "bandwidth": 0.1}, at=[2.0])
    assert (result["predictions"]["mean"], warning_codes(result)) == ([None], {"empty_window"})


def test_too_few_distinct_values_lower_the_degree():
    two = local([1, 1, 3, 3], [9, 11, 19, 21], {"degree": 2, "span": 2}, at=[0, 2, 3])
    assert two["predictions"]["mean"] == pytest.approx([5, 15, 20])
    assert two["summary"]["df1"] == pytest.approx(2)
    one = local([4, 4, 4], [1, 2, 6], at=[4, 9])
    assert one["predictions"]["mean"] == pytest.approx([3, 3])


def test_a_huge_bandwidth_is_least_squares():
    x, y = wave(300)
    at = [-1e4, 0.5, 3.0]
    result = local(x, y, {"degree": 2, "bandwidth": 1e300}, at)
    assert result["predictions"]["mean"] == pytest.approx(np.polyval(np.polyfit(x, y, 2), at), rel=1e-9)


def test_an_exact_response_takes_the_widest_span():
    x = wave(200)[0]
    constant, line = local(x, np.full(200, 0.1), at=[0.3]), local(x, 3 * x + 1)
    assert constant["predictions"]["mean"] == [0.1]
    assert (constant["summary"]["span"], constant["summary"]["r_squared"]) == (1, None)
    assert warning_codes(constant) == {"constant_response"}
    assert (line["summary"]["span"], line["warnings"]) == (1, [])


def test_warns_of_a_best_span_at_either_end_and_of_missed_signal():
    x, y = wave(500, cycles=3)
    assert warning_codes(local(x, y, {"span": [0.5, 0.9]})) == {"span_at_bound", "basis_too_small"}
    assert "largest" in local(x, y, {"span": [0.01, 0.02]})["warnings"][0]["detail"]


@pytest.mark.parametrize("span", [None, 0.2])
def test_warns_of_correlated_noise(span):
    noise = np.convolve(np.random.default_rng(0).standard_normal(1059), 0.8 ** np.arange(60), "valid")
    assert "correlated_residuals" in warning_codes(local(np.arange(1000), noise, {"span": span}))


HARD_SIGNALS = {
    "jump": lambda x: 2.0 * (x > 0.4),
    "steps": lambda x: np.floor(5 * x) % 2,
    "eight rows to a cycle": lambda x: np.sin(np.pi / 4 * x.size * x),
    "chirp": lambda x: np.sin(6 / (x + 0.06)),
}


@pytest.mark.parametrize("n", [100, 300])
@pytest.mark.parametrize("name", HARD_SIGNALS)
def test_independent_noise_around_a_hard_signal_is_seldom_called_correlated(name, n):
    rng, warned = np.random.default_rng(n), 0
    for x in [np.linspace(0, 1, n), *rng.random((9, n))]:
        warned += "correlated_residuals" in warning_codes(local(x, HARD_SIGNALS[name](x) + rng.normal(0, 0.05, n), {}))
    assert warned <= 1


@pytest.mark.parametrize(("predictors", "said"), [(["g"], 'categorical "g"'), (["x", "z"], 'given "x", "z"')])
def test_refuses_all_but_one_numeric_predictor(predictors, said):
    columns = {"x": [1, 2, 3], "z": [3, 1, 2], "g": ["a", "b", "a"], "y": [1, 2, 4]}
    with pytest.raises(Refusal, match=said):
        fit_columns(columns, {"kind": "local"}, predictors=predictors)


@pytest.mark.parametrize(
    "model", [{"span": 0}, {"span": []}, {"span": [0.5, -1]}, {"degree": 3}, {"span": 0.5, "bandwidth": 1}]
)
def test_refuses_bad_options(model):
    with pytest.raises(ValidationError):
        local(*wave(20), model)


def test_refuses_more_spans_than_the_limit():
    with pytest.raises(Refusal, match="FITQ_MAX_LAMBDAS"):
        local(*wave(20), {"span": [0.3, 0.4, 0.5]}, settings=Settings(max_lambdas=2))
