"""The shortcuts that score all folds at once give what refitting each training set gives."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import chisquare

from fitq_core import design
from tests.designs import correlated
from tests.fitting import fit_arrays, fit_columns


def refitted_errors(x, y, weights, folds, model, lambdas):
    """Each row's held-out error at each lambda, from a fit that never saw its fold."""
    errors = np.empty((len(y), len(lambdas)))
    for fold in set(folds):
        held = folds == fold
        path = fit_arrays(x[~held], y[~held], model | {"lambdas": lambdas, "cv": {"folds": 2}}, weights[~held])["path"]
        slopes = np.array(path["coefficients"], np.longdouble)[:, 1:]
        # Predicting from the training means keeps the digits that an intercept far from zero would lose.
        table = np.array(np.c_[x, y], np.longdouble) - np.c_[x, y][~held][0]
        table -= np.average(table[~held], axis=0, weights=weights[~held])
        errors[held] = table[held, -1:] - table[held, :-1] @ slopes.T
    return np.abs(errors) if model.get("measure") == "mae" else errors**2


def far_from_zero(x, y, folds):
    x += 1e9
    y += 1e9


def one_huge_cell(x, y, folds):
    x[0, 1] = 1e9


def column_constant_outside_a_fold(x, y, folds):
    x[folds != 2, 1] = 0.1


def response_constant_outside_a_fold(x, y, folds):
    y[folds != 2] = 0.1


def untouched(x, y, folds):
    pass


def check_against_refits(n, p, count, model, spoil=untouched, noise=1.0, rtol=1e-7):
    rng = np.random.default_rng([n, p, count])
    x, weights, folds = correlated(rng, n, p), rng.exponential(size=n), rng.permutation(n) % count
    y = x[:, :3] @ [2, -1, 0.5] + noise * rng.standard_normal(n)
    spoil(x, y, folds)
    result = fit_arrays(x, y, {"lambdas": {"count": 12}} | model, weights, folds)
    path = result["path"]
    errors = refitted_errors(x, y, weights, folds, model, path["lambda"])

    mean = np.average(errors, axis=0, weights=weights)
    by_fold = np.array([np.average(errors[folds == k], axis=0, weights=weights[folds == k]) for k in range(count)])
    units, shares = (errors, weights) if n < 3 * count else (by_fold, np.bincount(folds, weights))
    spread = np.sqrt(np.average((units - mean) ** 2, axis=0, weights=shares) / (len(units) - 1))
    assert_allclose(path["cv_error"], mean, rtol=rtol)
    assert_allclose(path["cv_std_error"], spread, rtol=10 * rtol)
    chosen = path["lambda"].index(result["summary"]["lambda"])
    assert_allclose([fold["error"] for fold in result["cv"]["folds"]], by_fold[:, chosen], rtol=rtol, atol=1e-25)


@pytest.mark.parametrize("alpha", [1, 0.1, 0])
@pytest.mark.parametrize(("n", "p"), [(90, 6), (20, 70)])
@pytest.mark.parametrize(
    "spoil", [untouched, far_from_zero, one_huge_cell, column_constant_outside_a_fold, response_constant_outside_a_fold]
)
def test_awkward_data(spoil, n, p, alpha):
    check_against_refits(n, p, 4, {"alpha": alpha}, spoil)


@pytest.mark.parametrize("measure", ["mse", "mae"])
@pytest.mark.parametrize(("n", "p", "count"), [(3000, 5, 2), (150, 5, 40), (45, 5, 45), (40, 90, 40), (30, 40, 5)])
def test_any_number_of_folds(n, p, count, measure):
    check_against_refits(n, p, count, {"measure": measure})


@pytest.mark.parametrize("spoil", [one_huge_cell, column_constant_outside_a_fold])
def test_awkward_data_in_a_later_batch_of_folds(spoil):
    def spoil_late(x, y, folds):
        folds[:] = (np.arange(160) + 35) % 40
        spoil(x, y, (folds + 5) % 40)

    check_against_refits(160, 5, 40, {}, spoil_late)


def test_many_folds_in_time_train_on_the_earlier_rows():
    rng = np.random.default_rng(0)
    x, y, blocks = rng.standard_normal(410), rng.standard_normal(410), np.arange(410) // 10
    model = {"lambdas": [0], "cv": {"time": "t", "folds": 40}}
    folds = fit_columns({"x": x.tolist(), "y": y.tolist(), "t": blocks.tolist()}, model)["cv"]["folds"]
    lines = {k: np.polyfit(x[blocks < k], y[blocks < k], 1) for k in range(1, 41)}
    errors = [np.mean((y - np.polyval(line, x))[blocks == k] ** 2) for k, line in lines.items()]
    assert_allclose([fold["error"] for fold in folds], errors, rtol=1e-9)


def test_the_indicators_of_many_levels():
    def indicators(x, y, folds):
        x[:, 3:] = np.arange(len(x))[:, None] % 70 == np.arange(57)

    check_against_refits(400, 60, 4, {}, indicators)


def test_a_near_perfect_fit_keeps_its_digits():
    check_against_refits(90, 6, 4, {"lambdas": [1e-3, 1e-9, 0]}, noise=1e-8, rtol=1e-4)


@pytest.mark.parametrize("alpha", [1, 0.5, 0])
@pytest.mark.parametrize("spare_bytes", [0, 20_000])
def test_little_memory_changes_the_method_but_not_the_answer(monkeypatch, spare_bytes, alpha):
    monkeypatch.setattr(design, "SPARE_BYTES", spare_bytes)
    check_against_refits(40, 24, 8, {"alpha": alpha})


def test_random_folds_are_even_and_depend_only_on_the_seed_and_the_rows():
    rng = np.random.default_rng(0)

    def assignments(seed, model):
        return fit_arrays(rng.random((23, 2)), rng.random(23), model, seed=seed)["cv"]["assignments"]

    first = assignments(1, {})
    assert sorted(np.bincount(first)[1:]) == [2] * 7 + [3] * 3
    assert first == assignments(1, {"lambdas": {"distribution": "exponential", "rate": 1}}) != assignments(2, {})


def test_every_split_is_equally_likely():
    x = np.arange(4.0)[:, None]
    splits = [tuple(fit_arrays(x, x[:, 0], {"cv": {"folds": 2}}, seed=s)["cv"]["assignments"]) for s in range(600)]
    counts = [splits.count(split) for split in set(splits)]
    assert len(counts) == 6
    assert chisquare(counts).pvalue > 0.001


@pytest.mark.parametrize(("rows", "cv"), [(7, {}), (15, {"cv": {"folds": "loo"}})])
def test_each_row_is_its_own_fold(rows, cv):
    x = np.random.default_rng(0).random((rows, 2))
    assert fit_arrays(x, x[:, 0], cv)["cv"]["assignments"] == list(range(1, rows + 1))
