"""Least squares: for few terms beside the rows, when unbiased estimates and their tests are wanted."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import stdtr

from fitq_core.arrays import Floats
from fitq_core.design import Design
from fitq_core.folds import assign_folds
from fitq_core.kinds.base import INTERCEPT, Fit, WarmUps, rows_of, term_rows
from fitq_core.predictors.linear import Linear
from fitq_core.solvers.least_squares import LeastSquares
from fitq_schemas.ols import Ols, OlsSummary
from fitq_schemas.problems import listing

WARM_UPS: WarmUps = [(30, 3, {"model": {"kind": "ols"}, "group": "1"})]


def fit(spec: Ols, design: Design, rng: Generator) -> Fit:
    """Minimise sum(w r^2). As in R, a term that depends on earlier ones is left out."""
    folds, n = assign_folds(spec.cv, design, rng), design.y.size
    problem = LeastSquares(rows_of(design), spec.intercept, folds.assignments, folds.size, folds.in_order)
    full, total_weight = problem.full, float(design.weights.sum())
    df, slopes_kept = n - full.kept.size - spec.intercept, full.kept.size
    variance = full.rss / df if df else np.nan
    explained = max(full.tss - full.rss, 0.0)

    errors, cv_error, warnings = np.empty(0), None, {}
    if folds.size:
        sums, lost_terms = problem.fold_errors()
        fold_weights = folds.totals(design.weights)
        errors, cv_error = sums / fold_weights, float(sums.sum() / fold_weights.sum())
        if lost_terms:
            warnings["dependent_in_fold"] = (
                f"in {lost_terms:,} of {folds.size:,} folds the training rows cannot estimate every term, as when "
                "they lack a level, and such terms count as 0; merge rare levels, or use fewer terms"
            )
    summary: OlsSummary = {
        "mse": full.rss / total_weight,
        "r_squared": explained / full.tss if full.tss else None,
        "adj_r_squared": 1 - variance * (n - spec.intercept) / full.tss if df and full.tss else None,
        "sigma": variance**0.5 if df else None,
        "df_residual": df,
        "f_statistic": explained / slopes_kept / variance if slopes_kept and variance > 0 else None,
        "cv_error": cv_error,
    }

    terms, skip = [INTERCEPT, *design.terms], int(not spec.intercept)
    slopes, shift = full.fit[:-2], problem.shift[:-1]
    level = float(full.fit[-1] + problem.shift[-1])
    known = np.concatenate([[0], full.kept + 1])
    estimates = np.full(len(terms), np.nan)
    estimates[known] = level - slopes @ shift, *slopes[full.kept]
    spread = variance**0.5 * full.whitening
    noise = variance * n / total_weight if df else None
    predictor = Linear(noise, df, level, slopes, shift, spread, full.kept.tolist())

    def std_errors() -> Floats:
        errors = np.full(len(terms), np.nan)
        errors[known] = np.linalg.norm(spread, axis=0)
        errors[0] = np.linalg.norm(spread[:, 0] - spread[:, 1:] @ shift[full.kept])
        return errors[skip:]

    def details(include: Collection[str]) -> dict[str, Any]:
        std_error = std_errors()
        with np.errstate(divide="ignore", invalid="ignore"):
            t = estimates[skip:] / std_error
        columns = {"estimate": estimates[skip:], "std_error": std_error, "t": t, "p_value": 2 * stdtr(df, -abs(t))}
        cv = folds.report(errors, "folds" in include) if folds.size else None
        return {"coefficients": term_rows(terms[skip:], **columns), "cv": cv}

    warnings |= _warnings([terms[j] for j in np.flatnonzero(np.isnan(estimates))], df, full.rss, full.tss)
    held_out = (lambda: design.y - problem.held_out_residuals()) if folds.size else None
    return Fit(summary, predictor, details, warnings, terms[skip:], estimates[skip:], held_out)


def _warnings(dependent: list[str], df: int, rss: float, tss: float) -> dict[str, str]:
    found = {}
    if dependent:
        found["dependent_column"] = (
            f"these terms are constant or follow from earlier ones, and get null: {listing(dependent)}"
        )
    if not tss:
        found["constant_response"] = "the response is constant in the rows used, so r_squared and the tests are null"
    elif not df:
        found["no_residual_df"] = (
            "the terms fit every row exactly, so sigma and the tests are null; add rows, or fit a lasso or svem"
        )
    elif rss < 1e-26 * tss:
        found["perfect_fit"] = "the residuals are only rounding, so the standard errors and tests mean nothing"
    return found
