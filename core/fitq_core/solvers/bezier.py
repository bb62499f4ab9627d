"""A piecewise cubic as four control points in each cell. Nothing here needs the compiler."""

from typing import TypeVar

from fitq_core.arrays import Floats

Real = TypeVar("Real", float, Floats)


def bernstein(x: Real, left: Real, right: Real, per_width: Real) -> tuple[Real, Real, Real, Real]:
    """The control points' shares at x, in the cell from left to right."""
    # Measured from both ends, so that rows close to either keep their digits.
    t, u = (x - left) * per_width, (right - x) * per_width
    return u * u * u, 3 * u * u * t, 3 * u * t * t, t * t * t
