"""Newton's method within bounds, for a likelihood whose gradient costs three times its value."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fitq_core.arrays import Floats
from fitq_core.solvers.gp_likelihood import Likelihood

LONGEST_STEP = 1.5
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
    ridge = np.maximum(np.abs(gradient) / LONGEST_STEP - curvature.diagonal(), 0) + 1e-9 * curvature.diagonal() + 1e-12
    moving &= ~((gradient > 0) & (least >= 0) | (gradient < 0) & (most <= 0))
    damped = curvature + np.diag(np.abs(ridge))
    while moving.any():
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


def descend(likelihood: Likelihood, start: Optimum, tolerance: float, known: Sequence[Optimum] = ()) -> Optimum:
    """Stop after a step that promised less than `tolerance`, or on nearing an optimum that is known."""
    space, (value, theta, _) = likelihood.space, start
    last: tuple[Floats, Floats] | None = None
    radius = LONGEST_STEP
    for _ in range(MOST_STEPS):
        for other in known:
            if other.value <= value and np.abs(other.theta - theta).max() < NEAR:
                return other
        gradient, information = likelihood.slopes(theta)
        if not np.isfinite(information).all():
            break
        curvature = information if last is None else _with_secant(information, theta - last[0], gradient - last[1])
        last, before = (theta, gradient), value
        while True:
            least, most = np.maximum(space.lower - theta, -radius), np.minimum(space.upper - theta, radius)
            step = _newton_step(gradient, curvature, least, most)
            promised = -float(step @ (gradient + curvature @ step / 2))
            trial = np.clip(theta + step, space.lower, space.upper)
            if (found := likelihood.value(trial)) < value:
                value, theta = found, trial
                radius = min(2 * radius, LONGEST_STEP) if before - value > promised / 4 else np.abs(step).max() / 2
                break
            radius = np.abs(step).max() / 4
            if not promised > tolerance or radius < 1e-9:
                promised = 0
                break
        if max(promised, before - value) < tolerance:
            for leap in _leaps(likelihood, theta, gradient, information):
                if (found := likelihood.value(leap)) <= value:
                    value, theta = found, leap
                    break
            if before - value < 2 * tolerance:
                return Optimum(value, theta)
            last, radius = None, LONGEST_STEP
    return Optimum(value, theta, converged=False)
