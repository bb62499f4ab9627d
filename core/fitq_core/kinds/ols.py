"""Least squares: for few terms beside the rows, when unbiased estimates and their tests are wanted."""

import math
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import stdtr

from fitq_core.arrays import Floats
from fitq_core.design import Design
from fitq_core.fold_count import random_fold_count
from fitq_core.folds import assign_folds
from fitq_core.kinds.base import INTERCEPT, Fit, Repeated, WarmUps, rows_of, term_rows
from fitq_core.predictors.linear import Linear
from fitq_core.randomness import Uniforms
from fitq_core.resampling import Draw, Drawing
from fitq_core.solvers.least_squares import LeastSquares, moments_suit_folds, origin
from fitq_core.solvers.least_squares_folds import HeldOut
from fitq_core.solvers.normal_equations import solve_many
from fitq_schemas.ols import Ols
from fitq_schemas.options import RandomFolds
from fitq_schemas.problems import listing

WARM_UPS: WarmUps = [
    (30, 3, {"model": {"kind": "ols"}, "group": "1", "task": "monte_carlo", "repetitions": 2}),
    (60, 3, {"model": {"kind": "ols", "cv": {"folds": "loo"}}}),
]
# With less than this share of y's size left in its residuals, a repetition may deserve a warning.
NEARLY_PERFECT = 1e-16


def _summary(sums: Floats, total_weight: Any, rows: Any, slopes: int, intercept: bool) -> dict[str, Any]:
    """From the rss, tss and cross-validated error, of one fit or of many. What is undefined is NaN."""
    (rss, tss, cv_error), df = sums, rows - slopes - intercept
    with np.errstate(divide="ignore", invalid="ignore"):
        variance, explained = rss / df, np.maximum(tss - rss, 0.0)
        return {
            "mse": rss / total_weight,
            "r_squared": explained / tss,
            "adj_r_squared": 1 - variance * (rows - intercept) / tss,
            "sigma": variance**0.5,
            "df_residual": df,
            "f_statistic": explained / slopes / variance,
            "cv_error": cv_error,
        }


def fit(spec: Ols, design: Design, rng: Uniforms) -> Fit:
    """Minimise sum(w r^2). As in R, a term that depends on earlier ones is left out."""
    folds, n = assign_folds(spec.cv, design, rng), design.y.size
    problem = LeastSquares(rows_of(design), spec.intercept, folds.assignments, folds.size)
    full, total_weight = problem.full, float(design.weights.sum())
    df = n - full.kept.size - spec.intercept
    variance = full.rss / df if df else np.nan

    errors, cv_error, warnings, held_out = np.empty(0), np.nan, {}, None
    if folds.size:
        scored = HeldOut(problem, folds.assignments, folds.size, folds.in_order)
        (sums, lost_terms), fold_weights = scored.errors(), folds.totals(design.weights)
        errors, cv_error = sums / fold_weights, sums.sum() / fold_weights.sum()
        held_out = lambda: design.y - scored.residuals()  # noqa: E731
        if lost_terms:
            warnings["dependent_in_fold"] = (
                f"in {lost_terms:,} of {folds.size:,} folds the training rows cannot estimate every term, as when "
                "they lack a level, and such terms count as 0; merge rare levels, or use fewer terms"
            )
    found = _summary(np.array([full.rss, full.tss, cv_error]), total_weight, n, full.kept.size, spec.intercept)
    summary = {name: value if math.isfinite(value) else None for name, value in found.items()}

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
    return Fit(summary, predictor, details, warnings, terms[skip:], estimates[skip:], held_out)


def repeat(spec: Ols, design: Design, rngs: Iterator[Uniforms], draw: Drawing | None) -> Repeated | None:
    """A row drawn twice has twice its weight, so no resample is copied. One that is at all unusual is skipped."""
    rows, n, p = rows_of(design), design.y.size, design.places.size
    folds = random_fold_count(spec.cv, design.unit_count) if isinstance(spec.cv, RandomFolds) else 0
    if n <= p or (spec.cv and not folds) or not moments_suit_folds(rows, folds):
        return None
    without_terms, drawn = replace(design, matrix=design.matrix[:0], places=design.places[:0]), []
    once, no_folds = np.ones(n, np.int64), np.zeros(n, np.int64)
    for rng in rngs:
        own = draw(rng) if draw else Draw()
        counts, groups = once if own.counts is None else own.counts, no_folds.copy() if folds else no_folds
        if folds and (resample := own.of(without_terms)).unit_count >= folds:
            groups[np.arange(n).repeat(counts)] = assign_folds(spec.cv, resample, rng).assignments + 1
        drawn.append((counts, groups, design.y if own.y is None else own.y))
    counts, groups, ys = map(np.array, zip(*drawn, strict=True))

    (shift, order), weights = origin(rows, spec.intercept), counts * design.weights
    fits, sums = solve_many(rows, shift, order, ys, weights, groups, folds)
    sizes, totals = counts.sum(axis=1), weights.sum(axis=1)
    usual = (sums[:, 0] > NEARLY_PERFECT * (weights * (ys - shift[-1]) ** 2).sum(axis=1)) & (sizes > order.size)
    usual &= ~np.isnan(sums[:, 2]) & (groups.max(axis=1) == folds)
    sums[:, 2] /= totals if folds else np.nan
    slopes, levels = fits[:, :-2], fits[:, -1] + shift[-1]
    estimates = np.column_stack([levels - (slopes * shift[:-1]).sum(axis=1), slopes])
    return Repeated(
        np.column_stack([*_summary(sums.T, totals, sizes, p, spec.intercept).values()]),
        estimates[:, int(not spec.intercept) :],
        lambda place: Linear(None, None, levels[place], slopes[place], shift[:-1]),
        [{}] * len(fits),
        set(np.flatnonzero(~usual).tolist()),
    )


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
