"""Models ranked on the same folds, each tuned inside the training rows alone.

A piece of the batch is one model on one fold, whose row starts with its error. With a single numeric predictor, a
last round fits each model to all rows, and the rest of that row is its curve.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fitq_core.admission import admit
from fitq_core.arrays import Floats
from fitq_core.batch import Chunk
from fitq_core.design import Design, build_design
from fitq_core.entries import entry, frame, measure_of, pointing_to
from fitq_core.figures import of_comparison
from fitq_core.fitting import Outcome, fit_model, notices
from fitq_core.folds import assign_folds
from fitq_core.measures import error, is_impossible
from fitq_core.packing import Tree
from fitq_core.randomness import Uniforms, streams
from fitq_core.response import family_of
from fitq_core.roles import assign_roles
from fitq_core.set_up import set_up
from fitq_core.table import Tables, table_of
from fitq_schemas.compare import Rank, Unranked
from fitq_schemas.problems import Refusal, listing, pointer, quoted
from fitq_schemas.requests import CompareRequest
from fitq_schemas.settings import Settings

CURVE_POINTS = 200
# The models' designs are kept from fold to fold while they take no more than this.
KEPT_BYTES = 30 * 10**6
IMPOSSIBLE = (
    "it predicts a count or a probability under which a held-out row could not occur, and one such row can "
    'outweigh all others in the deviance; compare by "measure": "mse" too'
)
FAILED, WARNED = "failed", "warned"


class Comparison:
    def __init__(self, request: CompareRequest, tables: Tables, settings: Settings, plan: Tree | None) -> None:
        self.plan: Tree = {}
        self._designs: dict[str, Design] = {}
        self._request, self._settings, self._names = request, settings, list(request.models)
        shared = frame(request, table_of(request.data, tables).facts, settings)
        with pointing_to(""):
            self._setup = set_up(shared, tables, settings)
        design = self._setup.design
        self._folds = assign_folds(request.cv, design, Uniforms(request.seed))
        self._family = family_of(shared)
        self._measure = measure_of(request, self._family)
        has_curve = len(design.layout.predictors) == 1 and not design.layout.levels
        self._grid = np.linspace(design.term(0).min(), design.term(0).max(), CURVE_POINTS) if has_curve else np.empty(0)

    @property
    def total(self) -> int:
        return len(self._names) * (self._folds.size + bool(self._grid.size))

    def _design(self, name: str) -> Design:
        design = self._designs.get(name) or self._build(name)
        if (design.matrix.nbytes + design.y.nbytes + design.weights.nbytes) * len(self._names) <= KEPT_BYTES:
            self._designs[name] = design
        return design

    def _build(self, name: str) -> Design:
        table, shared = self._setup.table, self._setup.design
        request = entry(self._request, name, table.facts)
        admit(request, table.facts, None, self._settings)
        design = build_design(
            request, assign_roles(request, table.facts), table, self._setup.selection.rows, self._settings
        )
        if not np.array_equal(design.y, shared.y):
            raise Refusal("conflicting_roles", 'it models another class than the others do; give all the same "event"')
        if design.fold_values is not None and np.isnan(design.fold_values).any():
            raise Refusal("missing_value", "the column of its own folds has gaps; fill them", at="/model/cv")
        return design

    def _piece(self, name: str, fold: int, row: Floats) -> dict[str, str]:
        design, model = self._design(name), self._request.models[name]
        if model.folds_only_score:
            model = model.model_copy(update={"cv": None})
        rng = next(streams(self._request.seed, [fold]))
        if fold == self._folds.size:
            row[1:] = fit_model(model, design, rng).predictor.mean(
                design.layout.matrix(lambda _: self._grid, CURVE_POINTS)
            )
            return {}
        training, held_out = map(design.take, self._folds.split(fold))
        fit = fit_model(model, training, rng)
        predicted = fit.predictor.means(held_out.blocks())
        if not np.isfinite(predicted).all():
            raise Refusal(
                "no_prediction", "it has no prediction for some held-out rows; smooth more, or use other folds"
            )
        row[0] = error(self._measure, self._family, held_out.y, predicted, held_out.weights)
        if self._measure == "deviance" and is_impossible(self._family, held_out.y, predicted):
            return fit.warnings | {"impossible_prediction": IMPOSSIBLE}
        return fit.warnings

    def run(self, first: int, last: int) -> Chunk:
        chunk = Chunk(np.full((last - first, 1 + self._grid.size), np.nan))
        for piece, row in enumerate(chunk.values, first):
            fold, place = divmod(piece, len(self._names))
            try:
                with pointing_to(pointer("models", self._names[place])):
                    for code, detail in self._piece(self._names[place], fold, row).items():
                        chunk.note(f"{WARNED} {place} {code}", detail)
            except Refusal as refusal:
                if fold < self._folds.size:
                    chunk.note(f"{FAILED} {place} {refusal.code}", refusal.detail)
        return chunk

    def merge(self, chunks: Callable[[], Iterator[Chunk]]) -> Outcome:
        whole, folds = Chunk.joined(chunks()), self._folds.size
        values = whole.values.reshape(-1, len(self._names), 1 + self._grid.size)
        unranked: dict[str, Unranked] = {}
        warnings = notices(self._setup.selection.warnings)
        for subject, (count, detail) in sorted(whole.notes.items()):
            outcome, place, code = subject.split()
            name = self._names[int(place)]
            if outcome == FAILED:
                unranked.setdefault(name, {"name": name, "code": code, "detail": detail})
            else:
                warnings += notices({code: f"model {quoted(name)}, in {count:,} of {folds:,} folds: {detail}"})
        ranked = {name: values[:, place] for place, name in enumerate(self._names) if name not in unranked}
        if not ranked:
            first = unranked[self._names[0]]
            raise Refusal(first["code"], f"no model could be fitted; the first: {first['detail']}")
        if unranked:
            warnings += notices({"models_unranked": f'{listing([*unranked])} could not be fitted; see "unranked"'})

        errors = {name: own[:folds, 0] for name, own in ranked.items()}
        scored = np.isfinite([*errors.values()]).all(axis=0)
        if not scored.any():
            raise Refusal("undefined_measure", "no fold has both classes, so none has an AUC; use fewer folds")
        if not scored.all():
            detail = f"{folds - scored.sum():,} folds have no {self._measure} and are left out; use fewer folds"
            warnings += notices({"undefined_measure": detail})
        result: dict[str, Any] = {
            "rows": self._setup.row_counts,
            "measure": self._measure,
            "ranking": _rank(errors, self._folds.totals(self._setup.design.weights) * scored, self._measure == "auc"),
            "unranked": list(unranked.values()),
            "warnings": warnings,
        }
        curves = {name: own[-1, 1:].copy() for name, own in ranked.items()} if self._grid.size else {}
        figures = of_comparison(self._setup, self._grid, curves, result)
        return Outcome(result | {"plots": figures.names}, lambda: {"figures": figures.data()})


def _rank(errors: dict[str, Floats], weights: Floats, larger_is_better: bool) -> list[Rank]:
    scored = weights > 0

    def std_error(values: Floats) -> float | None:
        return float(values[scored].std(ddof=1) / scored.sum() ** 0.5) if scored.sum() > 1 else None

    pooled = {name: float(np.average(own[scored], weights=weights[scored])) for name, own in errors.items()}
    best, *_ = order = sorted(pooled, key=pooled.__getitem__, reverse=larger_is_better)
    return [
        {
            "name": name,
            "cv_error": pooled[name],
            "std_error": std_error(errors[name]),
            "difference": pooled[name] - pooled[best],
            "difference_std_error": std_error(errors[name] - errors[best]),
            "fold_errors": errors[name].tolist(),
        }
        for name in order
    ]
