"""Every point of every path meets the optimality conditions, whatever the design."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import kstest

from tests.designs import FEATURES, SHAPES, correlated, random_problem
from tests.fitting import estimates, fit_arrays, optimality_gap, warning_codes


@pytest.mark.parametrize("feature", FEATURES)
@pytest.mark.parametrize("shape", SHAPES)
def test_the_whole_path_is_optimal(shape, feature):
    for seed in range(20):
        x, y, weights, model = random_problem(seed, shape, feature)
        result = fit_arrays(x, y, model | {"cv": {"folds": 3}}, weights)
        assert optimality_gap(x, y, weights, model, result["path"]) <= 1e-8, (seed, model)
        assert "not_converged" not in warning_codes(result), (seed, model)


@pytest.mark.parametrize("alpha", [0.5, 0.01])
def test_an_elastic_net_large_enough_to_reuse_its_factor(alpha):
    rng = np.random.default_rng(0)
    x, y, model = correlated(rng, 300, 200), rng.standard_normal(300), {"alpha": alpha, "cv": {"folds": 2}}
    assert optimality_gap(x, y, None, model, fit_arrays(x, y, model)["path"]) <= 1e-8


def test_the_judge_notices_a_slightly_wrong_answer():
    x, y, weights, model = random_problem(0, "tall", correlated)
    path = fit_arrays(x, y, model, weights)["path"]
    path["coefficients"][-1][1] *= 1 + 1e-6
    assert optimality_gap(x, y, weights, model, path) > 1e-8


@pytest.mark.parametrize("alpha", [1, 0.5, 0])
def test_lambda_zero_is_least_squares(alpha):
    rng = np.random.default_rng(1)
    x, y = correlated(rng, 40, 6), rng.standard_normal(40)
    result = fit_arrays(x, y, {"alpha": alpha, "lambdas": [0], "cv": None})
    assert_allclose(list(estimates(result).values()), np.linalg.lstsq(np.c_[np.ones(40), x], y)[0], rtol=1e-9)
    assert (result["warnings"], result["cv"], result["summary"]["lambda_min"]) == ([], None, None)


@pytest.mark.parametrize("alpha", [1, 0.5, 0])
def test_lambda_zero_interpolates_a_wide_design_and_says_so(alpha):
    rng = np.random.default_rng(2)
    x, y = rng.standard_normal((8, 40)), rng.standard_normal(8)
    result = fit_arrays(x, y, {"alpha": alpha, "lambdas": [0], "cv": None})
    assert_allclose(np.c_[np.ones(8), x] @ list(estimates(result).values()), y, atol=1e-9)
    assert warning_codes(result) == {"not_unique"}


def test_a_single_predictor_is_soft_thresholded():
    x = np.array([1.0, 2, 3, 4, 5])
    result = fit_arrays(x[:, None] + 1.7e9, 3 * x, {"lambdas": [1], "cv": None})
    assert estimates(result)["x0"] == pytest.approx(3 - 1 / x.std(), rel=1e-12)


@pytest.mark.parametrize("columns", [3, 50])
def test_a_constant_response_is_its_own_intercept(columns):
    result = fit_arrays(np.random.default_rng(3).standard_normal((12, columns)), np.full(12, 0.1))
    assert list(estimates(result).values()) == [0.1] + [0] * columns
    assert (result["summary"]["cv_error"], result["summary"]["r_squared"]) == (0, None)
    assert warning_codes(result) == {"constant_response"}


@pytest.mark.parametrize("columns", [1, 50])
def test_constant_columns_leave_the_mean(columns):
    result = fit_arrays(np.full((12, columns), 0.3), np.arange(12.0))
    assert list(estimates(result).values()) == pytest.approx([5.5] + [0] * columns)
    assert warning_codes(result) == {"constant_column"}


def test_a_best_lambda_at_the_end_of_the_grid_is_pointed_out():
    x = np.random.default_rng(4).standard_normal((30, 2))
    assert warning_codes(fit_arrays(x, x @ [5, 5], {"lambdas": [2, 1]})) == {"lambda_at_edge"}


def test_the_exponential_grid_has_its_rate_and_follows_the_seed():
    x = np.random.default_rng(5).standard_normal((30, 2))
    model = {"lambdas": {"distribution": "exponential", "rate": 5, "count": 1000}}
    one, again, other = (fit_arrays(x, x[:, 0], model, seed=seed)["path"]["lambda"] for seed in (1, 1, 2))
    assert one == again == sorted(one, reverse=True) != other
    assert kstest(one, "expon", (0, 1 / 5)).pvalue > 0.001
