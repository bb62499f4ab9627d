"""One fit, repeated. A repetition's row of numbers is its summary, then its estimates, then its predictions."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fitq_core.admission import check_kept_numbers, check_varies
from fitq_core.arrays import Floats
from fitq_core.batch import Chunk
from fitq_core.figures import of_batch
from fitq_core.fitting import PREDICT_DATA, Outcome, fit_model, notices
from fitq_core.holdout import Scorer
from fitq_core.kinds import kind_module
from fitq_core.kinds.base import term_rows
from fitq_core.packing import Tree
from fitq_core.predictors.base import Predictor
from fitq_core.randomness import Uniforms, streams
from fitq_core.resampling import resampler
from fitq_core.set_up import Setup, set_up
from fitq_core.spreads import spreads
from fitq_core.table import Tables
from fitq_schemas.monte_carlo import Bootstrap, BySeed, Noise
from fitq_schemas.problems import Notice, Refusal, listing
from fitq_schemas.requests import MonteCarloRequest
from fitq_schemas.settings import Settings

FAILED = "failed:"
HOLDOUT_MSE = "holdout_mse"
MERGE_BYTES = 120 * 10**6
CELLS_AT_ONCE = 2**20
LOST_TERM = "the rows drawn cannot estimate every term, as when they lack a level; merge rare levels"
BANDS = ("mean", "sd", "lower", "upper")


def _plan(request: MonteCarloRequest, setup: Setup, settings: Settings) -> Tree:
    """Fit all rows once, for what the repetitions share."""
    design, vary = setup.design, request.vary
    check_varies(request, design.unit_count)
    fit = fit_model(request.model, design, Uniforms(request.seed))
    mean, sd = np.empty(0), 0.0
    if isinstance(vary, Noise):
        if vary.mean is None:
            mean = fit.predictor.means(design.blocks())
        else:
            rows = setup.selection.rows
            mean = setup.table.values(vary.mean)[slice(None) if rows is None else rows]
        variance = fit.summary["mse"] if fit.predictor.noise is None else fit.predictor.noise
        sd = vary.sd or (variance or 0) ** 0.5
        if np.isnan(mean).any() or (design.family == "gaussian" and not sd > 0):
            detail = 'the fit to all rows leaves no noise to simulate from; give "mean" and "sd"'
            raise Refusal("nothing_to_vary", detail, at="/vary")
    statistics = [*fit.summary, *([HOLDOUT_MSE] if request.holdout else [])]
    table, rows = setup.to_predict()
    predictions = 0 if request.predict is None else table.facts.rows if rows is None else rows.size
    check_kept_numbers(request, len(statistics) + len(fit.terms) + predictions, settings)
    model = request.model.model_dump() | fit.frozen(isinstance(vary, Bootstrap))
    found = {"terms": fit.terms, "unestimated": int(np.isnan(fit.estimates).sum()), "said": fit.warnings}
    return {"model": model, "statistics": statistics, "mean": mean, "sd": sd} | found


class MonteCarlo:
    def __init__(self, request: MonteCarloRequest, tables: Tables, settings: Settings, plan: Tree | None) -> None:
        self._request = request
        self._setup = setup = set_up(request, tables, settings)
        self.plan = plan = plan or _plan(request, setup, settings)
        self._model = request.model.model_validate(plan["model"])
        self._draw = resampler(request.vary, setup.design, plan["mean"], plan["sd"])
        self._new = None
        if request.predict is not None:
            table, rows = setup.to_predict()
            setup.inputs.check(table.facts, PREDICT_DATA)
            self._new = setup.inputs.read(table, rows, PREDICT_DATA)
        self._scorer = Scorer(setup, setup.selection.held_out) if request.holdout else None
        self._terms_from = len(plan["statistics"])
        self._predictions_from = self._terms_from + len(plan["terms"])
        self._width = self._predictions_from + (self._new.rows.size if self._new else 0)

    @property
    def total(self) -> int:
        return self._request.repetitions

    def run(self, first: int, last: int) -> Chunk:
        step = max(CELLS_AT_ONCE // self._setup.design.y.size, 1)
        return Chunk.joined(self._run(start, min(start + step, last)) for start in range(first, last, step))

    def _run(self, first: int, last: int) -> Chunk:
        chunk = Chunk(np.full((last - first, self._width), np.nan))
        model, seed, values = self._model, self._request.seed, chunk.values
        repeat = getattr(kind_module(model.kind), "repeat", None)
        repeated = repeat and repeat(model, self._setup.design, streams(seed, range(first, last)), self._draw)
        left = range(first, last) if not repeated else [first + place for place in sorted(repeated.skipped)]
        if repeated:
            values[:, : repeated.summaries.shape[1]] = repeated.summaries
            values[:, self._terms_from : self._predictions_from] = repeated.estimates
            for place, warnings in enumerate(repeated.warnings):
                if place not in repeated.skipped:
                    chunk.note_each(warnings)
                    if self._new or self._scorer:
                        self._predict(repeated.predictor(place), values[place])
        for number, rng in zip(left, streams(seed, left), strict=True):
            values[number - first] = np.nan
            chunk.note_each(self._fit(rng, values[number - first]))
        return chunk

    def _fit(self, rng: Uniforms, row: Floats) -> dict[str, str]:
        """Fill in one repetition's row, and return its warnings or why it failed."""
        design = self._setup.design
        try:
            fit = fit_model(self._model, self._draw(rng).of(design) if self._draw else design, rng)
        except Refusal as refusal:
            return {FAILED + refusal.code: refusal.detail}
        # The other terms would silently change their meaning, as contrasts to another level.
        if np.count_nonzero(np.isnan(fit.estimates)) > self.plan["unestimated"]:
            return {FAILED + "lost_term": LOST_TERM}
        row[: len(fit.summary)] = np.array([*fit.summary.values()], float)
        row[self._terms_from : self._predictions_from] = fit.estimates
        self._predict(fit.predictor, row)
        return fit.warnings

    def _predict(self, predictor: Predictor, row: Floats) -> None:
        if self._scorer:
            mse = self._scorer.score(predictor)["mse"]
            row[self._terms_from - 1] = np.nan if mse is None else mse
        if self._new:
            row[self._predictions_from :] = predictor.means(self._new.blocks())

    def _gather(self, chunks: Iterator[Chunk], columns: slice) -> Chunk:
        """Some numbers of every repetition, transposed: a row for each number."""
        whole, done = Chunk(np.empty((columns.stop - columns.start, self.total))), 0
        for chunk in chunks:
            whole.values[:, done : done + len(chunk.values)] = chunk.values[:, columns].T
            whole.take_notes(chunk)
            done += len(chunk.values)
        return whole

    def merge(self, chunks: Callable[[], Iterator[Chunk]]) -> Outcome:
        request, names = self._request, self.plan["statistics"]
        step, parts = max(MERGE_BYTES // (8 * self.total), len(names)), []
        for start in range(0, self._width, step):
            whole = self._gather(chunks(), slice(start, min(start + step, self._width)))
            parts.append(spreads(whole.values))
            if start == 0:
                notes, every = whole.notes, dict(zip(names, whole.values[: len(names)].copy(), strict=True))
            del whole
        found = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        failed = sum(count for subject, (count, _) in notes.items() if subject.startswith(FAILED))

        statistics: dict[str, dict[str, Any]] = {}
        for place, name in enumerate(names):
            statistics[name] = {key: float(found[key][place]) for key in (*BANDS, "mc_error", "median")}
            if "values" in request.include:
                statistics[name]["values"] = every[name]
        terms = slice(self._terms_from, self._predictions_from)
        selected = found["nonzero"][terms] / (self.total - failed or np.nan)
        result: dict[str, Any] = {
            "kind": request.model.kind,
            "rows": self._setup.row_counts,
            "repetitions": self.total,
            "failed": failed,
            "statistics": statistics,
            "coefficients": term_rows(self.plan["terms"], **{k: found[k][terms] for k in BANDS}, selected=selected),
        }
        if self._new:
            result["predictions"] = {key: self._new.spread_out(found[key][terms.stop :]) for key in BANDS}
        warnings = self._warnings(notes, found["count"], self.total - failed)
        figures = of_batch(every, result)
        result |= {"centers": self._setup.design.layout.centers, "warnings": warnings, "plots": figures.names}
        return Outcome(result, lambda: {"figures": figures.data()})

    def _warnings(self, notes: dict[str, tuple[int, str]], defined: Floats, succeeded: int) -> list[Notice]:
        request, found = self._request, self._setup.selection.warnings | self.plan["said"]
        causes = []
        for subject, (count, detail) in sorted(notes.items()):
            if subject.startswith(FAILED):
                causes.append(f"{count:,} with {subject.removeprefix(FAILED)} (the first: {detail})")
            else:
                found[subject] = f"in {count:,} of {self.total:,} repetitions, {detail}"
        if causes:
            found["failed_repetitions"] = f"some repetitions failed and are in no statistic: {'; '.join(causes)}"
        names = [*self.plan["statistics"], *self.plan["terms"]]
        lacking = [name for name, count in zip(names, defined, strict=False) if count < max(succeeded, 2)]
        if (defined[len(names) :] < succeeded).any():
            lacking.append("predictions")
        if lacking:
            found["undefined_statistic"] = (
                f"{listing(lacking)} lack a value in some repetitions, or have fewer than two; "
                "their figures are over the repetitions that have one, and null where those are too few"
            )
        if isinstance(request.vary, BySeed) and request.model.folds_only_score:
            found["only_folds_vary"] = (
                'the seed changes only the folds, so the estimates never vary; "vary" by "bootstrap" for their spread'
            )
        if request.model.is_selective:
            found["not_confidence_limits"] = (
                '"lower" and "upper" show how the estimate varies; this model is biased on purpose, '
                "so they are not confidence limits"
            )
        if request.predict and (request.predict.interval != "none" or request.predict.draws):
            found["interval_ignored"] = 'the bands of a batch come from its repetitions, not from "interval" or "draws"'
        return notices(found)
