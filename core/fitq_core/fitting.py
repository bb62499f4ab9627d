"""A whole fit: choose the rows, build the design, call the model's kind, and add what all kinds share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from fitq_core.arrays import Floats, Ints
from fitq_core.design import Design, build_design
from fitq_core.figures import of_fit
from fitq_core.inputs import Inputs
from fitq_core.kinds import kind_module
from fitq_core.kinds.base import Fit, scores
from fitq_core.measures import error
from fitq_core.packing import Tree
from fitq_core.prediction import Fitted
from fitq_core.predictors.base import Predictor
from fitq_core.randomness import generator
from fitq_core.response import read_response
from fitq_core.roles import assign_roles
from fitq_core.selection import Selection, select_rows
from fitq_core.table import Table, Tables, table_of
from fitq_schemas.kinds import AnyModel
from fitq_schemas.problems import Notice
from fitq_schemas.requests import FitRequest, ModelRequest, PredictRequest
from fitq_schemas.results import RowCounts
from fitq_schemas.settings import Settings

PREDICT_DATA = "/predict/data"
HOLDOUT_MEASURES = {"binomial": ("deviance", "class", "auc"), "poisson": ("deviance",)}


class Outcome(NamedTuple):
    """Bulky parts of the result stay numpy arrays, which orjson writes with null for NaN."""

    result: dict[str, Any]
    # What the job keeps beside its result, to predict and plot from.
    kept: Callable[[], Tree] = dict


def fit_model(spec: AnyModel, design: Design, rng: Generator) -> Fit:
    fit: Fit = kind_module(spec.kind).fit(spec, design, rng)
    return fit


def notices(warnings: dict[str, str]) -> list[Notice]:
    return [{"code": code, "detail": detail} for code, detail in warnings.items()]


@dataclass(frozen=True)
class Setup:
    """A request that `admit` passed, with its rows chosen and its design built."""

    request: ModelRequest
    tables: Tables
    table: Table
    selection: Selection
    design: Design

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs.of(self.request, self.table, self.selection.rows, self.design)

    @property
    def row_counts(self) -> RowCounts:
        return {"used": self.design.y.size, "dropped": self.selection.dropped, "held_out": self.selection.held_out.size}

    def to_predict(self) -> tuple[Table, Ints | None]:
        predict = self.request.predict
        if predict is None or predict.data is None:
            return self.table, self.selection.rows
        return table_of(predict.data, self.tables), None

    def score(self, predictor: Predictor, rows: Ints) -> dict[str, Any]:
        """How well it predicts these rows of the table, leaving out those with an unseen level."""
        new, request = self.inputs.read(self.table, rows, None), self.request
        predicted = predictor.means(new.blocks())
        weights = np.ones(predicted.size) if request.weights is None else new.values(request.weights)
        y, known, family = self._response(new.rows), ~np.isnan(predicted), self.design.family
        found = {"rows": int(np.count_nonzero(known)), **scores(y, predicted, weights)}
        for measure in HOLDOUT_MEASURES.get(family, ()):
            found[measure] = error(measure, family, y[known], predicted[known], weights[known]) if known.any() else None
        return found

    def _response(self, rows: Ints) -> Floats:
        """Beside the training rows, so that classes are coded alike and a third one is refused."""
        if self.design.family == "gaussian":
            return self.table.values(self.request.response)[rows]
        training = self.selection.rows
        both = np.append(rows, np.arange(self.design.y.size) if training is None else training)
        return read_response(self.request, self.table, both)[0][: rows.size]


def set_up(request: ModelRequest, tables: Tables, settings: Settings) -> Setup:
    table = table_of(request.data, tables)
    roles = assign_roles(request, table.facts)
    selection = select_rows(request, roles, table, settings)
    return Setup(request, tables, table, selection, build_design(request, roles, table, selection.rows, settings))


def run_fit(request: FitRequest, tables: Tables, settings: Settings) -> Outcome:
    setup = set_up(request, tables, settings)
    fit = fit_model(request.model, setup.design, generator(request.seed))
    result: dict[str, Any] = {"kind": request.model.kind, "rows": setup.row_counts, "summary": fit.summary}
    result |= fit.details(request.include)
    if request.holdout is not None:
        result["holdout"] = _holdout(setup, request.holdout.column, fit)
    if "residuals" in request.include:
        result["residuals"] = _residuals(setup, fit)
    if request.predict is not None:
        fitted, options = Fitted(setup.inputs, fit.predictor), request.predict
        if options.seed is None:
            options = options.model_copy(update={"seed": request.seed})
        result["predictions"] = fitted.predict(options, *setup.to_predict(), PREDICT_DATA)
        if fit.predictor.form == "local":
            _warn_of_empty_windows(result["predictions"], fit)
    figures = of_fit(setup, fit, result)
    result |= {"centers": setup.design.layout.centers, "warnings": notices(fit.warnings), "plots": figures.names}
    return Outcome(result, lambda: Fitted(setup.inputs, fit.predictor).plain() | {"figures": figures.data()})


def run_predict(request: PredictRequest, tables: Tables, kept: Tree) -> Outcome:
    return Outcome({"predictions": Fitted.load(kept).predict(request, table_of(request.data, tables), None, "/data")})


def _warn_of_empty_windows(predictions: dict[str, Any], fit: Fit) -> None:
    # A row with a gap has no prediction either, and no flag.
    flags = predictions["extrapolated"]
    if count := sum(flags[row] is not None for row in np.flatnonzero(np.isnan(predictions["mean"]))):
        detail = f'{count:,} predictions are null, as their window holds no row; raise "span" or "bandwidth"'
        fit.warnings["empty_window"] = detail


def _holdout(setup: Setup, column: str, fit: Fit) -> list[dict[str, Any]]:
    table, held_out = setup.table, setup.selection.held_out
    values, is_number = table.values(column)[held_out], table.facts.by_name[column].type == "number"
    sets: list[dict[str, Any]] = [
        {"value": value if is_number else table.level_name(column, value)}
        | setup.score(fit.predictor, held_out[values == value])
        for value in np.unique(values).tolist()
    ]
    if not sets:
        fit.warnings["nothing_held_out"] = "every row is a training row, so none was scored; give some another value"
    if sets and (group := setup.request.group) is not None:
        groups = table.values(group)
        if split := np.intersect1d(groups[held_out], groups[setup.selection.rows]).size:
            fit.warnings["group_split"] = (
                f"{split:,} groups have rows both in training and held out, so the holdout may flatter the fit "
                "on new groups; hold out whole groups"
            )
    if unscored := held_out.size - sum(each["rows"] for each in sets):
        fit.warnings["holdout_rows_unscored"] = (
            f"{unscored:,} held-out rows have no prediction and were not scored, as when no training row has "
            "their level or lies in their window; move some such rows into training"
        )
    return sets


def _residuals(setup: Setup, fit: Fit) -> dict[str, Any]:
    design, rows = setup.design, setup.selection.rows
    fitted = fit.predictor.means(design.blocks())
    lists = {"row": (np.arange(fitted.size) if rows is None else rows) + 1, "fitted": fitted}
    return lists | {"residual": design.y - fitted} | ({"held_out": fit.held_out()} if fit.held_out else {})
