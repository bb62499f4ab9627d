"""Penalised regression splines: for smooth effects of a few columns that add up, at any number of rows."""

from collections.abc import Collection
from itertools import groupby, zip_longest
from math import isclose, isnan
from typing import Any, NamedTuple

import numpy as np

from fitq_core.arrays import Floats
from fitq_core.design import Design
from fitq_core.kinds.base import INTERCEPT, Fit, WarmUps, term_rows
from fitq_core.knots import Smoothed, first_sizes, narrowest_gap, smoothed_columns
from fitq_core.predictors.spline import Additive
from fitq_core.randomness import Uniforms
from fitq_core.residual_checks import Pattern, pattern_warning, residual_pattern
from fitq_core.solvers.additive import Penalty, Solution, solve_additive
from fitq_core.solvers.additive_design import AdditiveDesign
from fitq_core.solvers.linear_terms import LinearTerms
from fitq_core.solvers.smoothing_criteria import Criterion
from fitq_core.solvers.spline_basis import control_points
from fitq_core.solvers.spline_sums import totals
from fitq_schemas.problems import Refusal, listing, quoted
from fitq_schemas.spline import MOST_KNOTS, MOST_KNOTS_IN_ALL, Smooth, SmoothResult, Spline, SplineSummary

WARM_UPS: WarmUps = [
    (40, 3, {"model": {"kind": "spline", "smooths": [{"column": "1"}, {"column": "2"}]}, "predict": {}}),
    (5, 2, {"model": {"kind": "spline"}, "categorical": ["2"]}),
]

MOST_LINEAR_TERMS = 2_000
# A smooth that uses more than this share of its k - 1 degrees of freedom is held back by its basis.
CROWDED = 0.75
# With more degrees of freedom than this for each row, a smooth can follow correlated noise.
ABSORBING = 0.05
NO_EDF = 1e-4


class _Attempt(NamedTuple):
    """A fit with one set of knots."""

    model: AdditiveDesign
    solution: Solution
    rss: float
    patterns: list[Pattern | None]  # in each smooth's residuals

    @property
    def is_exact(self) -> bool:
        return self.rss <= 1e4 * self.solution.rounding


def fit(spec: Spline, design: Design, rng: Uniforms) -> Fit:
    """Minimise sum(w r^2) + sum over smooths of sp times the integral of f''^2, choosing sp by GCV or REML."""
    smooths, n = smoothed_columns(spec, design), design.y.size
    linear = sorted({*range(len(design.terms))} - {each.term for each in smooths})
    if len(linear) > MOST_LINEAR_TERMS:
        detail = f"{len(linear):,} linear terms are more than a spline's limit of {MOST_LINEAR_TERMS:,}"
        raise Refusal("too_large", f'{detail}; use fewer predictors or levels, or fit a "lasso"', at="/predictors")
    # A value from the data leaves a constant response exactly 0, and the middle one of three is seldom an outlier.
    offset = float(sorted([design.y[0], design.y[n // 2], design.y[-1]])[1])
    attempt, stunted = _grow(spec, design, smooths, linear, offset, rng)
    solution, rss = attempt.solution, attempt.rss

    df, spare, weight = n - solution.edf, n - spec.gamma * solution.edf, solution.weight
    variance = rss / df if df > NO_EDF else np.nan
    summary: SplineSummary = {
        "mse": rss / weight,
        "r_squared": _r_squared(rss, solution.tss),
        "edf": solution.edf,
        "gcv": n * rss / spare**2 if spare > NO_EDF else None,
        "sigma": variance**0.5 if df > NO_EDF else None,
    }
    predictor = _predictor(attempt, smooths, linear, offset, variance)
    terms = [INTERCEPT, *(design.terms[j] for j in linear)]
    estimates, errors = _linear_estimates(predictor, solution.dropped)
    results: list[SmoothResult] = [
        {"column": each.spec.column, "knots": its_edges[1:-1], "sp": sp, "edf": edf}
        for each, its_edges, sp, edf in zip(smooths, predictor.edges, solution.sps, solution.smooth_edfs, strict=True)
    ]
    specs = [each.spec for each in smooths]

    def details(include: Collection[str]) -> dict[str, Any]:
        return {"smooths": results, "coefficients": term_rows(terms, estimate=estimates, std_error=errors)}

    def frozen(has_copies: bool) -> dict[str, Any]:
        # The smooths are always named, so that a column with few values in one sample does not turn into a term.
        kept = [{"k": None, "knots": each["knots"], "sp": each["sp"]} if has_copies else {} for each in results]
        return {"smooths": [smooth.model_dump() | more for smooth, more in zip(specs, kept, strict=True)]}

    warnings = _fit_warnings(attempt, terms[1:], df, spec) | _smooth_warnings(attempt, smooths, stunted)
    return Fit(summary, predictor, details, warnings, terms, estimates, frozen=frozen)


def _r_squared(rss: float, tss: float) -> float | None:
    # The two sums come by different routes, and rounding must not put a flat fit below 0.
    return None if not tss else 0.0 if isclose(rss, tss, rel_tol=1e-14) else 1 - rss / tss


def _predictor(
    attempt: _Attempt, smooths: list[Smoothed], linear: list[int], offset: float, variance: float
) -> Additive:
    """`variance` is that of a row of weight 1, or NaN."""
    model, solution, *_ = attempt
    coefficients, spread = solution.coefficients, solution.spread * variance**0.5
    points, spreads, edges = [coefficients[: 1 + len(linear)]], [spread[: 1 + len(linear)]], []
    for (_, basis, _), span in zip(model.curves, model.spans, strict=True):
        points.append(basis.pieces @ coefficients[span])
        spreads.append(control_points(basis.pieces, spread[span]))
        edges.append(basis.edges.tolist())
    every_point = np.concatenate(points)
    every_point[0] += offset
    noise = None if isnan(variance) else variance * model.weights.size / solution.weight
    shift, smoothed = model.linear.shift if model.linear else np.empty(0), [each.term for each in smooths]
    return Additive(noise, None, linear, shift, smoothed, edges, every_point, np.concatenate(spreads))


def _linear_estimates(predictor: Additive, dropped: list[int]) -> tuple[Floats, Floats]:
    """The intercept and the slopes of the terms as given, without their shift; and their standard errors."""
    count = 1 + len(predictor.linear)
    estimates, spread = predictor.points[:count].copy(), predictor.spread[:count].copy()
    if predictor.linear:
        for values in (estimates, spread):
            values[0] -= predictor.shift @ values[1:]
            values[1:][dropped] = np.nan
    return estimates, np.sqrt(np.vecdot(spread, spread))


def _linear_terms(design: Design, linear: list[int]) -> LinearTerms:
    indicators, stop = [], 0
    for column, terms in groupby(design.products[j] for j in linear):
        start, stop = stop, stop + len(list(terms))
        if column in design.layout.levels:
            indicators.append(slice(start, stop))
    return LinearTerms(design.matrix, design.places.take(linear), indicators, design.weights)


def _grow(
    spec: Spline, design: Design, smooths: list[Smoothed], linear: list[int], offset: float, rng: Uniforms
) -> tuple[_Attempt, list[str]]:
    """Fit, doubling each "auto" basis while it is the limit. Also name those that had to stop too soon."""
    y, w, n = design.y - offset, design.weights, design.y.size
    terms = _linear_terms(design, linear) if linear else None
    penalties = [Penalty(each.spec.basis == "cs", each.spec.sp) for each in smooths]
    criterion, sizes = Criterion(spec.criterion == "reml", spec.gamma, n), first_sizes(smooths, n, len(linear))
    curves = [each.curve(k, rng) for each, k in zip(smooths, sizes, strict=True)]
    times_correlated = [0] * len(smooths)
    while True:
        model = AdditiveDesign(curves, terms, w)
        solution = solve_additive(model, y, offset, penalties, criterion)
        residuals = model.residuals(y, solution.coefficients)
        attempt = _Attempt(model, solution, totals(residuals, w)[2], [])
        _check_accuracy(attempt, smooths)
        if attempt.is_exact:
            return attempt, []
        stunted, before = [], sum(sizes)
        for j, (each, edf) in enumerate(zip(smooths, solution.smooth_edfs, strict=True)):
            pattern = residual_pattern(each.x, residuals, w)
            # A large basis absorbs correlated noise, and leaves no sign of what the smaller ones kept showing.
            absorbed = times_correlated[j] > 1 and edf > ABSORBING * n
            attempt.patterns.append("correlated_residuals" if absorbed else pattern)
            times_correlated[j] += pattern == "correlated_residuals"
            if each.spec.k == "auto" and (pattern or edf > CROWDED * (sizes[j] - 1)):
                # Half of the rows stay free of coefficients, for the criterion to judge the noise by.
                room = min(MOST_KNOTS_IN_ALL, n // 2 - len(linear)) - sum(sizes) + sizes[j]
                if (k := min(2 * sizes[j], each.distinct.size, MOST_KNOTS, room)) > sizes[j]:
                    sizes[j], curves[j] = k, each.curve(k, rng)
                elif sizes[j] < each.distinct.size:
                    stunted.append(each.spec.column)
        if sum(sizes) == before:
            return attempt, stunted


def _check_accuracy(attempt: _Attempt, smooths: list[Smoothed]) -> None:
    """The rows' residuals must be those that the cross-products promised, in whatever order the parts are added."""
    model, solution, rss, _ = attempt
    negligible = 1e-8 * solution.tss + 1e4 * solution.rounding
    is_sound = abs(rss - solution.rss) <= 0.01 * solution.rss + negligible and solution.lost_in_sums <= negligible
    if smooths and not is_sound:
        gaps = [narrowest_gap(curve.basis.knots.tolist(), curve.x.min(), curve.x.max()) for curve in model.curves]
        detail = (
            f"rounding swamps this fit, as when {quoted(smooths[gaps.index(min(gaps))].spec.column)} has values very "
            "far from the rest, or a few weights dwarf the others; remove those rows, take the column's logarithm, "
            "or even out the weights"
        )
        raise Refusal("ill_conditioned", detail, at="/model/smooths")


def _more_flexible(smooth: Smooth) -> str:
    if smooth.sp is not None:
        return 'lower or omit its smooth\'s "sp", or give it more knots'
    if smooth.k == "auto":
        return 'list "knots" where the curve changes quickly, or fit a "local" or a "gp"'
    if isinstance(smooth.knots, list):
        return 'list more "knots" for its smooth, or omit them and set "k": "auto"'
    return f'give it more knots, as with "smooths": [{{"column": {quoted(smooth.column)}, "k": "auto"}}]'


def _fit_warnings(attempt: _Attempt, terms: list[str], df: float, spec: Spline) -> dict[str, str]:
    solution, found = attempt.solution, {}
    if solution.dropped:
        names = listing([terms[j] for j in solution.dropped])
        found["dependent_column"] = f"these terms are constant or follow from the others, and get null: {names}"
    if not solution.tss:
        found["constant_response"] = "the response is constant in the rows used, so r_squared is null"
    elif df <= NO_EDF:
        found["no_residual_df"] = (
            'the fit passes through every row, so sigma and the standard errors are null; add rows, lower "k", '
            'or use "criterion": "reml"'
        )
    elif attempt.is_exact:
        found["perfect_fit"] = "the residuals are only rounding, so sigma and the standard errors mean nothing"
    if not attempt.model.curves and spec.smooths is None:
        found["nothing_smoothed"] = "no numeric predictor has 3 distinct values, so every term enters linearly"
    if not solution.choice.converged:
        found["not_converged"] = 'the search for "sp" stopped before it settled; use fewer smooths, or fix some "sp"'
    if (rival := solution.choice.rival_edf) is not None and not attempt.is_exact:
        found["several_optima"] = (
            f"the criterion is nearly as good at an edf of {solution.edf - solution.penalised_edfs[0] + rival:.1f} "
            f"as at the chosen {solution.edf:.1f}, so the data do not settle the smoothing; compare the two values of "
            '"criterion", or fix "sp"'
        )
    return found


def _smooth_warnings(attempt: _Attempt, smooths: list[Smoothed], stunted: list[str]) -> dict[str, str]:
    solution = attempt.solution
    found: dict[str, str] = {}
    for each, code in zip_longest(smooths, attempt.patterns):
        if code:
            detail = pattern_warning(code, each.spec.column, _more_flexible(each.spec))
            found[code] = f"{found[code]}. Also, {detail}" if code in found else detail
    if stunted and not found:
        found["basis_too_small"] = (
            f"the basis for {listing(stunted)} grew as far as the rows and limits allow, and is still nearly used up; "
            'the curve has finer detail, or the noise is correlated, in which case give "k" a small number'
        )
    if solution.confounded:
        found["dependent_smooth"] = (
            f"part of the smooth of {listing([smooths[j].spec.column for j in solution.confounded])} follows from "
            "other terms, so only their sum has a meaning; leave out one of the columns"
        )
    # A smooth also goes straight when its curve is too quick for the basis, and then its residuals say so.
    edfs = zip_longest(smooths, solution.penalised_edfs, attempt.patterns)
    flat = [each.spec.column for each, edf, pattern in edfs if each.spec.sp is None and edf < NO_EDF and not pattern]
    if solution.tss and flat:
        found["optimum_at_bound"] = (
            f'the data show no curve in {listing(flat)}: the smooth is a straight line ("cr") or zero ("cs"), and '
            'its "sp" stands for infinity; enter the column linearly, or leave it out'
        )
    return found
