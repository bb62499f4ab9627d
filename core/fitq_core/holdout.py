"""How well a fit predicts rows that it has not seen."""

from typing import Any

import numpy as np

from fitq_core.arrays import Floats, Ints
from fitq_core.kinds.base import Fit, scores
from fitq_core.measures import error
from fitq_core.predictors.base import Predictor
from fitq_core.response import read_response
from fitq_core.set_up import Setup

MEASURES = {"binomial": ("deviance", "class", "auc"), "poisson": ("deviance",)}


def _response(setup: Setup, rows: Ints) -> Floats:
    """Beside the training rows, so that classes are coded alike and a third one is refused."""
    if setup.design.family == "gaussian":
        return setup.table.values(setup.request.response)[rows]
    training = setup.selection.rows
    both = np.append(rows, np.arange(setup.design.y.size) if training is None else training)
    return read_response(setup.request, setup.table, both)[0][: rows.size]


class Scorer:
    """Some rows of the table, less those with an unseen level, read once for any number of fits."""

    def __init__(self, setup: Setup, rows: Ints) -> None:
        self._new = new = setup.inputs.read(setup.table, rows, None)
        self._y, self._family, weights = _response(setup, new.rows), setup.design.family, setup.request.weights
        self._weights = np.ones(new.rows.size) if weights is None else setup.table.values(weights)[new.rows]

    def score(self, predictor: Predictor) -> dict[str, Any]:
        y, weights, predicted = self._y, self._weights, predictor.means(self._new.blocks())
        known = ~np.isnan(predicted)
        found = {"rows": int(np.count_nonzero(known)), **scores(y, predicted, weights)}
        for measure in MEASURES.get(self._family, ()):
            scored = y[known], predicted[known], weights[known]
            found[measure] = error(measure, self._family, *scored) if known.any() else None
        return found


def score_holdout(setup: Setup, column: str, fit: Fit) -> list[dict[str, Any]]:
    """A set of scores for each value of the column. What limits them goes into the fit's warnings."""
    table, held_out = setup.table, setup.selection.held_out
    values, is_number = table.values(column)[held_out], table.facts.by_name[column].type == "number"
    sets: list[dict[str, Any]] = [
        {"value": value if is_number else table.level_name(column, value)}
        | Scorer(setup, held_out[values == value]).score(fit.predictor)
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
