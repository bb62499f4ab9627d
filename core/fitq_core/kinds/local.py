"""Local regression: for a curve in one predictor, when no form is assumed and each part should follow nearby rows."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from fitq_core.arrays import Floats, Ints
from fitq_core.design import Design
from fitq_core.kinds.base import Fit, WarmUps
from fitq_core.predictors.local import LocalPolynomial
from fitq_core.randomness import Uniforms
from fitq_core.residual_checks import Pattern, pattern_warning, residual_pattern
from fitq_core.solvers.local_point import GAUSSIAN_END
from fitq_core.solvers.local_regression import Estimates, Smoother, Window, pool_ties
from fitq_schemas.local import Local, LocalSummary
from fitq_schemas.problems import Refusal, quoted

WARM_UPS: WarmUps = [
    (30, 1, {"model": {"kind": "local", "kernel": name, "span": 0.5}}) for name in ("gaussian", "tricube")
]

COARSE_SPANS = 30
FINE_SPANS = 10
# Shares of the rows, and of the total sum of squares, that are only rounding.
NO_DF = 1e-9
NO_RESIDUAL = 1e-20
# A chosen fit with this many degrees of freedom for each distinct x is compared with one this much wider.
MANY_DF = 0.2
WIDER = 10


class Score(NamedTuple):
    rss: float
    df1: float
    gcv: float  # NaN if the fit passes through every row


class Problem:
    """The rows, with ties pooled, y measured from `level`, and weights of mean 1. Sums of squares are as given."""

    def __init__(self, spec: Local, design: Design) -> None:
        self.n, self.mean_weight = design.y.size, float(design.weights.mean())
        weights = design.weights / self.mean_weight
        self.level = float(design.y[0] + weights @ (design.y - design.y[0]) / self.n)
        y = design.y - self.level
        self.tss = float(design.weights @ y**2)
        self.points, self.counts, self._within_ties = pool_ties(design.term(0), y, weights)
        self.x, self.w, self.y = self.points[0], self.points[1], self.points[2] / self.points[1]
        self.smoother = Smoother(self.points, self.counts, spec.kernel, spec.degree)
        self._scores: dict[int, Score] = {}

    def neighbours(self, span: float) -> int:
        # 100 * 0.29 is just under 29.
        return int(self.n * span * (1 + 1e-13))

    def score(self, found: Estimates) -> Score:
        rss = self.mean_weight * (self._within_ties + float(self.w @ (self.y - found.mean) ** 2))
        df1 = float(self.w @ found.influence)
        return Score(rss, df1, self.n * rss / (self.n - df1) ** 2 if self.n - df1 > NO_DF * self.n else np.nan)

    def score_span(self, span: float) -> Score:
        if (q := self.neighbours(span)) not in self._scores:
            self._scores[q] = self.score(self.smoother.at(self.x, Window(q)))
        return self._scores[q]

    def choose(self, spans: list[float]) -> int:
        """The place of the least GCV. Of spans that fit exactly, which only rounding tells apart, the widest."""
        scores = {place: score for place, score in enumerate(map(self.score_span, spans)) if not np.isnan(score.gcv)}
        if not scores:
            detail = (
                f"on these {self.n:,} rows every span passes through every row, so GCV cannot choose; "
                'give larger spans, a lower "degree", or more rows'
            )
            raise Refusal("nothing_to_choose", detail, at="/model/span")
        if exact := [place for place, score in scores.items() if score.rss <= NO_RESIDUAL * self.tss]:
            return max(exact, key=spans.__getitem__)
        return min(scores, key=lambda place: scores[place].gcv)

    def grid(self, degree: int) -> list[float]:
        """Geometric, from a few rows to all, and finer around its best. The curve is jagged, so none is skipped."""

        def between(low: float, high: float, count: int) -> list[float]:
            return sorted({round(low * (high / low) ** (i / (count - 1)) * self.n) / self.n for i in range(count)})

        # Windows below the root of n seldom win and cost the most, so those only halve.
        # Among ties a few rows are one x, and the fit would swing wildly wherever x is rare.
        least = min(max((degree + 3) / self.n, min((degree + 3) / self.x.size, self.n**-0.5)), 1)
        knee = max(least, self.n**-0.5)
        coarse = between(least, knee, 2 + int(np.log2(knee / least)))[:-1] + between(knee, 1, COARSE_SPANS)
        best = self.choose(coarse)
        around = coarse[max(best - 1, 0) : best + 2]
        return sorted({*coarse, *between(around[0], around[-1], FINE_SPANS)})

    def pattern(self, found: Estimates) -> Pattern | None:
        """In pooled residuals, so that a bootstrap's copies of a row do not pass for correlation."""
        return residual_pattern(self.x, self.y - found.mean, self.w)

    def hides_correlation(self, span: float) -> bool:
        """GCV follows correlated noise so closely that none is left in its residuals. A wider fit leaves it there."""
        return self.pattern(self.smoother.at(self.x, Window(self.neighbours(WIDER * span)))) == "correlated_residuals"


def fit(spec: Local, design: Design, rng: Uniforms) -> Fit:
    """At each z, fit a polynomial in x - z with weights w K(|x - z| / h). Choose h by GCV = n RSS / (n - df1)^2."""
    problem, n = Problem(spec, design), design.y.size
    spans = [] if spec.bandwidth else spec.spans or problem.grid(spec.degree)
    span = spans[problem.choose(spans) if len(spans) > 1 else 0] if spans else None
    window = Window(None, spec.bandwidth) if span is None else Window(problem.neighbours(span))

    found = problem.smoother.at(problem.x, window, with_variance=True)
    score, df2 = problem.score(found), float(problem.w @ found.variance)
    df_residual = n - 2 * score.df1 + df2
    variance = score.rss / df_residual if df_residual >= 1 - NO_DF else np.nan
    summary: LocalSummary = {
        "mse": score.rss / (n * problem.mean_weight),
        "r_squared": 1 - score.rss / problem.tss if problem.tss else None,
        "span": span,
        "gcv": score.gcv,
        "df1": score.df1,
        "df2": df2,
        "sigma": variance**0.5,
    }
    noise = None if np.isnan(variance) else variance / problem.mean_weight
    predictor = LocalPolynomial(
        noise, None, problem.points, problem.counts, problem.level, spec.kernel, spec.degree, *window
    )

    def details(include: Collection[str]) -> dict[str, Any]:
        scores = [score if each == span else problem.score_span(each) for each in spans]
        return {"search": {"span": spans, "gcv": [each.gcv for each in scores], "df1": [each.df1 for each in scores]}}

    column, option = design.terms[0], '"span"' if spans else '"bandwidth"'
    warnings = _window_warnings(spec, column, problem.x, problem.counts, window, option)
    if noise is None:
        warnings["no_residual_df"] = (
            f"the fit passes through every row, or nearly, so sigma and the standard errors are null; raise {option}"
        )
    if not problem.tss:
        warnings["constant_response"] = "the response is constant in the rows used, so r_squared is null"
    elif noise is not None and score.rss > NO_RESIDUAL * problem.tss:
        pattern, way_out = problem.pattern(found), f'lower {option}, or raise "degree"'
        if span is not None and len(spans) > 1:
            if spec.span is None and pattern == "basis_too_small":
                # The best of all spans always leaves some bias, and nothing held this one back.
                pattern = None
            warnings |= _bound_warnings(span, spans)
            if not pattern and score.df1 > MANY_DF * problem.x.size and problem.hides_correlation(span):
                pattern, way_out = "correlated_residuals", "keep the span that GCV chose"
        if pattern:
            warnings[pattern] = pattern_warning(pattern, column, way_out)
    return Fit(summary, predictor, details, warnings, frozen=lambda copies: {"span": span} if copies else {})


def _bound_warnings(span: float, spans: list[float]) -> dict[str, str]:
    if (span == min(spans)) == (span == max(spans)):
        return {}
    if span == min(spans):
        end, way_out = "smallest", "list smaller ones; if it holds only a few rows, the noise is slight or correlated"
    else:
        end, way_out = "largest", 'list larger ones, even above 1, or fit a plain polynomial with "ols"'
    return {"span_at_bound": f"GCV is least at {span:g}, the {end} span tried; {way_out}"}


def _window_warnings(spec: Local, column: str, x: Floats, counts: Ints, window: Window, option: str) -> dict[str, str]:
    """Find where, between two neighbouring values of x, no row has any weight."""
    is_compact = spec.kernel != "gaussian"
    if window.neighbours is None:
        empty = np.diff(x) / 2 >= (window.bandwidth or 0.0) * (1 if is_compact else GAUSSIAN_END)
    else:
        # A compact kernel gives no weight to the farthest neighbour, nor to its ties.
        empty = np.maximum(counts[1:], counts[:-1]) * is_compact >= window.neighbours
    if not empty.any():
        return {}
    low, high = x[empty.argmax() :][:2]
    return {
        "empty_window": f"some values of {quoted(column)}, the first between {low:.15g} and {high:.15g}, have no row "
        f"in their window, and predictions there are null; raise {option}"
    }
