"""A whole fit: choose the rows, build the design, call the model's kind, and add what all kinds share."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fitq_core.design import Design
from fitq_core.figures import of_fit
from fitq_core.holdout import score_holdout
from fitq_core.kinds import kind_module
from fitq_core.kinds.base import Fit
from fitq_core.packing import Tree
from fitq_core.prediction import Fitted
from fitq_core.randomness import Uniforms
from fitq_core.set_up import Setup, set_up
from fitq_core.table import Tables, table_of
from fitq_schemas.kinds import AnyModel
from fitq_schemas.problems import Notice
from fitq_schemas.requests import FitRequest, PredictRequest
from fitq_schemas.settings import Settings

PREDICT_DATA = "/predict/data"


class Outcome(NamedTuple):
    """Bulky parts of the result stay numpy arrays, which orjson writes with null for NaN."""

    result: dict[str, Any]
    # What the job keeps beside its result, to predict and plot from.
    kept: Callable[[], Tree] = dict


def fit_model(spec: AnyModel, design: Design, rng: Uniforms) -> Fit:
    fit: Fit = kind_module(spec.kind).fit(spec, design, rng)
    return fit


def notices(warnings: dict[str, str]) -> list[Notice]:
    return [{"code": code, "detail": detail} for code, detail in warnings.items()]


def run_fit(request: FitRequest, tables: Tables, settings: Settings) -> Outcome:
    setup = set_up(request, tables, settings)
    fit = fit_model(request.model, setup.design, Uniforms(request.seed))
    result: dict[str, Any] = {"kind": request.model.kind, "rows": setup.row_counts, "summary": fit.summary}
    result |= fit.details(request.include)
    if request.holdout is not None:
        result["holdout"] = score_holdout(setup, request.holdout.column, fit)
    if "residuals" in request.include:
        result["residuals"] = _residuals(setup, fit)
    if request.predict is not None:
        fitted, options = Fitted(setup.inputs, fit.predictor), request.predict
        if options.seed is None:
            options = options.model_copy(update={"seed": request.seed})
        result["predictions"] = fitted.predict(options, *setup.to_predict(), PREDICT_DATA)
        if fit.predictor.why_null:
            _warn_of_nulls(result["predictions"], fit, *fit.predictor.why_null)
    fit.warnings = setup.selection.warnings | fit.warnings
    figures = of_fit(setup, fit, result)
    result |= {"centers": setup.design.layout.centers, "warnings": notices(fit.warnings), "plots": figures.names}
    return Outcome(result, lambda: Fitted(setup.inputs, fit.predictor).plain() | {"figures": figures.data()})


def run_predict(request: PredictRequest, tables: Tables, kept: Tree) -> Outcome:
    return Outcome({"predictions": Fitted.load(kept).predict(request, table_of(request.data, tables), None, "/data")})


def _warn_of_nulls(predictions: dict[str, Any], fit: Fit, code: str, cause: str) -> None:
    # A row with a gap has no prediction either, and no flag.
    flags = predictions["extrapolated"]
    if count := sum(flags[row] is not None for row in np.flatnonzero(np.isnan(predictions["mean"]))):
        fit.warnings[code] = f"{count:,} predictions are null, as {cause}"


def _residuals(setup: Setup, fit: Fit) -> dict[str, Any]:
    design, rows = setup.design, setup.selection.rows
    fitted = fit.predictor.means(design.blocks())
    lists = {"row": (np.arange(fitted.size) if rows is None else rows) + 1, "fitted": fitted}
    return lists | {"residual": design.y - fitted} | ({"held_out": fit.held_out()} if fit.held_out else {})
