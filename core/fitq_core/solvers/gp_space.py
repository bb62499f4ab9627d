"""The hyperparameters that are left to fit: their bounds, and where to start. All scale with the data's units."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from fitq_core.arrays import Floats, Ints
from fitq_core.randomness import Uniforms
from fitq_core.solvers.gp_covariance import Correlation
from fitq_core.solvers.gp_observations import JITTER, Observations

# Their places after the columns' length scales. The ratio is the noise variance over the signal's.
PERIOD, SHAPE, RATIO = -3, -2, -1
PEAKS = 4
SHARPENED = 10
# In logarithms, from the typical values.
SCATTER, RATIO_SHIFTS = (-3.0, 1.0), (1.2, -1.0)
MOST_BINS = 2**18


@dataclass(frozen=True)
class Given:
    """What the caller fixed. None, or NaN for a length, is to be fitted."""

    kernel: str
    lengths: Floats  # one for each column
    period: float | None
    shape: float | None
    signal_sd: float | None
    noise_sd: float | None
    columns: Ints  # each term's column
    stretch: Floats  # each term's length over its column's


class Space:
    """A point `theta` holds the logarithms of the free hyperparameters."""

    def __init__(self, given: Given, data: Observations) -> None:
        self.given, self.origin, self._data = given, data.x.min(axis=1), data
        self.periodic = given.kernel == "periodic"
        self.response_variance = float((data.weights @ data.y**2 + data.scatter.sum()) / data.weights.sum())
        ranges = self._by_column(np.ptp(data.x, axis=1))
        self.spreads = self.spreads_of(data)

        # Each row holds a hyperparameter's least, typical and greatest value.
        limits = np.ones((ranges.size + 3, 3))
        if self.periodic:
            limits[0] = 1e-3, 1, 1e3
        else:
            # A column's effect fades with the square of its length, but under matern12 only with the length itself.
            longest = (1e5 if given.kernel == "matern12" else 1e3) * ranges
            limits[:PERIOD] = np.transpose([min(1e-4, 0.1 / data.size) * self.spreads, self.spreads, longest])
        limits[SHAPE], limits[RATIO] = (1e-3, 1, 1e4), self._ratio_limits()
        signal, noise = given.signal_sd, given.noise_sd
        values = np.array([*given.lengths, given.period or 1, given.shape or 1, np.nan])
        # A constant column says nothing of its length scale, and is left out of the distances.
        values[:PERIOD][np.isnan(given.lengths) & (ranges == 0)] = np.inf
        if self.periodic and given.period is None and ranges[0]:
            self._gap = float(np.median(np.diff(data.x[0])))
            values[PERIOD], limits[PERIOD] = np.nan, (self._gap, ranges[0], 100 * ranges[0])
        if given.kernel == "rational_quadratic" and given.shape is None:
            values[SHAPE] = np.nan
        if noise is not None and (signal is not None or noise == 0):
            values[RATIO] = (noise / (signal or 1)) ** 2

        self._fixed, self.free = values, np.flatnonzero(np.isnan(values))
        self.lower, self.typical, self.upper = np.log(limits[self.free]).T.copy()
        self.fits_ratio = bool(np.isnan(values[RATIO]))
        # The signal variance is given, or follows from the ratio and the noise, or is profiled out.
        self.is_profiled = signal is None and not noise
        self.is_tied = signal is None and bool(noise)
        # The place in theta, or -1, of each term's length, of the period and of the shape.
        places = np.where(np.isnan(values), np.cumsum(np.isnan(values)) - 1, -1)
        self.slots = places[[*given.columns, PERIOD, SHAPE]]

    def _by_column(self, of_terms: Floats) -> Floats:
        largest = np.zeros(self.given.lengths.size)
        np.maximum.at(largest, self.given.columns, of_terms)
        return largest

    def spreads_of(self, data: Observations) -> Floats:
        """Each column's range, but not as stretched by outliers; 1 if it is constant."""
        ordered, tenth = np.sort(data.x[:, :: 1 + data.size // 10_000], axis=1), min(data.size, 5_000) // 10
        ranges, middle = np.ptp(data.x, axis=1), ordered[:, -1 - tenth] - ordered[:, tenth]
        spreads = self._by_column(np.where(middle > 0, np.minimum(ranges, 2 * middle), ranges))
        return np.where(spreads > 0, spreads, 1.0)

    def _ratio_limits(self) -> tuple[float, float, float]:
        signal, noise, variance = self.given.signal_sd, self.given.noise_sd, self.response_variance or 1.0
        if noise:
            return 1e-8 * noise**2 / variance, noise**2 / variance, 1e6 * noise**2 / variance
        unit = 1.0 if signal is None else variance / signal**2
        # Just above the jitter, so that rounding at the bound adds none.
        return 1.000001 * JITTER * min(unit, 1), 0.03 * unit, 1e4 * unit

    def values(self, theta: Floats) -> Floats:
        values = self._fixed.copy()
        values[self.free] = np.exp(theta)
        return values

    def correlation(self, values: Floats) -> Correlation:
        lengths = values[self.given.columns] * self.given.stretch
        return Correlation(self.given.kernel, self.origin, lengths, float(values[SHAPE]), float(values[PERIOD]))

    def variance(self, ratio: float, best: float) -> float:
        """The signal's, where `best` has the highest likelihood."""
        if self.is_profiled:
            return best
        return (self.given.noise_sd or 0) ** 2 / ratio if self.given.signal_sd is None else self.given.signal_sd**2

    def starts(self, data: Observations) -> list[list[Floats]]:
        """Families of points to try on these rows. The best of each family may lead to another optimum."""
        spreads, columns = self.spreads_of(data), self.given.lengths.size
        if self.periodic:
            periods = self._periods() if np.isnan(self._fixed[PERIOD]) else [1.0]
            families = [[(np.array([length]), period) for length in (0.1, 0.4, 1.5)] for period in periods]
        else:
            steps = np.geomspace(0.5 * data.size ** (-1 / columns), 2 * columns**0.5, 9).reshape(3, 3)
            families = [[(step * spreads, 1.0) for step in family] for family in steps]
        ratios = self._ratio_limits()[1] * np.array([0.05, 1, 5] if self.is_tied else [1 / 30, 1, 30])

        def points(family: list[tuple[Floats, float]]) -> list[Floats]:
            grid = [[*lengths, period, 1, ratio] for (lengths, period), ratio in product(family, ratios)]
            inside = np.clip(np.log(np.array(grid)[:, self.free]), self.lower, self.upper)
            return list({theta.tobytes(): theta for theta in inside}.values())

        return [points(family) for family in families]

    def sharpened(self, theta: Floats) -> list[list[Floats]]:
        """For each column, starts at which it alone has a short scale: a common one for all columns would miss it."""
        is_length = self.free < self.given.lengths.size
        if is_length.sum() < 2:
            return []
        long, families = np.where(is_length, self.typical + 1, self.typical), []
        for place in np.argsort((theta - self.typical)[is_length], kind="stable")[:SHARPENED]:
            family = []
            for base, shortening, cleaning in product((theta, long), (2.0, 3.2), (0.0, 3.0)[: 1 + self.fits_ratio]):
                start = base.copy()
                start[place] = self.typical[place] - shortening
                start[RATIO] += cleaning if base is long else -cleaning
                family.append(np.clip(start, self.lower, self.upper))
            families.append(family)
        return families

    def scattered(self, count: int) -> list[Floats]:
        """Starts with little noise: the first with every length near its column's sd, the others all about that."""
        shifts = SCATTER[0] + (SCATTER[1] - SCATTER[0]) * Uniforms(0).random((count, self.free.size))
        shifts[0] = -1.25
        if self.fits_ratio:
            shifts[:, RATIO] = np.resize(RATIO_SHIFTS, count)
        return list(np.clip(self.typical + shifts, self.lower, self.upper))

    def _periods(self) -> list[float]:
        """The periodogram's highest peaks, and multiples of the highest, which may be only a harmonic."""
        x, y = self._data.x[0] - self.origin[0], self._data.y - self._data.y.mean()
        width = max(self._gap / 4, x[-1] / MOST_BINS)
        binned = np.bincount(np.rint(x / width).astype(int), y * np.sqrt(self._data.weights))
        length = 1 << (8 * binned.size).bit_length()
        # Beyond a cycle in two typical gaps, evenly spaced rows only repeat the lower frequencies.
        power = np.abs(np.fft.rfft(binned, length))[: int(length * width / (2 * self._gap)) + 2]
        peaks = 1 + np.flatnonzero((power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:]))
        periods = (length * width / peaks[np.argsort(-power[peaks], kind="stable")[:PEAKS]]).tolist()
        return [*periods, *(times * period for period in periods[:1] for times in (2, 3)), 3 * x[-1]]
