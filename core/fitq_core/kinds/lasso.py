"""Lasso, elastic net and ridge: for many candidate terms, of which few matter or many are correlated."""

import math
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from fitq_core.arrays import Floats
from fitq_core.design import Design
from fitq_core.folds import Folds, assign_folds
from fitq_core.kinds.base import INTERCEPT, Fit, Repeated, WarmUps, rows_of, term_rows
from fitq_core.kinds.lasso_checks import check_outcomes, family_warnings, path_warnings
from fitq_core.kinds.lasso_paths import cross_validate_by_rows
from fitq_core.predictors.linear import Linear
from fitq_core.randomness import Uniforms
from fitq_core.resampling import Drawing
from fitq_core.solvers.elastic_net import choose_lambdas, cross_validate, gram_suits, pool_errors
from fitq_core.solvers.objective import MAE, MSE, MSE_BY_ROW, NO_BOUNDS, Options, Path
from fitq_core.terms import check_term_names
from fitq_schemas.lasso import ExponentialGrid, GeometricGrid, Lasso

# With fewer rows in a fold, cv.glmnet takes its standard error over rows.
FEWEST_ROWS_PER_FOLD = 3
MOST_ERRORS_AT_ONCE = 2**17
_SHORT = {"kind": "lasso", "lambdas": {"count": 5}, "cv": {"folds": 2}}
WARM_UPS: WarmUps = [
    (30, 3, {"model": _SHORT}),
    *((6, 60, {"model": _SHORT | {"alpha": alpha}}) for alpha in (1.0, 0.01, 0.0)),
    # A relaxed fit takes the other families' route.
    (400, 3, {"model": _SHORT | {"relax": True}}),
    (6, 60, {"model": _SHORT | {"relax": True, "alpha": 0.01}}),
]


class Tuning(NamedTuple):
    """Errors for each candidate, and the places among them of the best and of the simplest that is as good."""

    errors: Floats
    std_errors: Floats
    fold_weights: Floats
    best: int
    simplest: int


def fit(spec: Lasso, design: Design, rng: Uniforms) -> Fit:
    """Minimise deviance / 2 + lam * (alpha * |b|_1 + (1 - alpha) * |b|^2 / 2), scaled as glmnet does."""
    folds = assign_folds(spec.cv, design, rng)
    check_outcomes(spec, design, folds)
    return _fit(spec, design, folds, rng)


def _fit(spec: Lasso, design: Design, folds: Folds, rng: Uniforms) -> Fit:
    rows, options = rows_of(design), _options(spec, design, folds, _lambdas(spec, design, rng))
    gammas, paths = sorted(spec.gammas, reverse=True) if spec.relax else [1.0], None
    if spec.family == "gaussian" and not spec.relax and (not options.bounds.size or gram_suits(rows, options)):
        path = _onto_bounds(cross_validate(rows, folds.assignments[None], folds.size, options), options)
        tuning = _tune(spec, design, folds, path.fold_errors)
    else:
        paths = cross_validate_by_rows(rows, folds, options, spec.family, spec.measure, np.array(gammas))
        # The candidates run from the simplest: by lambda, and within one by gamma.
        each = paths.mse.size
        tuning = _tune(spec, design, folds, paths.fold_errors.reshape(1, folds.size, 2, each).copy())
    chosen, blend = divmod(tuning.best if spec.select == "min" else tuning.simplest, len(gammas))
    best, simplest = tuning.best // len(gammas), tuning.simplest // len(gammas)
    errors, std_errors = tuning.errors[blend :: len(gammas)].copy(), tuning.std_errors[blend :: len(gammas)].copy()
    if paths:
        path = paths.blend(blend)
    summary = {name: value.item() for name, value in _summary(path, chosen, best, simplest, errors[chosen]).items()}
    warnings, noise = path_warnings(spec, design, path, best, chosen), None
    if not folds.size:
        summary |= dict.fromkeys(("lambda_min", "lambda_1se", "cv_error"))
    elif spec.measure == "mae" and spec.family == "gaussian":
        noise = float(path.fold_errors[0, :, 1, chosen].sum() / tuning.fold_weights.sum())
    elif spec.family == "gaussian":
        noise = summary["cv_error"]
    if spec.relax:
        summary["gamma"] = gammas[blend]
    if paths and spec.family != "gaussian":
        summary["deviance"] = float(paths.deviance[chosen, blend])
        warnings |= family_warnings(spec, design, folds, paths, chosen, blend)
    terms = [INTERCEPT, *design.terms] if spec.intercept else design.terms
    coefficients = path.coefficients[:, 0 if spec.intercept else 1 :]

    def details(include: Collection[str]) -> dict[str, Any]:
        lists = {"lambda": path.lambdas, "nonzero": path.nonzero, "mse": path.mse}
        lists |= {"cv_error": errors, "cv_std_error": std_errors}
        if "path_coefficients" in include:
            lists["coefficients"] = np.ascontiguousarray(coefficients)
        cv = None
        if folds.size:
            cv = folds.report(path.fold_errors[0, :, 0, chosen] / tuning.fold_weights, "folds" in include)
        found = {"coefficients": term_rows(terms, estimate=coefficients[chosen]), "path": lists, "cv": cv}
        return found | {"event": design.classes[1]} if design.classes else found

    def held_out() -> Floats:
        settled = spec.model_copy(update={"lambdas": [summary["lambda"]], "gammas": [gammas[blend]], "cv": None})
        return folds.predict(design, lambda rest: _fit(settled, rest, assign_folds(None, rest, rng), rng).predictor)

    def frozen(_: bool) -> dict[str, Any]:
        return {"lambdas": path.lambdas.tolist()} if isinstance(spec.lambdas, GeometricGrid) else {}

    predictor, estimates = _predictor(path, chosen, noise, design), coefficients[chosen]
    return Fit(
        summary, predictor, details, warnings, terms, estimates, held_out if folds.size else None, frozen,
        path=coefficients,
    )  # fmt: skip


def _tune(spec: Lasso, design: Design, folds: Folds, fold_errors: Floats) -> Tuning:
    if not folds.size:
        unknown = np.full(fold_errors.shape[-1], np.nan)
        return Tuning(unknown, unknown, unknown[:0], 0, 0)
    if spec.measure != "auc":
        means, spreads, weights = pool_errors(
            fold_errors, folds.assignments[None], design.weights, _by_row(design, folds)
        )
        best, simplest = choose_lambdas(means, spreads)
        return Tuning(means[0], spreads[0], weights[0], int(best[0]), int(simplest[0]))
    # A fold with a single class has no AUC.
    scored, fold_weights = np.flatnonzero(~np.isnan(fold_errors[0, :, 0, 0])), folds.totals(design.weights)
    means, spreads, _ = pool_errors(
        fold_errors.take(scored, 1), np.arange(scored.size)[None], fold_weights[scored], False
    )
    # Equal rankings give equal areas only up to the order of a sum.
    best, simplest = choose_lambdas(-means.round(13), spreads)
    return Tuning(means[0], spreads[0], fold_weights, int(best[0]), int(simplest[0]))


def repeat(spec: Lasso, design: Design, rngs: Iterator[Uniforms], draw: Drawing | None) -> Repeated | None:
    """With the lambdas fixed, only the folds vary: the full fit is made once, and the splits in one compiled loop."""
    if draw or not isinstance(spec.lambdas, list) or spec.family != "gaussian" or spec.relax:
        return None
    rows, lambdas = rows_of(design), np.sort(spec.lambdas)[::-1].copy()
    unsplit = Folds(np.zeros(design.y.size, np.int64), 0)
    if not gram_suits(rows, plain := _options(spec, design, unsplit, lambdas)):
        return None
    path = _onto_bounds(cross_validate(rows, unsplit.assignments[None], 0, plain), plain)
    every = [assign_folds(spec.cv, design, rng) for rng in rngs]
    folds, splits = every[0], np.array([each.assignments for each in every])
    options, step = _options(spec, design, folds, lambdas), max(MOST_ERRORS_AT_ONCE // (folds.size * lambdas.size), 1)
    pooled, violations = [], []
    for some in (splits[first : first + step] for first in range(0, len(splits), step)):
        found = cross_validate(rows, some, folds.size, options)
        pooled.append(pool_errors(found.fold_errors, some, design.weights, _by_row(design, folds))[:2])
        violations += found.violations.tolist()
    means, spreads = map(np.concatenate, zip(*pooled, strict=True))
    best, simplest = choose_lambdas(means, spreads)
    chosen = best if spec.select == "min" else simplest
    summary = _summary(path, chosen, best, simplest, means[np.arange(len(means)), chosen])

    @cache
    def warnings(best: int, chosen: int, violation: float) -> dict[str, str]:
        own = path._replace(violations=np.maximum(path.violations, violation))
        return path_warnings(spec, design, own, best, chosen)

    return Repeated(
        np.column_stack([*summary.values()]),
        path.coefficients[chosen, 0 if spec.intercept else 1 :],
        lambda place: _predictor(path, chosen[place], None, design),
        list(map(warnings, best.tolist(), chosen.tolist(), violations)),
    )


def _by_row(design: Design, folds: Folds) -> bool:
    return design.y.size < FEWEST_ROWS_PER_FOLD * folds.size


def _options(spec: Lasso, design: Design, folds: Folds, lambdas: Floats) -> Options:
    measure = MAE if spec.measure == "mae" else MSE_BY_ROW if _by_row(design, folds) else MSE
    if named := list(spec.named_terms()):
        check_term_names(named, dict.fromkeys(design.terms + design.products))
    # As in glmnet, the factors are rescaled to sum to the number of terms.
    factors, bounds = _for_each_term(spec.penalty_factors, 1.0, design), NO_BOUNDS
    if spec.penalty_factors and factors.any():
        factors /= factors.mean()
    if spec.lower is not None or spec.upper is not None:
        bounds = np.array([_for_each_term(spec.lower, -np.inf, design), _for_each_term(spec.upper, np.inf, design)])
    return Options(
        spec.alpha, factors, spec.intercept, spec.standardize, lambdas,
        isinstance(spec.lambdas, GeometricGrid), measure, folds.in_order, design.spare_bytes, bounds,
    )  # fmt: skip


def _for_each_term(given: Mapping[str, float] | float | None, default: float, design: Design) -> Floats:
    """A column's or product's name covers all its levels, unless a level has a value of its own."""
    if isinstance(given, dict) and given:
        pairs = zip(design.terms, design.products, strict=True)
        return np.array([given.get(term, given.get(product, default)) for term, product in pairs])
    return np.full(len(design.terms), given if isinstance(given, float) else default)


def _onto_bounds(path: Path, options: Options) -> Path:
    """The way through the solver's units and back leaves a slope a rounding away from its bound."""
    for bounds in options.bounds if options.bounds.size else ():
        slopes = path.coefficients[:, 1:]
        np.copyto(slopes, bounds, where=np.isclose(slopes, bounds, rtol=1e-14, atol=0))
    return path


def _summary(path: Path, chosen: Any, best: Any, simplest: Any, cv_error: Any) -> dict[str, Any]:
    """For one place on the path, or for arrays of them."""
    mse = path.mse[chosen]
    return {
        "lambda": path.lambdas[chosen],
        "lambda_min": path.lambdas[best],
        "lambda_1se": path.lambdas[simplest],
        "cv_error": cv_error,
        "nonzero": path.nonzero[chosen],
        "mse": mse,
        "r_squared": 1 - mse / (path.scales[-1] ** 2 or np.nan),
    }


def _predictor(path: Path, chosen: int, noise: float | None, design: Design) -> Linear:
    level, slopes = float(path.coefficients[chosen, 0]), path.coefficients[chosen, 1:]
    return Linear(noise, design.y.size - 1, level, slopes, family=design.family)


def _lambdas(spec: Lasso, design: Design, rng: Uniforms) -> Floats:
    """Descending: the lambdas themselves or, for glmnet's grid, their ratios to the largest."""
    grid = spec.lambdas
    if isinstance(grid, GeometricGrid):
        ratio = grid.min_ratio or (1e-2 if design.y.size < len(design.terms) else 1e-4)
        return np.exp(np.arange(grid.count, dtype=np.float64) * (math.log(ratio) / max(grid.count - 1, 1)))
    if isinstance(grid, ExponentialGrid):
        grid = (-np.log1p(-rng.random(grid.count)) / grid.rate).tolist()
    return np.array(sorted(grid, reverse=True), float)
