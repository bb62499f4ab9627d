"""A fit against its data: curves with bands, draws, actual against predicted, and residuals."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fitq_core.arrays import Floats
from fitq_core.packing import Tree
from fitq_core.prediction import Fitted
from fitq_core.table import Facts, Table, describe
from fitq_schemas.predictions import PredictionOptions
from fitq_service.plots.canvas import (
    ACCENT,
    COLOURS,
    GREY,
    MAIN,
    legend,
    name_axis,
    name_response,
    panels,
    scatter,
    single,
)

FEWEST_STEPS, MOST_STEPS = 100, 400
# Operations for all the curves of one plot: a few tenths of a second.
WORK = 1e10
DRAWS = 5
BANDS = {"prediction": (0.12, "95% for a new row"), "confidence": (0.3, "95% for the mean")}
ROWS_PER_BIN, MOST_BINS = 20, 12


def _predict(fitted: Fitted, columns: dict[str, Any], **options: Any) -> dict[str, Any]:
    """Each column is an array of numbers, or one number or level for all rows."""
    rows = max(np.size(values) for values in columns.values())
    texts = {name: [value] for name, value in columns.items() if isinstance(value, str)}
    cells = np.array([np.broadcast_to(0 if name in texts else each, rows) for name, each in columns.items()], float)
    types = dict.fromkeys(texts, "text") | dict.fromkeys(fitted.inputs.dates, "date")
    facts = [
        describe(name, types.get(name, "number"), values, texts.get(name, []), None)
        for name, values in zip(columns, cells, strict=True)
    ]
    table = Table(Facts(rows=rows, columns=facts), cells, texts)
    return fitted.predict(PredictionOptions(**options), table, None, "")


def _grid(kept: Tree, column: str) -> Floats:
    fitted: Fitted = kept["fit"]
    layout, curves = fitted.inputs.layout, len(kept["shown"]) * max(len(kept["intervals"]), 1)
    numeric = [name for name in layout.predictors if name not in layout.levels]
    low, high = fitted.inputs.ranges[numeric.index(column)]
    work = curves * (fitted.predictor.work(MOST_STEPS + 1) - fitted.predictor.work(1))
    steps = MOST_STEPS * WORK / max(work, WORK)
    return np.linspace(low, high, max(int(steps), FEWEST_STEPS))


def _fitted(kept: Tree) -> Floats:
    if "fitted" not in kept:
        kept["fitted"] = _predict(kept["fit"], dict(zip(kept["shown"], kept["points"][1:], strict=True)))["mean"]
    means: Floats = kept["fitted"]
    return means


def _band(axes: Axes, grid: Floats, found: dict[str, Any], interval: str) -> None:
    if np.isfinite(found["lower"]).any():
        alpha, name = BANDS[interval]
        axes.fill_between(grid, found["lower"], found["upper"], color=MAIN, alpha=alpha, linewidth=0, label=name)


def _along(axes: Axes, kept: Tree, column: str, intervals: list[str]) -> None:
    """The fit along one column, with any others at their typical values."""
    grid = _grid(kept, column)
    columns = kept.get("typical", {}) | {column: grid}
    for interval in intervals or ["none"]:
        found = _predict(kept["fit"], columns, interval=interval)
        if interval != "none":
            _band(axes, grid, found, interval)
    axes.plot(grid, found["mean"], color=MAIN, linewidth=2, label="fit")
    if len(knots := kept["knots"].get(column, ())):
        on_the_axis: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "clip_on": False}
        axes.plot(knots, np.zeros(len(knots)), "^", color=ACCENT, markersize=5, label="knots", zorder=3, **on_the_axis)
    name_axis(axes.xaxis, kept, column)


def curve(figure: Figure, kept: Tree) -> None:
    axes, (y, x) = single(figure, "Fitted curve"), kept["points"]
    scatter(axes, kept, x, y)
    _along(axes, kept, kept["shown"][0], kept["intervals"])
    name_response(axes.yaxis, kept)
    legend(figure, axes)


def effects(figure: Figure, kept: Tree) -> None:
    """Each point is a partial residual: the curve at the row's value, plus the row's residual."""
    shown, (y, *xs) = kept["shown"], kept["points"]
    every = panels(figure, "Each predictor, with the others at their median or commonest level", len(shown))
    residuals = y - _fitted(kept)
    for axes, column, x in zip(every, shown, xs, strict=True):
        scatter(axes, kept, x, _predict(kept["fit"], kept["typical"] | {column: x})["mean"] + residuals)
        _along(axes, kept, column, [each for each in kept["intervals"] if each == "confidence"])
    for axes in every[1:]:
        axes.sharey(every[0])
    every[0].autoscale(axis="y")
    for axes in every[:: every[0].get_gridspec().ncols]:  # type: ignore[union-attr]
        name_response(axes.yaxis, kept)
    legend(figure, every[0])


def _draws(figure: Figure, kept: Tree, is_prior: bool) -> None:
    axes = single(figure, f"{DRAWS} draws from the {'prior' if is_prior else 'posterior'}")
    (column,), (y, x) = kept["shown"], kept["points"]
    grid = _grid(kept, column)
    found = _predict(kept["fit"], {column: grid}, interval="confidence", draws=DRAWS, seed=kept["seed"], prior=is_prior)
    if not is_prior:
        scatter(axes, kept, x, y)
    _band(axes, grid, found, "confidence")
    axes.plot(grid, found["mean"], color=MAIN, linewidth=2, label="mean")
    for draw, colour in zip(found["draws"], COLOURS[1:], strict=False):
        axes.plot(grid, draw, color=colour, linewidth=1)
    name_axis(axes.xaxis, kept, column)
    name_response(axes.yaxis, kept)
    legend(figure, axes)


def prior(figure: Figure, kept: Tree) -> None:
    _draws(figure, kept, is_prior=True)


def posterior(figure: Figure, kept: Tree) -> None:
    _draws(figure, kept, is_prior=False)


def _binned_means(axes: Axes, x: Floats, y: Floats) -> None:
    """A trend that the eye misses in a cloud, or in two lines of 0s and 1s."""
    known = np.flatnonzero(np.isfinite(x))
    if (count := min(known.size // ROWS_PER_BIN, MOST_BINS)) >= 3:
        # Rows with one prediction stay in one bin, or their order in the table would pass for a trend.
        bins = np.quantile(x[known], np.arange(1, count) / count).searchsorted(x[known])
        means = np.array([(x[known][bins == k].mean(), y[known][bins == k].mean()) for k in np.unique(bins)])
        axes.plot(*means.T, "o-", color=ACCENT, markersize=3.5, linewidth=1.2, label="means of bins")


def actual_vs_predicted(figure: Figure, kept: Tree) -> None:
    r_squared = kept["summary"]["r_squared"]
    axes = single(figure, "Actual against predicted" + ("" if r_squared is None else f", R² = {r_squared:.3f}"))
    y, fitted = kept["points"][0], _fitted(kept)
    scatter(axes, kept, fitted, y)
    ends = [np.fmin.reduce(fitted), np.fmax.reduce(fitted)]
    axes.plot(ends, ends, color=MAIN, linewidth=1.5, label="actual = predicted")
    if kept["event"] is not None:
        _binned_means(axes, fitted, y)
    name_response(axes.xaxis, kept, "predicted {}")
    name_response(axes.yaxis, kept)
    legend(figure, axes)


def residuals(figure: Figure, kept: Tree) -> None:
    axes, fitted = single(figure, "Residuals"), _fitted(kept)
    missed = kept["points"][0] - fitted
    scatter(axes, kept, fitted, missed)
    axes.axhline(0, color=GREY, linewidth=0.8)
    _binned_means(axes, fitted, missed)
    name_response(axes.xaxis, kept, "predicted {}")
    axes.set_ylabel("actual minus predicted" + (", in days" if kept["response"] in kept["dates"] else ""))
    legend(figure, axes)
