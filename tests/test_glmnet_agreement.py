"""The answers of cv.glmnet, which reference/glmnet.R wrote."""

import json
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

from tests.fitting import estimates, fit_arrays

REFERENCE = json.loads((Path(__file__).parent / "reference" / "glmnet.json").read_text())


@pytest.mark.parametrize("name", REFERENCE["cases"])
def test_agrees_with_cv_glmnet(name):
    case = REFERENCE["cases"][name]
    table = REFERENCE["tables"][case["table"]]
    weights = table["weights"] if case["weighted"] else None
    result = fit_arrays(table["x"], table["y"], case["model"], weights, case["folds"])
    # These are solved by iteration, to a tolerance.
    slack = 100 if {"family", "relax", "lower"} & set(case["model"]) else 1

    for field in ("lambda", "cv_error", "cv_std_error"):
        assert_allclose(result["path"][field], case[field], rtol=1e-8 * slack, err_msg=field)
    for field in ("lambda_min", "lambda_1se"):
        assert result["summary"][field] == pytest.approx(case[field], rel=1e-8)
    ours = list(estimates(result).values())
    assert_allclose(ours, case["coefficients"], rtol=1e-7 * slack, atol=1e-9 * slack)
    assert [value == 0 for value in ours] == [value == 0 for value in case["coefficients"]]
