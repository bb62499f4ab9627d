"""Newton's method within bounds, for a likelihood whose gradient costs three times its value."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fitq_core.arrays import Flags, Floats
from fitq_core.solvers import blas
from fitq_core.solvers.compiled import inner, kernel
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


@inner
def _least_point(gradient: Floats, curvature: Floats, is_held: Flags, point: Floats) -> bool:
    """Move what is not held to the least point of the quadratic model, if it has one."""
    size = gradient.size
    system, pull = np.zeros((size, size)), np.zeros(size)
    for share in (1e-9, 1e-6, 1e-3, 1.0):
        for i in range(size):
            pull[i] = point[i] if is_held[i] else -gradient[i]
            for j in range(size):
                system[i, j] = 0.0 if is_held[i] or is_held[j] else curvature[i, j]
                pull[i] -= curvature[i, j] * point[j] if is_held[j] and not is_held[i] else 0.0
            # The floor keeps each step short where the likelihood is flat, without holding back the others.
            bend = max(abs(curvature[i, i]), abs(gradient[i]) / FIRST_STEP)
            system[i, i] = 1.0 if is_held[i] else bend * (1 + share) + 1e-12
        if blas.cholesky(system, size):
            blas.solve_upper(system, size, pull, True)
            blas.solve_upper(system, size, pull, False)
            for i in range(size):
                point[i] = pull[i]
            return True
    return False


@kernel
def _newton_step(
    theta: Floats, gradient: Floats, curvature: Floats, lower: Floats, upper: Floats, radius: float
) -> tuple[Floats, float]:
    """Nearly the least point of the quadratic model within the bounds and the radius, and how far away it is."""
    size = theta.size
    step, wanted, limits, is_held = np.zeros(size), np.zeros(size), np.zeros((2, size)), np.zeros(size, np.bool_)
    for j in range(size):
        limits[0, j], limits[1, j] = max(lower[j] - theta[j], -radius), min(upper[j] - theta[j], radius)
        is_held[j] = limits[0, j] >= 0 if gradient[j] > 0 else gradient[j] < 0 and limits[1, j] <= 0
    while _least_point(gradient, curvature, is_held, wanted):
        # Go as far as the first limit, and hold that hyperparameter there.
        share, first = 1.0, -1
        for j in range(size):
            inside = min(max(wanted[j], limits[0, j]), limits[1, j])
            own = 1.0 if is_held[j] or inside == wanted[j] else (inside - step[j]) / (wanted[j] - step[j])
            if own < share:
                share, first = own, j
        for j in range(size):
            wanted[j] = step[j] = step[j] + share * (wanted[j] - step[j])
        if first < 0:
            break
        is_held[first] = True
    length = 0.0
    for j in range(size):
        wanted[j], length = min(max(theta[j] + step[j], lower[j]), upper[j]), max(length, abs(step[j]))
        for bound in (lower[j], upper[j]):
            wanted[j] = bound if abs(wanted[j] - bound) < 1e-12 else wanted[j]
    return wanted, length


@kernel
def _with_secant(curvature: Floats, step: Floats, change: Floats) -> Floats:
    """The BFGS update, which corrects the average information along the last step."""
    size, expected, seen = step.size, 0.0, 0.0
    image, corrected = np.zeros(size), np.zeros((size, size))
    for i in range(size):
        for j in range(size):
            image[i] += curvature[i, j] * step[j]
        expected, seen = expected + step[i] * image[i], seen + step[i] * change[i]
    if not 0 < 0.1 * expected < seen:
        return curvature
    for i in range(size):
        for j in range(size):
            corrected[i, j] = curvature[i, j] + change[i] * (change[j] / seen) - image[i] * (image[j] / expected)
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
        theta, length = _newton_step(at.theta, gradient, curvature, space.lower, space.upper, radius)
        step = theta - at.theta
        slope = float(step.dot(gradient))
        promised = -slope - float(step.dot(curvature).dot(step)) / 2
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
    secants: list[tuple[Floats, Floats]] = []
    previous: tuple[Floats, Floats] | None = None
    radius, last_gain = FIRST_STEP, 0.0
    for _ in range(MOST_STEPS):
        for other in known:
            if other.value <= at.value and np.abs(other.theta - at.theta).max() < NEAR:
                return other
        gradient, information = likelihood.slopes(at.theta)
        if not np.isfinite(information + gradient).all():
            break
        if previous:
            secants = [*secants[1 - SECANTS :], (at.theta - previous[0], gradient - previous[1])]
        previous, curvature, before = (at.theta, gradient), information, at
        for secant in secants:
            curvature = _with_secant(curvature, *secant)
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
            secants, previous, radius = [], None, FIRST_STEP
        last_gain = gain
    return at._replace(converged=False)
