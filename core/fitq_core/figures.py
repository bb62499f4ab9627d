"""Which plots a result has, and the plain data that its job keeps in order to draw them.

Every job pays for this and few are ever plotted, so whatever the predictor can give later is left until then.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fitq_core.arrays import Floats, Ints, row_blocks
from fitq_core.design import Design
from fitq_core.kinds.base import INTERCEPT, Fit
from fitq_core.packing import Tree
from fitq_core.predictors.base import Predictor
from fitq_core.predictors.linear import Linear
from fitq_schemas.model import ModelWithTerms

if TYPE_CHECKING:
    from fitq_core.set_up import Setup

MOST_POINTS = 1000
MOST_PANELS = 9
MOST_PATHS = 20
MOST_TERMS = 30
MOST_BINS = 40
FEW_TERMS = 32
# Multiples of the golden ratio spread evenly, yet fall in step with no period that the rows may have.
SPREAD = np.arange(MOST_POINTS) * 0.6180339887498949 % 1


class Figures(NamedTuple):
    names: list[str]
    parts: Callable[[], Tree] = dict

    def data(self) -> Tree:
        return {"names": self.names} | self.parts()


def of_fit(setup: "Setup", fit: Fit, result: dict[str, Any]) -> Figures:
    layout, model = setup.design.layout, setup.request.model
    shown = []
    # Where a model has terms, its coefficients already tell each predictor's effect.
    if len(layout.predictors) == 1 or not isinstance(model, ModelWithTerms):
        smoothed_first = dict.fromkeys([smooth["column"] for smooth in result.get("smooths", ())] + layout.predictors)
        shown = [name for name in smoothed_first if name not in layout.levels][:MOST_PANELS]
    has_curve = shown and len(layout.predictors) == 1
    lambdas = result["path"]["lambda"] if "path" in result else (0,)
    has_path = lambdas[0] > lambdas[-1]
    has = {
        "curve": has_curve,
        "effects": shown and not has_curve,
        "prior": has_curve and model.has_draws,
        "posterior": has_curve and model.has_draws,
        "cv": has_path and model.folds is not None,
        "path": has_path,
        "gcv": len((result.get("search") or {}).get("gcv", ())) > 1,
        "selection": any("selected" in row for row in result.get("coefficients", ())[:1]),
        "actual_vs_predicted": True,
        "residuals": True,
    }
    names = [name for name, present in has.items() if present]
    return Figures(names, partial(_of_fit, setup, fit, result, shown, names))


def _of_fit(setup: "Setup", fit: Fit, result: dict[str, Any], shown: list[str], names: list[str]) -> Tree:
    design, model, rows = setup.design, setup.request.model, _some_rows(setup.design.y.size)
    kept = _points(setup, rows, shown) | {"summary": result["summary"], "seed": setup.request.seed}
    if shown:
        kept["intervals"] = [each for each in ("prediction", "confidence") if not model.why_no(each)]
        kept["knots"] = {smooth["column"]: smooth["knots"] for smooth in result.get("smooths", ())}
    if len(shown) < len(design.layout.predictors):
        kept["fitted"] = _means(fit.predictor, design, rows)
    if "effects" in names:
        kept["typical"] = {name: _typical(setup, name, rows) for name in design.layout.predictors}
    if "path" in names:
        lists = [result["path"][name] for name in ("lambda", "nonzero", "cv_error", "cv_std_error")]
        kept |= {
            "tuning": np.array(lists, float),
            "path": _longest_paths(fit),
            "measure": getattr(model, "measure", None),
        }
    if "gcv" in names:
        kept["search"] = np.array([result["search"][name] for name in ("span", "gcv")], float)
    if "selection" in names:
        kept["selection"] = _most_selected(result["coefficients"])
    return kept


def _some_rows(count: int) -> Ints:
    if count <= MOST_POINTS:
        return np.arange(count)
    # One row from each of as many even stretches as there are points.
    starts = np.arange(MOST_POINTS + 1) * count // MOST_POINTS
    rows: Ints = starts[:-1] + (SPREAD * np.diff(starts)).astype(np.int64)
    return rows


def _values(setup: "Setup", name: str, rows: Ints) -> Floats:
    used = setup.selection.rows
    return setup.table.values(name)[rows if used is None else used[rows]]


def _points(setup: "Setup", rows: Ints, shown: list[str]) -> Tree:
    """`points` has the response in its first row, and then the columns `shown`."""
    response, columns = setup.request.response, setup.table.facts.by_name
    return {
        "response": response,
        "event": setup.design.classes[1] if setup.design.classes else None,
        "shown": shown,
        "dates": [name for name in (response, *shown) if columns[name].type == "date"],
        "rows": setup.design.y.size,
        "points": np.array([setup.design.y[rows], *(_values(setup, name, rows) for name in shown)]),
    }


def _means(predictor: Predictor, design: Design, rows: Ints) -> Floats:
    places = design.places
    if isinstance(predictor, Linear) and places.size > FEW_TERMS:
        used, shift = np.flatnonzero(predictor.slopes), predictor.shift
        places = places[used]
        predictor = replace(predictor, slopes=predictor.slopes[used], shift=None if shift is None else shift[used])
    if rows.size == design.y.size and places.size <= FEW_TERMS:
        return predictor.mean(design.matrix[places])
    return predictor.means(design.matrix[places[:, None], rows[some]] for some in row_blocks(rows.size, places.size))


def _typical(setup: "Setup", name: str, rows: Ints) -> float | str:
    """The median, or the commonest level."""
    values = np.sort(_values(setup, name, rows))
    if name not in setup.design.layout.levels:
        return float(values[values.size // 2])
    distinct, counts = np.unique(values, return_counts=True)
    return setup.table.level_name(name, distinct[counts.argmax()])


def _longest_paths(fit: Fit) -> Tree:
    """The terms that are in the model at the most lambdas."""
    assert fit.path is not None
    first = int(fit.terms[0] == INTERCEPT)
    slopes, terms = fit.path[:, first:], fit.terms[first:]
    if len(terms) <= MOST_PATHS:
        return {"terms": terms, "estimates": slopes, "count": len(terms)}
    counts = (slopes != 0).sum(axis=0, dtype=np.int32)
    contenders = np.flatnonzero(counts >= max(np.partition(counts, -MOST_PATHS)[-MOST_PATHS], 1))
    places = contenders[np.lexsort((-np.abs(slopes[-1, contenders]), -counts[contenders]))[:MOST_PATHS]]
    return {"terms": [terms[j] for j in places], "estimates": slopes[:, places], "count": len(terms)}


def _slopes(coefficients: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [row for row in coefficients if row["term"] != INTERCEPT]


def _most_selected(coefficients: list[dict[str, Any]]) -> Tree:
    rows = sorted(_slopes(coefficients), key=lambda row: -row["selected"])
    return {"shares": [(row["term"], row["selected"]) for row in rows[:MOST_TERMS]], "count": len(rows)}


def of_batch(values: dict[str, Floats], result: dict[str, Any]) -> Figures:
    """`values` has each statistic's value in every repetition; NaN where there is none."""
    finite = {name: each[np.isfinite(each)] for name, each in values.items()}
    defined = {name: each for name, each in finite.items() if each.size}
    varying = {name: each for name, each in defined.items() if _varies(each)} or defined
    slopes = [row for row in _slopes(result["coefficients"]) if np.isfinite(row["mean"])]
    has = {"histograms": varying, "coefficients": slopes, "selection": any(row["selected"] < 1 for row in slopes)}

    def parts() -> Tree:
        steadiest = sorted(slopes, key=lambda row: -abs(row["mean"]) / (row["sd"] or 1e-300))
        marks = {name: [result["statistics"][name][key] for key in ("lower", "median", "upper")] for name in varying}
        return {
            "repetitions": result["repetitions"] - result["failed"],
            "histograms": {name: _histogram(each) | {"marks": marks[name]} for name, each in varying.items()},
            "coefficients": {"rows": slopes if len(slopes) <= MOST_TERMS else steadiest[:MOST_TERMS]},
            "selection": _most_selected(slopes),
        }

    return Figures([name for name, present in has.items() if present], parts)


def _varies(values: Floats) -> bool:
    """By more than rounding."""
    return bool(np.ptp(values) > 1e-9 * np.abs(values).max())


def _histogram(values: Floats) -> Tree:
    low, high = float(values.min()), float(values.max())
    bins = int(np.clip(values.size**0.5, 5, MOST_BINS))
    is_whole, is_log = bool((values == np.round(values)).all()) and high - low < 1e6, False
    if not _varies(values):
        edges = low + np.array([-0.01, 0.01]) * (abs(low) or 1)
    elif is_whole and abs(high) < 1e9:
        width = (high - low) // MOST_BINS + 1
        edges = np.arange(low - 0.5, high + width, width)
    elif is_log := 0 < 30 * low < high:
        edges = np.geomspace(low, high, bins + 1)
    else:
        edges = np.linspace(low, high, bins + 1)
    return {"edges": edges, "counts": np.histogram(values, edges)[0], "is_log": is_log}


def of_comparison(setup: "Setup", grid: Floats, curves: dict[str, Floats], result: dict[str, Any]) -> Figures:
    """With one numeric predictor, `curves` has each model's fit to all rows along `grid`."""

    def parts() -> Tree:
        kept = _points(setup, _some_rows(setup.design.y.size), setup.design.layout.predictors if curves else [])
        kept |= {"ranking": result["ranking"], "measure": result["measure"]}
        return kept | {"grid": grid, "models": list(curves), "curves": np.array([*curves.values()], float)}

    has = {"ranking": result["ranking"], "curves": curves}
    return Figures([name for name, present in has.items() if present], parts)
