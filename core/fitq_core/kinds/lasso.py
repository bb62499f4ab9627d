"""Lasso, elastic net and ridge: for many candidate terms, of which few matter or many are correlated."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.random import Generator

from fitq_core.arrays import Floats
from fitq_core.design import Design
from fitq_core.folds import assign_folds
from fitq_core.solvers.elastic_net import cross_validate, pool_errors
from fitq_core.solvers.moments import Rows
from fitq_core.solvers.objective import MAE, MSE, MSE_BY_ROW, Options, Path
from fitq_core.terms import check_term_names
from fitq_schemas.jobs import Extra
from fitq_schemas.lasso import ExponentialGrid, GeometricGrid, Lasso, LassoPath, LassoSummary
from fitq_schemas.problems import quoted
from fitq_schemas.results import Notice

# With fewer rows in a fold, cv.glmnet takes its standard error over rows.
FEWEST_ROWS_PER_FOLD = 3
WORST_SILENT_VIOLATION = 1e-8


def fit(spec: Lasso, design: Design, rng: Generator, include: Collection[Extra]) -> dict[str, Any]:
    """Minimise mse / 2 + lam * (alpha * |b|_1 + (1 - alpha) * |b|^2 / (2 sd(y))), as glmnet does."""
    folds = assign_folds(spec.cv, design, rng)
    by_row = design.y.size < FEWEST_ROWS_PER_FOLD * folds.size
    measure = MAE if spec.measure == "mae" else MSE_BY_ROW if by_row else MSE
    options = Options(
        spec.alpha, _penalty_factors(spec, design), spec.intercept, spec.standardize, _lambdas(spec, design, rng),
        isinstance(spec.lambdas, GeometricGrid), measure, design.spare_bytes,
    )  # fmt: skip
    rows = Rows(design.matrix, design.places, design.y, design.weights)
    path = cross_validate(rows, folds.assignments, folds.size, options)

    lambdas: list[float] = path.lambdas.tolist()
    errors: list[float | None] = [None] * len(lambdas)
    std_errors = errors
    best = simplest = chosen = 0
    if folds.size:
        mean, spread, by_fold = pool_errors(path.fold_errors, folds.assignments, design.weights, by_row)
        errors, std_errors = mean.tolist(), spread.tolist()
        best = int(mean.argmin())
        simplest = int((mean <= mean[best] + spread[best]).argmax())
        chosen = best if spec.select == "min" else simplest

    lists: LassoPath = {
        "lambda": lambdas,
        "nonzero": (path.coefficients[:, 1:] != 0).sum(axis=1).tolist(),
        "mse": path.mse.tolist(),
        "cv_error": errors,
        "cv_std_error": std_errors,
    }
    null_mse = float(path.scales[-1]) ** 2
    summary: LassoSummary = {
        "lambda": lambdas[chosen],
        "lambda_min": lambdas[best] if folds.size else None,
        "lambda_1se": lambdas[simplest] if folds.size else None,
        "cv_error": errors[chosen],
        "nonzero": lists["nonzero"][chosen],
        "mse": lists["mse"][chosen],
        "r_squared": 1 - lists["mse"][chosen] / null_mse if null_mse else None,
    }
    terms = ["(Intercept)", *design.terms] if spec.intercept else design.terms
    coefficients = path.coefficients[:, 0 if spec.intercept else 1 :]
    estimates = coefficients[chosen].tolist()
    return {
        "summary": summary,
        "coefficients": [{"term": term, "estimate": value} for term, value in zip(terms, estimates, strict=True)],
        "path": {**lists, "coefficients": np.ascontiguousarray(coefficients)}
        if "path_coefficients" in include
        else lists,
        "cv": folds.report(by_fold[:, chosen], "folds" in include) if folds.size else None,
        "warnings": _warnings(spec, design, path, best, chosen),
    }


def _penalty_factors(spec: Lasso, design: Design) -> Floats:
    """Rescaled to sum to the number of terms, as in glmnet."""
    given = spec.penalty_factors
    if not given:
        return np.ones(len(design.terms))
    check_term_names(given, dict.fromkeys(design.terms + design.products), "penalty_factors")
    pairs = zip(design.terms, design.products, strict=True)
    factors = np.array([given.get(term, given.get(product, 1.0)) for term, product in pairs])
    return factors / factors.mean() if factors.mean() else factors


def _lambdas(spec: Lasso, design: Design, rng: Generator) -> Floats:
    """Descending: the lambdas themselves or, for glmnet's grid, their ratios to the largest."""
    grid = spec.lambdas
    if isinstance(grid, GeometricGrid):
        ratio = grid.min_ratio or (1e-2 if design.y.size < len(design.terms) else 1e-4)
        return np.exp(np.arange(grid.count, dtype=np.float64) * (math.log(ratio) / max(grid.count - 1, 1)))
    values = -np.log1p(-rng.random(grid.count)) / grid.rate if isinstance(grid, ExponentialGrid) else grid
    return np.sort(values)[::-1].copy()


def _warnings(spec: Lasso, design: Design, path: Path, best: int, chosen: int) -> list[Notice]:
    found, rows = {}, design.y.size
    if not path.scales.all():
        if constants := [quoted(design.terms[j]) for j in np.flatnonzero(path.scales[:-1] == 0)]:
            names = ", ".join(constants[:10]) + (f" and {len(constants) - 10:,} more" if constants[10:] else "")
            found["constant_column"] = f"these terms are constant in the rows used, and get 0: {names}"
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
    if path.violation > WORST_SILENT_VIOLATION:
        found["not_converged"] = (
            f"the optimality conditions are missed by {path.violation:.1e} of a correlation, because some terms "
            "are nearly dependent; remove them or use larger lambdas"
        )
    return [{"code": code, "detail": detail} for code, detail in found.items()]
