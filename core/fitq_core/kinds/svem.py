"""Self-validated ensembles: for designed experiments, with too few runs to spare any for validation."""

from collections.abc import Collection
from itertools import groupby
from typing import Any

import numpy as np
from scipy.special import fdtri

from fitq_core.arrays import Floats, Ints
from fitq_core.design import Design
from fitq_core.kinds.base import INTERCEPT, Fit, WarmUps, scores, term_rows
from fitq_core.predictors.linear import Linear
from fitq_core.randomness import Uniforms
from fitq_core.solvers.candidates import Candidates, candidates
from fitq_core.solvers.ensemble import Ensemble, Runs, fit_ensemble, permutation_p_value
from fitq_core.solvers.members import WAIC, WBIC, WSSE, Learner, independent_columns
from fitq_core.terms import check_term_names, product_name
from fitq_schemas.problems import Refusal, listing
from fitq_schemas.svem import Svem, SvemSummary, check_runs

WARM_UPS: WarmUps = [(8, 3, {"model": {"kind": "svem", "samples": 2}})]

OBJECTIVES = {"waic": WAIC, "wbic": WBIC, "wsse": WSSE}
TALL_GRID, WIDE_GRID = np.geomspace(1, 1e-4, 500), np.geomspace(1, 1e-2, 500)
FEWEST_TO_DEBIAS = 10
# Fitted values with less than this share of the response's variance are constant.
CONSTANT_FIT = 1e-20
# The size limit is about half the runs. It may bind once the terms are more than this share of them.
NEAR_SIZE_LIMIT = 1 / 3
# With fewer runs than these beyond the terms, least squares neither shows the noise nor predicts well.
FEWEST_SPARE_RUNS = 5
# A misfit counts from this quantile of the F distribution, and from this share of the response's variance.
MISFIT_LEVEL, SMALL_MISFIT = 0.95, 1e-4


def fit(spec: Svem, design: Design, rng: Uniforms) -> Fit:
    """Average models that are trained under the weights -log(U) and chosen under -log(1 - U), for uniform U."""
    n, weights = design.y.size, design.weights / design.weights.mean()
    order, forced = _forced_first(spec, design)
    found = candidates(design.matrix, design.places[order], design.y)
    is_kept = found.originals == np.arange(order.size)
    kept, forced = order[is_kept], 1 + int(is_kept[:forced].sum())
    independent = independent_columns(found.x) > 0
    check_runs(design.unit_count, 0, "runs" if design.units is None else "independent groups of runs")
    check_runs(n, int(independent[1:forced].sum()))
    _check_spread_fits(spec, design, kept.size)

    grid = np.empty(0) if spec.learner == "forward" else TALL_GRID if n > len(design.terms) else WIDE_GRID
    factors = _factors(spec, design, kept, forced)
    learner = Learner(OBJECTIVES[spec.objective], forced, int(independent.sum()), factors, grid)
    runs = Runs(found.x, weights, np.arange(n) if design.units is None else design.units)
    ensemble = fit_ensemble(runs, learner, spec.samples, rng)

    mean, spread, fitted = ensemble.mean, ensemble.spread, ensemble.mean @ found.x[:-1]
    line = _debiasing_line(found.x[-1], fitted, weights) if spec.debias and spec.samples >= FEWEST_TO_DEBIAS else None
    if line:
        mean, spread, fitted = line[1] * mean, line[1] * spread, line[0] + line[1] * fitted
        mean[0] += line[0]
    y_mean, y_sd = float(found.means[-1]), float(found.sds[-1])
    scale = y_sd / np.concatenate([[1.0], found.sds[:-1]])
    mean, spread = mean * scale, spread * scale
    slopes, shift = np.zeros(order.size), np.zeros(order.size)
    slopes[kept], shift[kept] = mean[1:], found.means[:-1]

    noise = y_sd**2 * _median(ensemble.errors / np.maximum(n - ensemble.sizes, 1))
    size = _median(ensemble.sizes)
    predictor = Linear(noise, max(n - size, 1), y_mean + float(mean[0]), slopes, shift, spread, kept.tolist())
    scored = scores(y_sd * found.x[-1], y_sd * fitted, weights)
    summary: SvemSummary = {
        "mse": scored["mse"],
        "r_squared": scored["r_squared"],
        "sigma": noise**0.5,
        "median_size": size - 1,
        "debias_slope": line[1] if line else 1.0,
    }
    if spec.test:
        summary["p_value"] = permutation_p_value(runs, learner, ensemble, spec.test.permutations, rng)
    terms, estimates = [INTERCEPT, *design.terms], np.concatenate([[predictor.level - slopes @ shift], slopes])

    def details(_: Collection[str]) -> dict[str, Any]:
        sds, selected = np.zeros(len(terms)), np.zeros(len(terms))
        sds[kept + 1], selected[kept + 1] = np.linalg.norm(spread[:, 1:], axis=0), ensemble.selected[1:]
        sds[0], selected[0] = np.linalg.norm(spread[:, 0] - spread[:, 1:] @ shift[kept]), 1
        return {"coefficients": term_rows(terms, estimate=estimates, sd=sds, selected=selected)}

    warnings = _column_warnings(spec, design, order, found, kept[~independent[1:]])
    warnings |= _fit_warnings(spec, design, learner, ensemble, y_sd, line is not None)
    if spec.objective != "wsse" and NEAR_SIZE_LIMIT * n < learner.rank <= n - FEWEST_SPARE_RUNS:
        warnings |= _size_limit_warning(spec, runs.x[:-1][independent], runs.x[-1], fitted, weights)
    return Fit(summary, predictor, details, warnings, terms, estimates)


def _median(values: Floats | Ints) -> float:
    """np.median takes as long as ten members."""
    ordered = np.sort(values)
    return float(ordered[(values.size - 1) // 2] + ordered[values.size // 2]) / 2


def _forced_first(spec: Svem, design: Design) -> tuple[Ints, int]:
    """The terms' places, in the order that they are offered to the learner, and how many are forced."""
    if not spec.forced:
        return np.arange(len(design.terms)), 0
    check_term_names(spec.named_terms(), dict.fromkeys(design.terms + design.products))
    forced = set(spec.forced)
    is_free = [forced.isdisjoint(names) for names in zip(design.terms, design.products, strict=True)]
    return np.argsort(is_free, kind="stable"), is_free.count(False)


def _factors(spec: Svem, design: Design, kept: Ints, forced: int) -> Ints:
    """The sets of columns that enter together, as `forward_path` wants them."""
    rows, first, end = [], forced, 0
    if spec.learner == "forward" and design.layout.levels:
        for _, columns in groupby(kept[forced - 1 :].tolist(), design.products.__getitem__):
            size = len(list(columns))
            if size > 1:
                end += size**2
                rows.append((first, size, end))
            first += size
    return np.array(rows, np.int64).reshape(-1, 3)


def _check_spread_fits(spec: Svem, design: Design, terms: int) -> None:
    """The spread has a row for each member, up to twice the terms, and is copied as it is rescaled."""
    most = design.spare_bytes // (3 * 8 * (terms + 1))
    if min(spec.samples, 2 * (terms + 1)) > most:
        detail = (
            f"the spread of {spec.samples:,} members over {terms:,} terms takes too much memory; "
            f"ask for at most {most:,} samples, or use fewer terms"
        )
        raise Refusal("too_large", detail, at="/model/samples")


def _debiasing_line(y: Floats, fitted: Floats, weights: Floats) -> tuple[float, float] | None:
    """The intercept and slope of y on the fitted values, unless those are constant."""
    center = weights @ fitted / y.size
    deviations = fitted - center
    squares = weights @ deviations**2
    if squares <= CONSTANT_FIT * y.size:
        return None
    slope = float((weights * deviations) @ y / squares)
    return float(weights @ y / y.size - slope * center), slope


def _column_warnings(spec: Svem, design: Design, order: Ints, found: Candidates, dependent: Ints) -> dict[str, str]:
    warnings, terms, products = {}, design.terms, design.products
    pairs = list(zip(order.tolist(), order[found.originals].tolist(), (found.originals < 0).tolist(), strict=True))
    if constants := [terms[j] for j, _, is_constant in pairs if is_constant]:
        warnings["constant_column"] = f"these terms are constant in the rows used, and get 0: {listing(constants)}"

    # All of a factor's levels, or of a mixture's parts, are aliased with the intercept by design.
    by_design = {*spec.mixture, *(design.layout.levels if spec.learner == "lasso" else ())}
    expected = {product_name(columns) for columns in design.layout.products if not by_design.isdisjoint(columns)}
    expected |= by_design
    copies = [
        terms[j]
        for j, first, is_constant in pairs
        if j != first and not is_constant and not (products[j] == products[first] and products[j] in expected)
    ]
    if copies:
        warnings["aliased_column"] = (
            f"these terms only repeat earlier ones, which take their effect, and get 0: {listing(copies)}; "
            "it takes other runs to tell them apart"
        )
    # With more terms than runs some must follow from others, and that is what the method is for.
    if len(terms) < design.y.size and (others := [terms[j] for j in dependent if products[j] not in expected]):
        warnings["dependent_column"] = (
            f"these terms follow from earlier ones, so each member skips some aliased term: {listing(others)}; "
            'their effects cannot be told apart, so remove some, or list the parts of a mixture under "mixture"'
        )
    return warnings


def _fit_warnings(
    spec: Svem, design: Design, learner: Learner, ensemble: Ensemble, y_sd: float, debiased: bool
) -> dict[str, str]:
    found = {}
    if not y_sd:
        found["constant_response"] = "the response is constant in the rows used, so every slope is 0"
    elif spec.debias and not debiased:
        found["not_debiased"] = (
            f"debiasing needs at least {FEWEST_TO_DEBIAS} samples and fitted values that vary, so it was left out"
        )
    if y_sd and spec.objective == "wsse" and learner.rank >= design.y.size:
        end = "the saturated model" if spec.learner == "forward" else "the most nearly saturated model on its path"
        found["saturated"] = (
            f'the terms can fit every run exactly, so "wsse" leads each member to {end}, noise and all; '
            'use "waic" or "wbic", or fewer terms'
        )
    if ensemble.unfinished:
        found["not_converged"] = (
            f"the paths of {ensemble.unfinished:,} members were cut short, because some terms are nearly dependent; "
            "remove those terms"
        )
    return found


def _size_limit_warning(spec: Svem, x: Floats, y: Floats, fitted: Floats, weights: Floats) -> dict[str, str]:
    """Least squares on all k terms misses the truth by k noise variances. Is the ensemble much further from it?"""
    (k, n), roots = x.shape, np.sqrt(weights)
    full = np.linalg.lstsq((x * roots).T, y * roots)[0] @ x
    noise, misfit = weights @ (y - full) ** 2 / (n - k), weights @ (fitted - full) ** 2 / k
    if misfit <= max(fdtri(k, n - k, MISFIT_LEVEL) * noise, SMALL_MISFIT):
        return {}
    return {
        "size_limited": (
            f'"{spec.objective}" holds each member to about {n // 2:,} terms or fewer, and more of them matter: '
            "least squares on all terms fits far better than noise can explain; "
            'set "objective": "wsse", or use the kind "ols"'
        )
    }
