"""The `svem` kind against svemnet's frozen values, and against what must hold by mathematics."""

import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.fits import in_process
from fitq_core.solvers import ensemble
from fitq_schemas.problems import Refusal
from tests.experiments import (
    as_columns,
    central_composite,
    latin_hypercube,
    quadratic,
    reference_problems,
    response,
    screening,
    with_levels,
)
from tests.fitting import estimates, fit_columns, warning_codes

REFERENCES = json.loads((Path(__file__).parent / "reference/svem.json").read_text())
SCREENING = as_columns(screening(), response(screening()))
both_learners = pytest.mark.parametrize("learner", ["forward", "lasso"])


def svem(columns, model=None, **fields):
    return fit_columns(columns, {"kind": "svem", **(model or {})}, **fields)


def values(result, name="estimate"):
    return np.array([row[name] for row in result["coefficients"]])


def selected(result):
    return {row["term"]: row["selected"] for row in result["coefficients"]}


@pytest.mark.parametrize("case", REFERENCES, ids=lambda case: f"{case['problem']}-{case['model']['learner']}")
def test_members_and_their_ensemble_agree_with_svemnet(case):
    columns, terms, _ = reference_problems()[case["problem"]]
    model = case["model"] | {"terms": terms}
    for seed, member in enumerate(case["members"]):
        assert_allclose(values(svem(columns, model | {"samples": 1}, seed=seed)), member, atol=1e-8)
    result = svem(columns, model, seed=0, predict={"interval": "prediction"})
    assert_allclose(values(result), case["estimates"], atol=1e-8)
    for ours, theirs in {"mean": "fit", "std_error": "se.fit", "lower": "lwr", "upper": "upr"}.items():
        assert_allclose(result["predictions"][ours][:3], case["predictions"][theirs], atol=1e-8)


@both_learners
@pytest.mark.parametrize("objective", ["waic", "wsse"])
def test_rescaling_the_response_rescales_the_coefficients(learner, objective):
    model = {"terms": "quadratic", "learner": learner, "objective": objective}
    plain = svem(SCREENING, model)
    assert svem(SCREENING, model) == plain != svem(SCREENING, model, seed=2)
    for factor in (1e-8, -3e12):
        scaled = svem(SCREENING | {"y": [factor * y for y in SCREENING["y"]]}, model)
        assert_allclose(values(scaled) / factor, values(plain), atol=1e-7)
        assert selected(scaled) == selected(plain)


@both_learners
def test_ties_do_not_depend_on_the_order_of_rows(learner):
    """A group's draws follow its name, so these rows keep their weights when they are reversed."""
    columns = SCREENING | {"run": list(range(17))}
    model = {"terms": "quadratic", "learner": learner, "objective": "wsse"}
    backwards = svem({name: column[::-1] for name, column in columns.items()}, model, group="run")
    assert selected(backwards) == selected(svem(SCREENING, model))


@both_learners
def test_natural_units_give_the_predictions_of_coded_ones(learner):
    x, model = screening(), {"terms": "quadratic", "learner": learner}
    natural = as_columns(x * [10, 0.1, 5, 1, 3e-4, 7] + [100, 0.2, 1e6, -40, 1, 2e3], response(x))
    coded, moved = (svem(each, model, predict={"interval": "prediction"}) for each in (SCREENING, natural))
    for name in ("mean", "std_error", "upper"):
        assert_allclose(moved["predictions"][name], coded["predictions"][name], atol=1e-8)


def test_sd_and_selected_describe_the_members(monkeypatch):
    """With every term forced, a member is weighted least squares. Members are also fitted a few at a time."""
    monkeypatch.setattr(ensemble, "CELLS_AT_ONCE", 100)
    x = latin_hypercube(12, 3) + 5
    y, weights, groups = response(x), np.linspace(1, 4, 12), np.arange(12) // 2
    terms, uniforms = np.column_stack([np.ones(12), x]), np.random.default_rng(1).random((50, 6))[:, groups]
    roots = np.sqrt(-np.log(uniforms) * weights)
    members = np.array([np.linalg.lstsq(terms * root[:, None], y * root)[0] for root in roots])

    columns = as_columns(x, y) | {"w": weights.tolist(), "g": groups.tolist()}
    result = svem(columns, {"forced": ["x1", "x2", "x3"], "samples": 50}, weights="w", group="g", predict={})
    assert_allclose(values(result), members.mean(axis=0), rtol=1e-9)
    assert_allclose(values(result, "sd"), members.std(axis=0, ddof=1), rtol=1e-9)
    assert_allclose(result["predictions"]["std_error"], (members @ terms.T).std(axis=0, ddof=1), rtol=1e-9)
    assert set(selected(result).values()) == {1}


@pytest.mark.parametrize("shape", [(12, 40), (30, 8), (25, 30), (300, 70)])
def test_a_lasso_member_is_the_best_point_of_the_lasso_kinds_path(shape):
    n, p = shape
    for seed in range(3):
        rng = np.random.default_rng([seed, n])
        x = rng.standard_normal((n, p)) + 2 * rng.standard_normal((n, 1))
        y, u = response(x), np.random.default_rng(seed).random(n)
        columns, v = as_columns(x, y), -np.log(1 - u)
        lambdas = {"count": 2, "min_ratio": 0.5}
        lasso = {"penalty_factors": {"x5": 0}, "cv": {"folds": 2}}
        weighted = columns | {"w": (-np.log(u)).tolist()}
        largest = fit_columns(weighted, lasso | {"lambdas": lambdas}, weights="w")["path"]["lambda"][0]
        lasso["lambdas"] = (largest * np.geomspace(1, 1e-4 if n > p else 1e-2, 500)).tolist()
        path = np.array(
            fit_columns(weighted, lasso, weights="w", include=["path_coefficients"])["path"]["coefficients"]
        )

        k = (np.abs(path) > 1e-12).sum(axis=1)
        scores = n * np.log((y - path[:, :1] - path[:, 1:] @ x.T) ** 2 @ v) + 2 * k
        best = np.where(k - 1 < v.sum() ** 2 / (v @ v), scores, np.inf).argmin()
        member = svem(columns, {"learner": "lasso", "samples": 1, "forced": ["x5"]}, seed=seed)
        assert_allclose(values(member), path[best], atol=1e-6)


@pytest.mark.parametrize("runs", [9, 14, 40])
def test_a_forward_member_with_factors_is_what_refitting_every_candidate_gives(runs):
    columns, x = with_levels(runs)
    mains = [x[:, :1], x[:, 1:2], x[:, 2:3], x[:, 3:6], x[:, 6:]]
    centred = [block - (block.mean() if block.shape[1] == 1 else 0) for block in mains]
    pairs = [(a[:, :, None] * b[:, None]).reshape(runs, -1) for a, b in combinations(centred, 2)]
    y = np.array(columns["y"])
    for seed in range(5):
        u = np.random.default_rng(seed).random(runs)
        root, v = np.sqrt(-np.log(u)), -np.log(1 - u)

        def refit(terms, root=root):
            b, _, rank, _ = np.linalg.lstsq(terms * root[:, None], y * root, rcond=1e-9)
            return terms, rank, y - terms @ b

        path = [refit(np.ones((runs, 1)))]
        while True:
            tried = [refit(np.hstack([path[-1][0], block])) for block in mains + pairs]
            if not (admitted := [each for each in tried if path[-1][1] < each[1] < v.sum() ** 2 / (v @ v) + 1]):
                break
            path.append(min(admitted, key=lambda each, root=root: round(np.sum((root * each[2]) ** 2), 9)))
        residuals = min(path, key=lambda each: runs * np.log(v @ each[2] ** 2) + 2 * each[1])[2]
        member = svem(columns, {"terms": "interactions", "samples": 1}, seed=seed, include=["residuals"])
        assert_allclose(member["residuals"]["residual"], residuals, atol=1e-8)


def test_a_factors_levels_enter_together_and_can_be_forced():
    columns, _ = with_levels()
    shares = selected(svem(columns))
    assert 0 < shares["h[q]"] == shares["h[r]"] < 1
    shares = selected(svem(columns, {"forced": ["h", "g[d]"]}))
    assert shares["h[q]"] == shares["h[r]"] == shares["g[d]"] == 1 > shares["g[b]"] == shares["g[c]"]


@both_learners
def test_a_mixture_is_fitted_without_complaint_and_whatever_the_order_of_its_parts(learner):
    x = np.random.default_rng(0).random((20, 3))
    x /= x.sum(axis=1, keepdims=True)
    columns = as_columns(x, 5 * x[:, 0] + 20 * x[:, 1] * x[:, 2] + np.sin(np.arange(20)) / 20)
    model = {"terms": "quadratic", "mixture": ["x1", "x2", "x3"], "learner": learner}
    one, other = (svem(columns, model, predictors=order, predict={}) for order in (None, ["x3", "x1", "x2"]))
    assert not one["warnings"]
    assert one["summary"]["r_squared"] > 0.98
    assert_allclose(one["predictions"]["mean"], other["predictions"]["mean"], atol=1e-8)
    assert "dependent_column" in warning_codes(svem(columns, {"learner": learner}))


@both_learners
def test_constants_and_copies_are_skipped_with_a_warning(learner):
    extra = {"same": [0.1] * 17, "copy": [7 - 0.3 * value for value in SCREENING["x1"]]}
    result, plain = svem(SCREENING | extra, {"learner": learner}), svem(SCREENING, {"learner": learner})
    assert warning_codes(result) == {"constant_column", "aliased_column"}
    assert estimates(result) == pytest.approx(estimates(plain) | {"same": 0, "copy": 0})
    shares = selected(svem(SCREENING | extra, {"learner": learner, "forced": ["copy"]}))
    assert (shares["copy"], shares["x1"]) == (1, 0)


@both_learners
def test_a_constant_response_is_predicted(learner):
    model = {"learner": learner, "test": {"permutations": 5}}
    result = svem(SCREENING | {"y": [0.1] * 17}, model, predict={"interval": "prediction"})
    assert warning_codes(result) == {"constant_response"}
    assert result["predictions"]["upper"] == [0.1] * 17
    assert (result["summary"]["p_value"], result["summary"]["r_squared"]) == (1, None)


def test_a_response_without_noise_gives_its_own_terms_and_no_others():
    x = central_composite()
    result = svem(as_columns(x, 1 + 2 * x[:, 0] - x[:, 1] * x[:, 3]), {"terms": "quadratic", "objective": "wsse"})
    found = {term: value for term, value in estimates(result).items() if abs(value) > 1e-9}
    assert found == pytest.approx({"(Intercept)": 1, "x1": 2, "x2:x4": -1})
    assert result["summary"]["median_size"] == 2


def test_wsse_warns_when_the_terms_can_fit_every_run():
    x = latin_hypercube(12, 5)
    columns = as_columns(x, response(x))
    result = svem(columns, {"terms": "quadratic", "objective": "wsse"})
    assert warning_codes(result) == {"saturated"}
    assert result["summary"]["median_size"] == 11
    assert not svem(columns, {"terms": "quadratic"})["warnings"] + svem(columns, {"objective": "wsse"})["warnings"]


def test_held_out_rows_do_not_reach_the_ensemble():
    x = np.vstack([screening(), latin_hypercube(5, 6)])
    columns = as_columns(x, response(x)) | {"set": ["train"] * 17 + ["test"] * 5}
    result = svem(columns, {"terms": "quadratic"}, holdout={"column": "set", "training": "train"})
    assert estimates(result) == pytest.approx(estimates(svem(SCREENING, {"terms": "quadratic"})))
    assert result["holdout"][0]["rows"] == 5


@both_learners
def test_the_permutation_test_finds_a_real_effect_and_leaves_the_fit_alone(learner):
    x = central_composite()
    columns, model = as_columns(x, response(x)), {"terms": "quadratic", "learner": learner, "samples": 30}
    tested = svem(columns, model | {"test": {"permutations": 39}})
    assert tested["summary"]["p_value"] == 1 / 40
    assert tested["coefficients"] == svem(columns, model)["coefficients"]


@pytest.mark.parametrize("grouped", [False, True])
def test_the_permutation_test_rejects_about_5_percent_of_null_data_sets(grouped):
    """With groups, each run is made twice and its copies share most of their noise."""
    groups = np.arange(34) // 2 if grouped else np.arange(17)
    model, rng, p_values = {"samples": 10, "test": {"permutations": 19}}, np.random.default_rng(0), []
    for seed in range(300):
        y = rng.standard_normal(17)[groups] + rng.standard_normal(groups.size) / 5
        columns = as_columns(screening()[groups], y) | {"g": groups.tolist()}
        role = {"group": "g"} if grouped else {"exclude": ["g"]}
        p_values.append(svem(columns, model, seed=seed, **role)["summary"]["p_value"])
    assert 5 <= np.sum(np.array(p_values) <= 0.05) <= 28  # 99.9% of a binomial with mean 15
    assert 0.47 < np.mean(p_values) < 0.58


@pytest.mark.parametrize(
    ("runs", "model", "fields", "code", "named"),
    [
        (17, {"forced": ["x1:x2"]}, {}, "unknown_term", "x1:x2"),
        (7, {"forced": ["x1", "x2", "x3", "x4", "x5", "x6"]}, {}, "too_many_forced", "at most 5"),
        (17, {"forced": ["run"]}, {"categorical": ["run"]}, "too_many_forced", "at most 15"),
        (2, {}, {}, "too_few_rows", "at least 3 runs"),
        (17, {}, {"group": "half"}, "too_few_rows", "groups"),
        (17, {"samples": 100_001}, {}, "too_large", "FITQ_MAX_SAMPLES"),
        (17, {"test": {"permutations": 50_001}}, {}, "too_large", "samples times permutations"),
        (17, {}, {"predict": {"interval": "confidence"}}, "no_interval", "prediction"),
    ],
)
def test_bad_input_is_refused_with_its_cause(runs, model, fields, code, named):
    columns = SCREENING | {"run": list(range(17)), "half": [run % 2 for run in range(17)]}
    with pytest.raises(Refusal) as refused:
        svem({name: column[:runs] for name, column in columns.items()}, model, **fields)
    assert refused.value.code == code
    assert named in refused.value.detail


def test_repeating_the_seed_shows_the_monte_carlo_error_of_the_mean():
    batch = in_process(SCREENING, {"task": "monte_carlo", "repetitions": 100, "model": {"kind": "svem"}})()
    assert warning_codes(batch) == {"not_confidence_limits"}
    assert_allclose(values(batch, "sd"), values(svem(SCREENING, {"samples": 5000}), "sd") / 200**0.5, rtol=0.3)


@both_learners
def test_a_size_limit_that_holds_back_a_dense_truth_is_reported(learner):
    x, model = central_composite(), {"terms": "quadratic", "learner": learner, "samples": 50}
    for seed in range(5):
        rng = np.random.default_rng(seed)
        dense, sparse = 10 * rng.choice([-1, 1], 20), 10.0**seed * (rng.permutation(20) < 5)
        dense, sparse = (as_columns(x, quadratic(x) @ b + rng.standard_normal(29)) for b in (dense, sparse))
        assert warning_codes(svem(dense, model)) == {"size_limited"}
        assert not warning_codes(svem(dense, model | {"objective": "wsse"}))
        assert not warning_codes(svem(sparse, model))
