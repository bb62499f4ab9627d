"""What a kind's `fit(spec, design, rng)` returns. Holdout, predictions and batches need nothing more."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from fitq_core.arrays import Floats
from fitq_core.design import Design
from fitq_core.predictors.base import Predictor
from fitq_core.solvers.moments import Rows

INTERCEPT = "(Intercept)"
# Small fits that reach all of a kind's kernels: rows, predictors (named "1", "2", ...), and fields of the request.
WarmUps = list[tuple[int, int, dict[str, Any]]]


@dataclass(slots=True)
class Fit:
    """Whatever a repetition of a batch does not need is a function, to be called only when it is wanted."""

    summary: Mapping[str, Any]
    predictor: Predictor
    # The rest of the result, given the request's `include`.
    details: Callable[[Collection[str]], dict[str, Any]]
    warnings: dict[str, str]
    terms: list[str] = field(default_factory=list)
    estimates: Floats = field(default_factory=lambda: np.empty(0))
    # Each row's prediction by the fit without its fold.
    held_out: Callable[[], Floats] | None = None
    # The options that a batch's repetitions take from this fit, given whether they have copies of rows.
    frozen: Callable[[bool], dict[str, Any]] = lambda _: {}
    # A row of estimates for each lambda.
    path: Floats | None = None


class Repeated(NamedTuple):
    """What a kind's optional `repeat(spec, design, rngs, draw)` returns, or None: many fits at once, a row for each.

    `draw(rng)` comes first for each, and says how its data differ; without it, only the seed varies.
    """

    summaries: Floats
    estimates: Floats
    predictor: Callable[[int], Predictor]
    warnings: list[dict[str, str]]
    # The rows that it leaves to `fit`.
    skipped: Collection[int] = ()


def rows_of(design: Design) -> Rows:
    return Rows(design.matrix, design.places, design.y, design.weights)


def term_rows(terms: list[str], **columns: Floats) -> list[dict[str, Any]]:
    """The `coefficients` of a result."""
    rows: list[dict[str, Any]] = [{"term": term} for term in terms]
    for name, values in columns.items():
        for row, value in zip(rows, values.tolist(), strict=True):
            row[name] = value
    return rows


def scores(y: Floats, fitted: Floats, weights: Floats) -> dict[str, float | None]:
    """The weighted `mse` and `r_squared`, over the rows that have a fitted value."""
    if np.isnan(fitted).any():
        known = ~np.isnan(fitted)
        y, fitted, weights = y[known], fitted[known], weights[known]
    if not y.size:
        return {"mse": None, "r_squared": None}
    total, shifted = weights.sum(), y - y[0]
    mse = float(weights @ (y - fitted) ** 2 / total)
    variance = float(weights @ (shifted - weights @ shifted / total) ** 2 / total)
    return {"mse": mse, "r_squared": 1 - mse / variance if variance else None}
