"""The data of one Monte Carlo repetition."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fitq_core.arrays import Floats, Ints
from fitq_core.design import Design
from fitq_core.randomness import Uniforms, normals, open_uniforms
from fitq_core.response import LARGEST_SIMULATED_MEAN
from fitq_schemas.monte_carlo import Bootstrap, Noise, Subsample, Vary
from fitq_schemas.problems import Refusal


class Draw(NamedTuple):
    """How a repetition's data differ from the design's: in their rows, or in their response."""

    counts: Ints | None = None  # how often each row is drawn
    with_copies: bool = False
    y: Floats | None = None

    def of(self, design: Design) -> Design:
        if self.counts is None:
            return replace(design, y=design.y if self.y is None else self.y)
        return design.take(np.arange(design.y.size).repeat(self.counts), self.with_copies)


Drawing = Callable[[Uniforms], Draw]


def _counts(rng: Uniforms, mean: Floats) -> Floats:
    from scipy.stats import poisson  # slow to import, and seldom needed

    if mean.max() > LARGEST_SIMULATED_MEAN:
        detail = f'counts are simulated for means up to {LARGEST_SIMULATED_MEAN:g}; vary by "bootstrap"'
        raise Refusal("out_of_range", detail, at="/vary")
    return np.asarray(poisson.ppf(open_uniforms(rng, mean.size), mean))


def resampler(vary: Vary, design: Design, mean: Floats, sd: float) -> Drawing | None:
    """None if only the seed varies. `mean` and `sd` are what noise is simulated from."""
    units, of_row = design.unit_count, slice(None) if design.units is None else design.units

    def bootstrap(rng: Uniforms) -> Draw:
        return Draw(np.bincount((rng.random(units) * units).astype(np.int64), minlength=units)[of_row], True)

    def subsample(size: int, rng: Uniforms) -> Draw:
        counts = np.zeros(units, np.int64)
        counts[np.argpartition(rng.random(units), size - 1)[:size]] = 1
        return Draw(counts[of_row])

    if isinstance(vary, Bootstrap):
        return bootstrap
    if isinstance(vary, Subsample):
        size = vary.size(units)
        return lambda rng: subsample(size, rng)
    if isinstance(vary, Noise) and design.family == "binomial":
        return lambda rng: Draw(y=(rng.random(mean.size) < mean).astype(float))
    if isinstance(vary, Noise) and design.family == "poisson":
        return lambda rng: Draw(y=_counts(rng, mean))
    if isinstance(vary, Noise):
        sds = sd * np.sqrt(design.weights.mean() / design.weights)
        return lambda rng: Draw(y=mean + sds * normals(rng, mean.size))
    return None
