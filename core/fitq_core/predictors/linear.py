"""A linear function of the terms."""

from dataclasses import dataclass

import numpy as np

from fitq_core.arrays import Floats
from fitq_core.links import inverse_link
from fitq_core.predictors.base import Predictor


@dataclass(frozen=True)
class Linear(Predictor):
    """mean = level + slopes . (x - shift), and std_error = |spread @ (1, x - shift)| on the terms `spread_on`.

    Measuring from a typical row keeps the digits that a large offset would cost. For another family than
    the gaussian, that line is the link of the mean.
    """

    form = "linear"

    level: float
    slopes: Floats
    shift: Floats | None = None
    spread: Floats | None = None
    spread_on: list[int] | None = None
    family: str = "gaussian"

    def _shifted(self, x: Floats) -> Floats:
        return x if self.shift is None else x - self.shift[:, None]

    def mean(self, x: Floats) -> Floats:
        return self._mean(self._shifted(x))

    def _mean(self, shifted: Floats) -> Floats:
        return inverse_link(self.family, self.level + self.slopes @ shifted)

    def mean_and_std_error(self, x: Floats) -> tuple[Floats, Floats | None]:
        if self.spread is None:
            return self.mean(x), None
        terms = self._shifted(x)
        uses_all = self.spread_on is None or len(self.spread_on) == len(terms)
        parts = self.spread[:, 1:] @ (terms if uses_all else terms[self.spread_on])
        parts += self.spread[:, :1]
        return self._mean(terms), np.sqrt(np.einsum("ij,ij->j", parts, parts))

    def work(self, rows: int) -> float:
        return rows * (50 * self.slopes.size + (0 if self.spread is None else self.spread.size))
