"""Which plots a result has, and the plain data that its job keeps in order to draw them."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from fitq_core.arrays import Floats
from fitq_core.packing import Tree

if TYPE_CHECKING:
    from fitq_core.fitting import Setup
    from fitq_core.kinds.base import Fit


class Figures(NamedTuple):
    names: list[str]
    data: Callable[[], Tree] = dict


def of_fit(setup: "Setup", fit: "Fit", result: dict[str, Any]) -> Figures:
    return Figures([])


def of_batch(values: dict[str, Floats], result: dict[str, Any]) -> Figures:
    """`values` has each statistic's value in every repetition; NaN where there is none."""
    return Figures([])


def of_comparison(setup: "Setup", grid: Floats, curves: dict[str, Floats], result: dict[str, Any]) -> Figures:
    """With one numeric predictor, `curves` has each model's fit to all rows along `grid`."""
    return Figures([])
