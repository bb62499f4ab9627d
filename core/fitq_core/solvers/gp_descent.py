"""Newton's method within bounds, for a likelihood whose gradient costs three times its value."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fitq_core.arrays import Floats
from fitq_core.solvers.gp_likelihood import Likelihood

FIRST_STEP, LONGEST_STEP = 1.5, 3.0
SECANTS = 2
MOST_STEPS = 100
# A Newton step longer than this shows that the likelihood has levelled off in that hyperparameter.
PLATEAU = 2.0
NEAR = 0.2


class Optimum(NamedTuple):
    value: float
    theta: Floats
    converged: bool = True


def _newton_step(gradient: Floats, curvature: Floats, least: Floats, most: Floats) -> Floats:
    """Nearly the least point of the quadratic model within these limits."""
    step, moving = np.zeros(gradient.size), np.ones(gradient.size, bool)
    # The ridge keeps each step short where the likelihood is flat, without holding back the others.
    ridge = np.maximum(np.abs(gradient) / FIRST_STEP - curvature.diagonal(), 0) + 1e-9 * curvature.diagonal() + 1e-12
    moving &= ~((gradient > 0) & (least >= 0) | (gradient < 0) & (most <= 0))
    damped = curvature + np.diag(np.abs(ridge))
    while moving.any() and np.isfinite(damped).all() and np.isfinite(step).all():
        pull = gradient[moving] + damped[moving][:, ~moving] @ step[~moving]
        wanted = step.copy()
        wanted[moving] = -np.linalg.lstsq(damped[moving][:, moving], pull, rcond=1e-15)[0]
        inside = np.clip(wanted, least, most)
        if not (blocked := np.flatnonzero(inside != wanted)).size:
            return wanted
        # Go as far as the first limit, and hold that hyperparameter there.
        shares = (inside - step)[blocked] / (wanted - step)[blocked]
        first = blocked[shares.argmin()]
        step += shares.min() * (wanted - step)
        step = np.clip(step, least, most)
        step[first], moving[first] = inside[first], False
    return step


def _with_secant(curvature: Floats, step: Floats, change: Floats) -> Floats:
    """The BFGS update, which corrects the average information along the last step."""
    image = curvature @ step
    expected, seen = step @ image, step @ change
    if not 0 < 0.1 * expected < seen:
        return curvature
    corrected: Floats = curvature + np.outer(change, change / seen) - np.outer(image, image / expected)
    return corrected


def _leaps(likelihood: Likelihood, theta: Floats, gradient: Floats, curvature: Floats) -> list[Floats]:
    """Steps in logarithms only crawl on a plateau: leap back from it, or on to the bound at its end."""
    space, bend = likelihood.space, np.maximum(curvature.diagonal(), 1e-200)
    wanted = -gradient / bend
    flat, outward = np.abs(wanted) > PLATEAU, wanted * (theta - space.typical) > 0
    back = flat & ~outward & (gradient**2 / bend > 0.1)
    # There the likelihood is nearly quadratic in the ratio itself, or in the inverse square of a length.
    distance = np.minimum(np.log1p(np.abs(wanted)) / 2, np.abs(theta - space.typical))
    leaps = [np.where(back, theta + np.sign(wanted) * distance, theta)]
    leaps.append(np.where(flat & outward, np.where(wanted > 0, space.upper, space.lower), theta))
    return [leap for leap in leaps if (leap != theta).any()]


def _advance(
    likelihood: Likelihood, at: Optimum, gradient: Floats, curvature: Floats, radius: float, tolerance: float
) -> tuple[Optimum, float, float]:
    """A better point within the radius, if there is one; the gain that it promised; and the next radius."""
    space = likelihood.space
    while True:
        least, most = np.maximum(space.lower - at.theta, -radius), np.minimum(space.upper - at.theta, radius)
        step = _newton_step(gradient, curvature, least, most)
        slope, length = float(step @ gradient), float(np.abs(step).max())
        promised = -slope - float(step @ curvature @ step) / 2
        theta = np.clip(at.theta + step, space.lower, space.upper)
        if (gain := at.value - (value := likelihood.value(theta))) > 0:
            return Optimum(value, theta), promised, min(2 * radius, LONGEST_STEP) if gain > promised / 4 else length / 2
        if not promised > tolerance or length < 1e-9:
            return at, 0.0, radius
        # The failure shows how much more the likelihood bends along this step.
        radius = length / 2 if np.isfinite(value) else length / 4
        if np.isfinite(value):
            curvature = _with_secant(curvature, step, curvature @ step * (gain + slope) / (promised + slope))


def descend(likelihood: Likelihood, at: Optimum, tolerance: float, known: Sequence[Optimum] = ()) -> Optimum:
    """Stop when much less than `tolerance` is left to gain, or on nearing an optimum that is known."""
    path: list[tuple[Floats, Floats]] = []
    radius, last_gain = FIRST_STEP, 0.0
    for _ in range(MOST_STEPS):
        for other in known:
            if other.value <= at.value and np.abs(other.theta - at.theta).max() < NEAR:
                return other
        gradient, information = likelihood.slopes(at.theta)
        if not np.isfinite(information + gradient).all():
            break
        path, curvature, before = [*path[-SECANTS:], (at.theta, gradient)], information, at
        for (theta, slope), (next_theta, next_slope) in pairwise(path):
            curvature = _with_secant(curvature, next_theta - theta, next_slope - slope)
        at, promised, radius = _advance(likelihood, at, gradient, curvature, radius, tolerance)
        gain = max(promised, before.value - at.value)
        # Where the gains fall fast, the next one can be foreseen.
        if gain < tolerance or (gain < 4 * tolerance and gain**2 < last_gain * tolerance / 4):
            reached = at.value
            for leap in _leaps(likelihood, at.theta, gradient, information):
                if (value := likelihood.value(leap)) <= at.value:
                    at = Optimum(value, leap)
                    break
            if reached - at.value < tolerance:
                return at
            path, radius = [], FIRST_STEP
        last_gain = gain
    return at._replace(converged=False)
