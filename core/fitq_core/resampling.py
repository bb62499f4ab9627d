"""The data of one Monte Carlo repetition."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from fitq_core.arrays import Floats, Ints
from fitq_core.design import Design
from fitq_core.randomness import normals, open_uniforms
from fitq_core.response import LARGEST_SIMULATED_MEAN
from fitq_schemas.monte_carlo import Bootstrap, Noise, Subsample, Vary
from fitq_schemas.problems import Refusal

Resampler = Callable[[Generator], Design]


def _rows_of_units(design: Design, counts: Ints) -> Ints:
    """The rows in their order, each as often as its unit was drawn."""
    return np.repeat(np.arange(design.y.size), counts if design.units is None else counts[design.units])


def _counts(rng: Generator, mean: Floats) -> Floats:
    from scipy.stats import poisson  # slow to import, and seldom needed

    if mean.max() > LARGEST_SIMULATED_MEAN:
        detail = f'counts are simulated for means up to {LARGEST_SIMULATED_MEAN:g}; vary by "bootstrap"'
        raise Refusal("out_of_range", detail, at="/vary")
    return np.asarray(poisson.ppf(open_uniforms(rng, mean.size), mean))


def resampler(vary: Vary, design: Design, mean: Floats, sd: float) -> Resampler:
    """`mean` and `sd` are what noise is simulated from."""
    units = design.unit_count

    def bootstrap(rng: Generator) -> Design:
        counts = np.bincount((rng.random(units) * units).astype(np.int64), minlength=units)
        return design.take(_rows_of_units(design, counts), with_copies=True)

    def subsample(size: int, rng: Generator) -> Design:
        counts = np.zeros(units, np.int64)
        counts[np.argpartition(rng.random(units), size - 1)[:size]] = 1
        return design.take(_rows_of_units(design, counts))

    if isinstance(vary, Bootstrap):
        return bootstrap
    if isinstance(vary, Subsample):
        size = vary.size(units)
        return lambda rng: subsample(size, rng)
    if isinstance(vary, Noise) and design.family == "binomial":
        return lambda rng: replace(design, y=(rng.random(mean.size) < mean).astype(float))
    if isinstance(vary, Noise) and design.family == "poisson":
        return lambda rng: replace(design, y=_counts(rng, mean))
    if isinstance(vary, Noise):
        sds = sd * np.sqrt(design.weights.mean() / design.weights)
        return lambda rng: replace(design, y=mean + sds * normals(rng, mean.size))
    return lambda _: design
