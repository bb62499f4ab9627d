"""From what a job kept and a plot's name to an image."""

import warnings
from collections.abc import Callable
from io import BytesIO

import numpy as np
from matplotlib import style
from matplotlib.figure import Figure

from fitq_core.packing import Tree
from fitq_core.prediction import Fitted
from fitq_schemas.problems import Refusal, quoted, suggestion
from fitq_service.plots import comparison, curves, spreads, tuning
from fitq_service.plots.canvas import STYLE
from fitq_service.plots.fonts import add_fallbacks

PLOTS: dict[str, Callable[[Figure, Tree], None]] = {
    "curve": curves.curve,
    "effects": curves.effects,
    "prior": curves.prior,
    "posterior": curves.posterior,
    "actual_vs_predicted": curves.actual_vs_predicted,
    "residuals": curves.residuals,
    "cv": tuning.cv,
    "path": tuning.path,
    "gcv": tuning.gcv,
    "selection": spreads.selection,
    "coefficients": spreads.coefficients,
    "histograms": spreads.histograms,
    "ranking": comparison.ranking,
    "curves": comparison.curves,
}
# Without a date in it, the same job always gives the same bytes.
METADATA: dict[str, dict[str, str | None]] = {
    "svg": dict.fromkeys(("Creator", "Date", "Format", "Type")),
    "png": {"Software": None},
}


def compose(kept: Tree, name: str) -> Figure:
    data = dict(kept.get("figures", {}))
    if name not in (names := data.get("names", [])):
        way_out = suggestion(name, names) if names else "it has no plots"
        raise Refusal("not_found", f"this job has no plot {quoted(name)}; {way_out}")
    if "predictor" in kept:
        data["fit"] = Fitted.load(kept)
    figure = Figure()
    PLOTS[name](figure, data)
    return figure


def draw(kept: Tree, name: str, image_format: str) -> bytes:
    image = BytesIO()
    # Its warnings, such as of a missing glyph, would quote callers' column names in the log.
    with style.context(["default", STYLE]), warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        figure = compose(kept, name)
        if image_format == "png":  # an SVG's viewer finds its own fonts
            add_fallbacks(figure)
        figure.savefig(image, format=image_format, metadata=METADATA[image_format])
    return image.getvalue()
