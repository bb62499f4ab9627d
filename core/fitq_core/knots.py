"""Which columns a spline smooths, and where their knots lie."""

from dataclasses import dataclass
from operator import sub

import numpy as np

from fitq_core.arrays import Floats
from fitq_core.design import Design
from fitq_core.randomness import Uniforms
from fitq_core.solvers.spline_basis import Curve, basis_on, drop_repeats, quantile_knots
from fitq_core.solvers.spline_cells import locate
from fitq_schemas.problems import Refusal, quoted
from fitq_schemas.spline import DEFAULT_KNOTS, FEWEST_KNOTS, MOST_KNOTS_IN_ALL, Smooth, Spline, check_knot_total

# The penalty goes as the gaps to the power -3, and must stay finite.
NARROWEST_GAP = 1e-30


@dataclass(frozen=True)
class Smoothed:
    """A smooth with its column. If its knots are listed, `distinct` has only the least and the greatest value."""

    spec: Smooth
    term: int
    x: Floats
    distinct: Floats

    def curve(self, k: int, rng: Uniforms) -> Curve:
        knots, low, high = self._knots(k, rng), float(self.distinct[0]), float(self.distinct[-1])
        if narrowest_gap(knots.tolist(), low, high) <= NARROWEST_GAP:
            detail = (
                f"some knots in {quoted(self.spec.column)} are too close together beside its range; "
                'take its logarithm, round it, or list "knots" that lie further apart'
            )
            raise Refusal("bad_smooth", detail, at="/model/smooths")
        return Curve(self.x, basis_on(knots, low, high), locate(self.x, knots))

    def _knots(self, k: int, rng: Uniforms) -> Floats:
        distinct = self.distinct
        if isinstance(self.spec.knots, list):
            return np.sort(self.spec.knots)
        if self.spec.knots == "random":
            return distinct[np.sort(np.argpartition(rng.random(distinct.size), k - 1)[:k])]
        return quantile_knots(distinct, k)


def narrowest_gap(knots: list[float], low: float, high: float) -> float:
    """As a share of the range of the knots and the data, which lie from low to high."""
    gap = min(map(sub, knots[1:], knots))
    return gap / (max(high, knots[-1]) - min(low, knots[0])) if gap > 1e-200 else 0.0


def _distinct(x: Floats) -> Floats:
    ordered = np.sort(x)
    return ordered[: drop_repeats(ordered)]


def smoothed_columns(spec: Spline, design: Design) -> list[Smoothed]:
    numeric = {name: j for j, name in enumerate(design.products) if name not in design.layout.levels}
    found = []
    if spec.smooths is None:
        for name, term in numeric.items():
            if (distinct := _distinct(x := design.term(term))).size >= FEWEST_KNOTS:
                found.append(Smoothed(Smooth(column=name), term, x, distinct))
                check_knot_total(FEWEST_KNOTS * len(found))
    for place, smooth in enumerate(spec.smooths or ()):
        x = design.term(term := numeric[smooth.column])
        if isinstance(smooth.knots, list):
            distinct = np.array([x.min(), x.max()])
        else:
            smooth.check_distinct((distinct := _distinct(x)).size, place)
        found.append(Smoothed(smooth, term, x, distinct))
    return found


def first_sizes(smooths: list[Smoothed], rows: int, linear: int) -> list[int]:
    """A k that is not given is lowered to the distinct values, and until the coefficients do not outnumber the rows."""
    is_open = [not isinstance(each.spec.knots, list) and not isinstance(each.spec.k, int) for each in smooths]
    for most in range(DEFAULT_KNOTS, FEWEST_KNOTS - 1, -1):
        sizes = [
            min(most, each.distinct.size) if opened else each.spec.fewest_knots
            for each, opened in zip(smooths, is_open, strict=True)
        ]
        if sum(sizes) <= MOST_KNOTS_IN_ALL and 1 + linear + sum(sizes) - len(sizes) <= rows:
            break
    return sizes
