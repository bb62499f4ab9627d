"""How a fit chose its penalty or its span."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fitq_core.packing import Tree
from fitq_service.plots.canvas import ACCENT, COLOURS, GREY, MAIN, label, legend, log_x, single, some_of

MEASURES = {
    "mse": "mean squared error",
    "mae": "mean absolute error",
    "class": "share misclassified",
    "auc": "area under the ROC curve",
}
COUNTS_SHOWN = 12
NAMED_PATHS = 14


def measure_name(kept: Tree) -> str:
    return f"held-out {MEASURES.get(kept['measure'], kept['measure'])}"


def _lambda_axis(axes: Axes, kept: Tree) -> None:
    lambdas, nonzero = kept["tuning"][:2]
    log_x(axes, lambdas)
    axes.set_xlabel("lambda")
    # Evenly spaced on the axis, however the lambdas are spaced.
    positions = axes.xaxis.get_transform().transform(lambdas)
    wanted = np.linspace(positions.min(), positions.max(), COUNTS_SHOWN)
    places = np.unique(np.abs(positions[:, None] - wanted).argmin(axis=0))
    top = axes.secondary_xaxis("top")
    top.set_xticks(lambdas[places], [f"{count:.0f}" for count in nonzero[places]])
    top.minorticks_off()
    top.set_xlabel("nonzero terms", fontsize=9)


def cv(figure: Figure, kept: Tree) -> None:
    (lambdas, _, errors, std_errors), gamma = kept["tuning"], kept["summary"].get("gamma")
    axes = single(figure, "Cross-validation" + ("" if gamma is None else f" at gamma = {gamma:g}"))
    axes.plot(lambdas, errors, "o-", color=MAIN, markersize=2.5, linewidth=1, label="mean over folds")
    lower, upper = errors - std_errors, errors + std_errors
    axes.fill_between(lambdas, lower, upper, color=MAIN, alpha=0.2, linewidth=0, label="± 1 standard error")
    for name, dashes in (("lambda_min", "--"), ("lambda_1se", ":")):
        if (value := kept["summary"][name]) is not None:
            axes.axvline(value, color=ACCENT, linestyle=dashes, label=f"{name} = {value:.3g}")
    _lambda_axis(axes, kept)
    axes.set_ylabel(measure_name(kept))
    legend(figure, axes)


def path(figure: Figure, kept: Tree) -> None:
    terms, estimates, lambdas = kept["path"]["terms"], kept["path"]["estimates"], kept["tuning"][0]
    axes = single(figure, "Coefficient path" + some_of(len(terms), kept["path"]["count"], "earliest"))
    chosen = kept["summary"]["lambda"]
    handles, names = [axes.axvline(chosen, color=GREY, linestyle="--", linewidth=1)], [f"lambda = {chosen:.3g}"]
    for rank, place in enumerate(np.argsort(-np.count_nonzero(estimates, axis=0), kind="stable")):
        is_named, dashes = rank < NAMED_PATHS, "-" if rank < len(COLOURS) else "-."
        look = {"color": COLOURS[rank % len(COLOURS)], "linestyle": dashes} if is_named else {"color": "#c3c9cf"}
        (line,) = axes.plot(lambdas, estimates[:, place], linewidth=1.3, zorder=2 + is_named, **look)  # type: ignore[arg-type]
        if is_named:
            handles.append(line)
            names.append(label(terms[place]))
    _lambda_axis(axes, kept)
    axes.set_ylabel("coefficient")
    figure.legend(handles, names, loc="outside right center")


def gcv(figure: Figure, kept: Tree) -> None:
    axes = single(figure, "Generalised cross-validation")
    spans, scores = kept["search"][:, kept["search"][0].argsort()]
    axes.plot(spans, scores, "o-", color=MAIN, markersize=3.5, label="GCV")
    chosen = kept["summary"]["span"]
    axes.axvline(chosen, color=ACCENT, linestyle="--", label=f"span = {chosen:.3g}")
    log_x(axes, spans)
    axes.set(xlabel="span", ylabel="GCV")
    legend(figure, axes)
