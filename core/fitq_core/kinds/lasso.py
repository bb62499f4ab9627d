"""Lasso, elastic net and ridge: for many candidate terms, of which few matter or many are correlated."""

import math
from collections.abc import Collection, Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.random import Generator

from fitq_core.arrays import Floats
from fitq_core.design import Design
from fitq_core.folds import Folds, assign_folds
from fitq_core.kinds.base import INTERCEPT, Fit, Repeated, WarmUps, rows_of, term_rows
from fitq_core.predictors.linear import Linear
from fitq_core.solvers.elastic_net import choose_lambdas, cross_validate, gram_suits, pool_errors
from fitq_core.solvers.objective import MAE, MSE, MSE_BY_ROW, Options, Path
from fitq_core.terms import check_term_names
from fitq_schemas.lasso import ExponentialGrid, GeometricGrid, Lasso
from fitq_schemas.problems import listing

# With fewer rows in a fold, cv.glmnet takes its standard error over rows.
FEWEST_ROWS_PER_FOLD = 3
WORST_SILENT_VIOLATION = 1e-8
MOST_ERRORS_AT_ONCE = 2**17
WARM_UPS: WarmUps = [
    (rows, columns, {"model": {"kind": "lasso", "alpha": alpha, "lambdas": {"count": 5}, "cv": {"folds": 2}}})
    for rows, columns, alpha in ((30, 3, 1.0), (6, 60, 1.0), (6, 60, 0.01), (6, 60, 0.0))
]


def fit(spec: Lasso, design: Design, rng: Generator) -> Fit:
    """Minimise mse / 2 + lam * (alpha * |b|_1 + (1 - alpha) * |b|^2 / (2 sd(y))), as glmnet does."""
    folds = assign_folds(spec.cv, design, rng)
    options, splits = _options(spec, design, folds, _lambdas(spec, design, rng)), folds.assignments[None]
    path = cross_validate(rows_of(design), splits, folds.size, options)

    best = simplest = 0
    errors = std_errors = np.full(path.lambdas.size, np.nan)
    if folds.size:
        means, spreads, fold_weights = pool_errors(path.fold_errors, splits, design.weights, _by_row(design, folds))
        errors, std_errors = means[0], spreads[0]
        best, simplest = (int(places[0]) for places in choose_lambdas(means, spreads))
    chosen = best if spec.select == "min" else simplest
    summary = {name: value.item() for name, value in _summary(path, chosen, best, simplest, errors[chosen]).items()}
    noise = summary["cv_error"] if folds.size else None
    if not folds.size:
        summary |= dict.fromkeys(("lambda_min", "lambda_1se", "cv_error"))
    elif spec.measure == "mae":
        noise = float(path.fold_errors[0, :, 1, chosen].sum() / fold_weights.sum())
    terms = [INTERCEPT, *design.terms] if spec.intercept else design.terms
    coefficients = path.coefficients[:, 0 if spec.intercept else 1 :]

    def details(include: Collection[str]) -> dict[str, Any]:
        lists = {"lambda": path.lambdas, "nonzero": path.nonzero, "mse": path.mse}
        lists |= {"cv_error": errors, "cv_std_error": std_errors}
        if "path_coefficients" in include:
            lists["coefficients"] = np.ascontiguousarray(coefficients)
        cv = None
        if folds.size:
            cv = folds.report(path.fold_errors[0, :, 0, chosen] / fold_weights[0], "folds" in include)
        return {"coefficients": term_rows(terms, estimate=coefficients[chosen]), "path": lists, "cv": cv}

    def held_out() -> Floats:
        settled = spec.model_copy(update={"lambdas": [summary["lambda"]], "cv": None})
        return folds.predict(design, lambda training: fit(settled, training, rng).predictor)

    def frozen(_: bool) -> dict[str, Any]:
        return {"lambdas": path.lambdas.tolist()} if isinstance(spec.lambdas, GeometricGrid) else {}

    predictor, warnings = _predictor(path, chosen, noise, design), _warnings(spec, design, path, best, chosen)
    return Fit(
        summary, predictor, details, warnings, terms, coefficients[chosen], held_out if folds.size else None, frozen
    )


def repeat(spec: Lasso, design: Design, rngs: Iterator[Generator]) -> Repeated | None:
    """With the lambdas fixed, only the folds vary: the full fit is made once, and the splits in one compiled loop."""
    if not isinstance(spec.lambdas, list):
        return None
    rows, lambdas = rows_of(design), np.sort(spec.lambdas)[::-1].copy()
    unsplit = Folds(np.zeros(design.y.size, np.int64), 0)
    if not gram_suits(rows, plain := _options(spec, design, unsplit, lambdas)):
        return None
    path = cross_validate(rows, unsplit.assignments[None], 0, plain)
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
        return _warnings(spec, design, path._replace(violations=np.maximum(path.violations, violation)), best, chosen)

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
    return Options(
        spec.alpha, _penalty_factors(spec, design), spec.intercept, spec.standardize, lambdas,
        isinstance(spec.lambdas, GeometricGrid), measure, folds.in_order, design.spare_bytes,
    )  # fmt: skip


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
    return Linear(noise, design.y.size - 1, float(path.coefficients[chosen, 0]), path.coefficients[chosen, 1:])


def _penalty_factors(spec: Lasso, design: Design) -> Floats:
    """Rescaled to sum to the number of terms, as in glmnet."""
    given = spec.penalty_factors
    if not given:
        return np.ones(len(design.terms))
    check_term_names(spec.named_terms(), dict.fromkeys(design.terms + design.products))
    pairs = zip(design.terms, design.products, strict=True)
    factors = np.array([given.get(term, given.get(product, 1.0)) for term, product in pairs])
    return factors / factors.mean() if factors.mean() else factors


def _lambdas(spec: Lasso, design: Design, rng: Generator) -> Floats:
    """Descending: the lambdas themselves or, for glmnet's grid, their ratios to the largest."""
    grid = spec.lambdas
    if isinstance(grid, GeometricGrid):
        ratio = grid.min_ratio or (1e-2 if design.y.size < len(design.terms) else 1e-4)
        return np.exp(np.arange(grid.count, dtype=np.float64) * (math.log(ratio) / max(grid.count - 1, 1)))
    if isinstance(grid, ExponentialGrid):
        grid = (-np.log1p(-rng.random(grid.count)) / grid.rate).tolist()
    return np.array(sorted(grid, reverse=True), float)


def _warnings(spec: Lasso, design: Design, path: Path, best: int, chosen: int) -> dict[str, str]:
    found, rows = {}, design.y.size
    if np.count_nonzero(path.scales) < path.scales.size:
        if constants := [design.terms[j] for j in np.flatnonzero(path.scales[:-1] == 0)]:
            found["constant_column"] = f"these terms are constant in the rows used, and get 0: {listing(constants)}"
        if not path.scales[-1]:
            found["constant_response"] = "the response is constant in the rows used, so every slope is 0"
    if path.lambdas[chosen] == 0 and path.scales[-1] and np.count_nonzero(path.scales[:-1]) + spec.intercept > rows:
        found["not_unique"] = (
            "at lambda 0 with more terms than rows, many sets of coefficients fit equally well; use a positive lambda"
        )
    if best == spec.lambda_count - 1 > 0 and path.lambdas[best] > 0:
        found["lambda_at_edge"] = (
            'the smallest lambda has the lowest error, so a smaller one may do better; give smaller "lambdas" '
            'or a smaller "min_ratio"'
        )
    if path.violations[0] > WORST_SILENT_VIOLATION:
        found["not_converged"] = (
            f"the optimality conditions are missed by {path.violations[0]:.1e} of a correlation, because some terms "
            "are nearly dependent; remove them or use larger lambdas"
        )
    return found
