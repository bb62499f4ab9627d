"""A local polynomial at one target at a time: sound on any data, and the way for whatever blocks leave."""

import numpy as np

from fitq_core.arrays import Floats
from fitq_core.solvers.compiled import inner, kernel
from fitq_core.solvers.stand_ins import gather, seek, variable

GAUSSIAN, TRICUBE, EPANECHNIKOV = range(3)
# The gaussian kernel is exp(-DECAY u^2), with u the distance in bandwidths. It underflows beyond GAUSSIAN_END.
DECAY = 2.5**2 / 2
GAUSSIAN_END = 15.0
# A compact kernel leaves out rows that are inside its window only by rounding.
COMPACT_END = 1 - 1e-10
# The widest nodes, in bandwidths, whose stand-ins are exact to about rounding.
GAUSSIAN_NODE = 1.25
COMPACT_NODE = 0.5

# The rows of `fits`. Firmness is the least pivot over the size of the sums; below FIRM, their errors could show.
MEAN, INFLUENCE, VARIANCE, FIRMNESS = range(4)
FIRM = 1e-4
# A power of x that lower powers explain to within this share is left out.
DEPENDENT = 1e-10

Moments = tuple[float, float, float, float, float]


@inner
def exp_negative(a: float) -> float:
    """exp(-a) for a from -1 to 200, as a polynomial, so that loops over it vectorise."""
    t = a / -256
    t2 = t * t
    t4 = t2 * t2
    low = 1 + t + t2 * (1 / 2 + t * (1 / 6))
    middle = 1 / 24 + t * (1 / 120) + t2 * (1 / 720 + t * (1 / 5040))
    high = 1 / 40320 + t * (1 / 362880) + t2 * (1 / 3628800 + t * (1 / 39916800))
    return (low + t4 * (middle + t4 * high)) ** 256


@inner
def solve(m: Moments, at: float, degree: int) -> tuple[float, float, float, float]:
    """From the sums of wK t^k: l0, l1, l2 and the least pivot. A row's share of the mean at t = `at` is wK l(t)."""
    # The orthogonal polynomials are 1, t - a and t^2 - b - c (t - a).
    inverse0 = 1 / m[0]
    a, b = m[1] * inverse0, m[2] * inverse0
    pivot1, cross = m[2] - a * m[1], m[3] - a * m[2]
    has_slope = (degree >= 1) & (pivot1 > DEPENDENT * m[2])
    inverse1 = 1 / pivot1 if has_slope else 0.0
    c = cross * inverse1
    pivot2 = m[4] - b * m[2] - c * cross
    has_curve = has_slope & (degree == 2) & (pivot2 > DEPENDENT * m[4])
    l2 = (at * at - b - c * (at - a)) / pivot2 if has_curve else 0.0
    l1 = (at - a) * inverse1 - c * l2
    least = min(m[0], pivot1 if degree >= 1 else m[0], pivot2 if degree == 2 else m[0])
    return inverse0 - a * l1 - b * l2, l1, l2, least


@inner
def _fit_near(
    near: Floats, held: int, at: float, degree: int, with_variance: bool
) -> tuple[float, float, float, float]:
    """The mean, influence, variance and firmness, from the rows t, w, wy and K."""
    m0 = m1 = m2 = m3 = m4 = y0 = y1 = y2 = variance = 0.0
    for i in range(held):
        t, k, ky = near[0, i], near[1, i] * near[3, i], near[2, i] * near[3, i]
        t2 = t * t
        m0, m1, m2, m3, m4 = m0 + k, m1 + k * t, m2 + k * t2, m3 + k * t2 * t, m4 + k * t2 * t2
        y0, y1, y2 = y0 + ky, y1 + ky * t, y2 + ky * t2
    l0, l1, l2, least = solve((m0, m1, m2, m3, m4), at, degree)
    # Row by row: from moments it cancels where the slope rests on rows of slight weight.
    for i in range(held if with_variance else 0):
        variance += near[1, i] * (near[3, i] * (l0 + near[0, i] * (l1 + near[0, i] * l2))) ** 2
    return l0 * y0 + l1 * y1 + l2 * y2, l0 + at * (l1 + at * l2), variance, least / m0


@kernel
def fit_points(
    points: Floats,
    tree: Floats,
    z: Floats,
    h: Floats,
    shape: int,
    degree: int,
    reach: float,
    with_variance: bool,
    fits: Floats,
) -> None:
    """Fit at each target that is not yet firm; NaN where the window is empty.

    Powers are measured from the nearest point, which has the largest kernel value, so little cancels. The gaussian
    kernel is taken relative to that value, out to `reach` bandwidths, or twice as far if the fit is not firm.
    """
    count = points.shape[1]
    near = np.empty((4, count))
    first = middle = last = variable(0)
    for i in range(z.size):
        if fits[FIRMNESS, i] >= FIRM:
            continue
        middle = seek(points, z[i], 0.0, middle)
        is_left = middle == count or (middle > 0 and z[i] - points[0, middle - 1] < points[0, middle] - z[i])
        nearest = middle - is_left
        origin, scale = points[0, nearest], 1 / h[i]
        at = (z[i] - origin) * scale
        if h[i] == 0 and origin == z[i]:
            fits[MEAN, i] = points[2, nearest] / points[1, nearest]
            fits[INFLUENCE, i] = fits[VARIANCE, i] = 1 / points[1, nearest]
            continue
        if not abs(at) < (GAUSSIAN_END if shape == GAUSSIAN else COMPACT_END):
            fits[MEAN, i] = fits[INFLUENCE, i] = fits[VARIANCE, i] = np.nan
            continue
        for attempt in range(1, 3):
            radius = h[i] * (np.sqrt(at * at + (attempt * reach) ** 2) if shape == GAUSSIAN else COMPACT_END)
            first, last = seek(points, z[i], -radius, first), seek(points, z[i], radius, last)
            if shape == GAUSSIAN:
                widest = h[i] * GAUSSIAN_NODE / max(1.0, abs(at) / 2)
                held = gather(points, tree, first, last, origin, widest, near, variable(0))
                for j in range(held):
                    t = near[0, j] * scale
                    near[0, j], near[3, j] = t, exp_negative(DECAY * t * (t - 2 * at))
            else:
                held = gather(points, tree, first, middle, origin, h[i] * COMPACT_NODE, near, variable(0))
                held = gather(points, tree, middle, last, origin, h[i] * COMPACT_NODE, near, held)
                for j in range(held):
                    t = near[0, j] * scale
                    u = abs(t - at)
                    near[0, j], near[3, j] = t, (1 - u * u * u) ** 3 if shape == TRICUBE else 1 - u * u
            fits[MEAN, i], fits[INFLUENCE, i], fits[VARIANCE, i], firmness = _fit_near(
                near, held, at, degree, with_variance
            )
            if shape != GAUSSIAN or firmness >= FIRM or last - first == count:
                break
