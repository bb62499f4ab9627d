"""Several models side by side."""

import numpy as np
from matplotlib.figure import Figure

from fitq_core.packing import Tree
from fitq_service.plots.canvas import (
    ACCENT,
    COLOURS,
    GREY,
    MAIN,
    label,
    legend,
    name_axis,
    name_response,
    named_rows,
    scatter,
    single,
)
from fitq_service.plots.tuning import measure_name

DASHES = ["-", "--", ":", "-."]


def ranking(figure: Figure, kept: Tree) -> None:
    """Folds differ far more than models do, so it is the paired bars that tell models apart."""
    rows = kept["ranking"]
    axes = named_rows(figure, f"Models for {label(kept['response'])}, best first", [row["name"] for row in rows])
    errors, spreads, paired = (
        np.array([row[name] for row in rows], float) for name in ("cv_error", "std_error", "difference_std_error")
    )
    places = np.arange(len(rows))
    axes.axvline(errors[0], color=GREY, linestyle="--", linewidth=0.8)
    axes.hlines(places, errors - spreads, errors + spreads, color=MAIN, alpha=0.25, lw=7, label="± 1 standard error")
    axes.hlines(places, errors - paired, errors + paired, color=ACCENT, label="± 1 of the difference to the best")
    axes.plot(errors, places, "o", color=MAIN, markersize=5)
    axes.set_xlabel(measure_name(kept))
    # In figures too, since one poor model squeezes the others together.
    gaps = [f"{row['difference']:+.3g} ± {each:.2g}" for row, each in zip(rows, paired, strict=True)]
    beside = axes.secondary_yaxis("right")
    beside.set_yticks(places, ["best", *(gap.removesuffix(" ± nan") for gap in gaps[1:])])
    legend(figure, axes)


def curves(figure: Figure, kept: Tree) -> None:
    axes, (y, x) = single(figure, "Fitted curves"), kept["points"]
    scatter(axes, kept, x, y)
    handles, names = axes.get_legend_handles_labels()
    for place, (name, means) in enumerate(zip(kept["models"], kept["curves"], strict=True)):
        turn, colour = divmod(place, len(COLOURS))
        handles += axes.plot(kept["grid"], means, color=COLOURS[colour], linestyle=DASHES[turn % len(DASHES)])
        names.append(label(name))
    name_axis(axes.xaxis, kept, kept["shown"][0])
    name_response(axes.yaxis, kept)
    figure.legend(handles, names, loc="outside right center")
