"""What all plots share: size, colours, and axes that show users' names and dates as they are."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from fitq_core.arrays import Floats
from fitq_core.packing import Tree

# Okabe and Ito's colours, which stay apart for the colour-blind.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]
MAIN, ACCENT, GREY = COLOURS[0], COLOURS[1], "#5b6670"
WIDTH, HEIGHT = 7.0, 4.2
LONGEST_LABEL = 40
# The years 1000 to 9000 in days since 1970. Near the years 1 and 9999, matplotlib's date ticks overflow.
SAFE_DAYS = (-354_285, 2_567_655)

STYLE = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "fitq",
    "savefig.dpi": 150,
    "figure.constrained_layout.use": True,
    "figure.titlesize": 11,
    "axes.titlesize": 11,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-4, 7),
    "axes.formatter.offset_threshold": 6,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "legend.columnspacing": 1.2,
    "legend.handlelength": 1.6,
    "legend.handletextpad": 0.5,
    "xtick.labelsize": 9,
    "ytick.labelsize": 9,
}


def label(text: str) -> str:
    """Short enough to leave room for the plot, and without the control characters that XML forbids."""
    short = text if len(text) <= LONGEST_LABEL else f"{text[: LONGEST_LABEL - 13]}…{text[-12:]}"
    return "".join(character if character.isprintable() else " " for character in short)


def single(figure: Figure, title: str, height: float = HEIGHT) -> Axes:
    figure.set_size_inches(WIDTH, height)
    axes = figure.add_subplot()
    axes.set_title(title)
    return axes


def panels(figure: Figure, title: str, count: int) -> list[Axes]:
    across = min(count, 2 if count == 4 else 3)
    down = math.ceil(count / across)
    figure.set_size_inches(WIDTH + across - 1, max(2.4 * down + 0.8, 3.6))
    figure.suptitle(title, x=0.01, ha="left")
    every = [figure.add_subplot(down, across, place + 1) for place in range(count)]
    for axes in every:
        axes.locator_params("x", nbins=4)
    return every


def named_rows(figure: Figure, title: str, names: list[str]) -> Axes:
    """Axes whose row k, from the top, is names[k]."""
    axes = single(figure, "", min(1.5 + 0.25 * len(names), 30))
    figure.suptitle(title, x=0.01, ha="left")
    axes.set_yticks(range(len(names)), map(label, names))
    axes.set_ylim(len(names) - 0.4, -0.6)
    return axes


def legend(figure: Figure, axes: Axes) -> None:
    """Below the plot, where it hides no data."""
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=5)


def name_axis(axis: Axis, kept: Tree, column: str, wording: str = "{}") -> None:
    """Call it after drawing, when the axis knows its range."""
    axis.set_label_text(wording.format(label(column)))
    if column not in kept["dates"]:
        return
    low, high = axis.get_view_interval()
    if SAFE_DAYS[0] < low < high < SAFE_DAYS[1]:
        locator = AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
        axis.set_major_locator(locator)
        axis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    else:
        axis.set_major_locator(MaxNLocator(4))
        axis.set_major_formatter(FuncFormatter(lambda days, _: str(np.datetime64(round(days), "D"))))


def name_response(axis: Axis, kept: Tree, wording: str = "{}") -> None:
    name_axis(axis, kept, kept["response"], wording)
    if kept["event"] is not None:
        axis.set_label_text(wording.format(f"P({label(kept['response'])} = {label(kept['event'])})"))


def log_x(axes: Axes, values: Floats, most_ticks: int = 8) -> None:
    """A logarithmic axis that has room for 0, labelled without mathtext."""
    positive = values[values > 0]
    if positive.size < values.size:
        axes.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(positive.min())), linscale=0.5)
    else:
        axes.set_xscale("log")
        is_narrow = positive.max() < 10 ** (most_ticks / 3) * positive.min()
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if is_narrow else (1,), numticks=most_ticks))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())


def scatter(axes: Axes, kept: Tree, x: Floats, y: Floats) -> None:
    rows, is_crowded = kept["rows"], x.size > 300
    name = f"{rows:,} rows" if x.size == rows else f"{x.size:,} of {rows:,} rows"
    size, alpha = (3, 0.4) if is_crowded else (4, 0.6)
    axes.plot(x, y, "o", color=GREY, markersize=size, markeredgewidth=0, alpha=alpha, label=name, zorder=1.5)


def some_of(shown: int, count: int, which: str) -> str:
    """The end of a title, if the plot leaves terms out."""
    return f": the {shown} {which} of {count:,} terms" if shown < count else ""
