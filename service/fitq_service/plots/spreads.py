"""How numbers vary over an ensemble's members or a batch's repetitions."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from fitq_core.packing import Tree
from fitq_service.plots.canvas import ACCENT, GREY, MAIN, legend, log_x, named_rows, panels, some_of


def selection(figure: Figure, kept: Tree) -> None:
    shares = kept["selection"]["shares"]
    title = "How often each term is kept" + some_of(len(shares), kept["selection"]["count"], "commonest")
    axes = named_rows(figure, title, [term for term, _ in shares])
    axes.barh(range(len(shares)), [share for _, share in shares], color=MAIN, height=0.7)
    axes.set(xlim=(0, 1), xlabel=f"share of {'repetitions' if 'repetitions' in kept else 'members'}")
    axes.xaxis.set_major_formatter(PercentFormatter(1))


def coefficients(figure: Figure, kept: Tree) -> None:
    rows = kept["coefficients"]["rows"]
    title = f"Coefficients over {kept['repetitions']:,} repetitions"
    title += some_of(len(rows), kept["selection"]["count"], "steadiest")
    axes, places = named_rows(figure, title, [row["term"] for row in rows]), np.arange(len(rows))
    means, lower, upper = ([row[name] for row in rows] for name in ("mean", "lower", "upper"))
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.plot(means, places, "o", color=MAIN, markersize=5, label="mean")
    axes.hlines(places, lower, upper, color=MAIN, label="middle 95% of repetitions")
    axes.set_xlabel("coefficient")
    legend(figure, axes)


def histograms(figure: Figure, kept: Tree) -> None:
    every = panels(figure, f"{kept['repetitions']:,} repetitions", len(kept["histograms"]))
    for axes, (name, histogram) in zip(every, kept["histograms"].items(), strict=True):
        axes.stairs(histogram["counts"], histogram["edges"], fill=True, color=MAIN, alpha=0.6)
        lower, median, upper = histogram["marks"]
        axes.axvline(median, color=ACCENT, label="median")
        axes.axvline(lower, color=ACCENT, linestyle=":", label="2.5% and 97.5%")
        axes.axvline(upper, color=ACCENT, linestyle=":")
        if histogram["is_log"]:
            log_x(axes, histogram["edges"], most_ticks=4)
        axes.set_xlabel(name)
    every[0].set_ylabel("repetitions")
    legend(figure, every[0])
