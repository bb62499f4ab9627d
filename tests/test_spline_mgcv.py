"""Splines against the answers of mgcv's gam, frozen by reference/mgcv.R."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.spline_fitting import fit_and_predict

REFERENCE = json.loads((Path(__file__).parent / "reference" / "mgcv.json").read_text())
CASES = REFERENCE["cases"]


def assert_agrees(case, model, tolerance):
    result = fit_and_predict(
        REFERENCE["table"],
        model,
        REFERENCE["new"],
        predictors=case["predictors"],
        weights="w" if case["weighted"] else None,
    )
    found = result["summary"] | {
        "smooth_edf": [smooth["edf"] for smooth in result["smooths"]],
        "estimate": [row["estimate"] for row in result["coefficients"]],
        "std_error": [row["std_error"] for row in result["coefficients"]],
        "mean": result["predictions"]["mean"],
        "mean_std_error": result["predictions"]["std_error"],
    }
    for name in found.keys() - {"mse", "r_squared"}:
        assert found[name] == pytest.approx(case[name], abs=tolerance * np.abs(case[name]).max()), name
    for smooth, knots in zip(result["smooths"], case["knots"], strict=True):
        assert smooth["knots"] == pytest.approx(knots, abs=1e-11)
    return result


@pytest.mark.parametrize("name", CASES)
def test_the_fit_at_mgcvs_sp_is_mgcvs(name):
    case = CASES[name]
    smooths = [smooth | {"sp": sp} for smooth, sp in zip(case["model"]["smooths"], case["sp"], strict=True)]
    # mgcv's cs penalty depends on which eigenvectors its LAPACK returns.
    assert_agrees(case, case["model"] | {"smooths": smooths}, 5e-3 if name == "cs" else 1e-9)


@pytest.mark.parametrize("name", CASES)
def test_the_search_finds_mgcvs_optimum(name):
    case = CASES[name]
    result = assert_agrees(case, case["model"], 5e-3 if name == "cs" else 2e-4)
    assert [smooth["sp"] for smooth in result["smooths"]] == pytest.approx(
        case["sp"], rel=5e-2 if name == "cs" else 2e-3
    )
    if case["model"]["criterion"] == "gcv":
        assert result["summary"]["gcv"] <= case["gcv"] * (1 + 1e-11)
