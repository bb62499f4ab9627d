"""Gaussian process regression: for a smooth surface in a few predictors, with bands that widen away from the data."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import lapack

from fitq_core.arrays import Floats, Ints
from fitq_core.design import Design
from fitq_core.kinds.base import Fit, scores
from fitq_core.predictors import gp as predictors
from fitq_core.randomness import Uniforms
from fitq_core.solvers import gp_inducing, gp_posterior
from fitq_core.solvers.gp_descent import Optimum
from fitq_core.solvers.gp_observations import JITTER, Observations, loss, within_points
from fitq_core.solvers.gp_posterior import Posterior
from fitq_core.solvers.gp_search import search, shuffled
from fitq_core.solvers.gp_space import PERIOD, RATIO, SHAPE, Given, Space
from fitq_schemas.gp import GREATEST_SCALE, LEAST_SCALE, MOST_EXACT_POINTS, Approximation, Gp, check_term_count
from fitq_schemas.problems import Refusal, listing, quoted

WARM_UPS: list[tuple[int, int, dict[str, Any]]] = [(12, 1, {"model": {"kind": "gp"}, "predict": {}})]

EXACT_POINTS = 5_000
# By default, points times inducing points squared stays under this, as far as the range allows.
INDUCING_WORK, INDUCING_RANGE = 2e10, (300, 1_000)
CHECKED_ROWS, COARSE_SHARE = 300, 0.2
OWN_OPTIONS = {"rational_quadratic": ("shape", SHAPE), "periodic": ("period", PERIOD)}


@dataclass(frozen=True)
class _Solution:
    optimum: Optimum
    values: Floats
    posterior: Posterior
    searched_rows: int


def fit(spec: Gp, design: Design, rng: Uniforms) -> Fit:
    """y = mean + f(x) + noise, where f has the covariance signal_sd^2 k, and a row's noise noise_sd^2 / weight."""
    check_term_count(len(design.terms))
    columns, weights = design.layout.predictors, design.weights / design.weights.mean()
    level = float(design.y[0] + weights @ (design.y - design.y[0]) / weights.size) if spec.mean is None else spec.mean
    x = design.matrix[design.places]
    if spec.period is not None:
        x %= spec.period
    data, point = Observations.merged(x, design.y - level, weights)
    del x
    if spec.noise_sd == 0:
        _check_consistent(design, data, point)
    is_exact = _is_exact(spec, data.size)
    is_flat = not (design.y - level).any()

    # A constant response shows no noise, and nothing else to fit.
    given = _given(spec, design)
    space = Space(replace(given, noise_sd=0.0) if is_flat and not (spec.noise_sd and spec.signal_sd) else given, data)
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        if is_flat and spec.signal_sd is None:
            data, point, is_exact = data.take(np.arange(1)), 0 * point, True
        solution = _solve(spec, space, data, is_exact, search_for_it=not is_flat)
        values, posterior = solution.values, solution.posterior
        variance, likelihood = _variance_and_likelihood(space, data, solution, weights)
    noise_sd = float(values[RATIO] * variance) ** 0.5 if spec.noise_sd is None else spec.noise_sd
    signal_sd = spec.signal_sd or variance**0.5

    kernel, precision = space.correlation(values), posterior.precision
    predictor = predictors.Gp(
        noise_sd**2, None, spec.kernel, kernel.origin, kernel.lengths, kernel.shape, kernel.period, level, signal_sd,
        posterior.points, posterior.diagonal, posterior.weights,
        None if precision is None else lapack.dtrttp(precision, uplo="L")[0],
        None if posterior.blocks is None else posterior.blocks.plain(),
    ).with_factors(posterior)  # fmt: skip

    known = np.where(np.isinf(values), np.nan, values)
    known[space.free] = np.nan if is_flat else known[space.free]
    lengths = dict(zip(columns, known[:PERIOD].tolist(), strict=True))
    settled = {"signal_sd": signal_sd, "noise_sd": noise_sd}
    if own := OWN_OPTIONS.get(spec.kernel):
        settled[own[0]] = float(known[own[1]])
    summary = scores(design.y, level + posterior.fitted[point], weights)
    summary |= {"log_marginal_likelihood": likelihood, **settled}

    approximation = None if is_exact else _approximation(data, solution, predictor)
    if is_flat:
        warnings = {"constant_response": "the response is constant in the rows used, so nothing was fitted"}
    else:
        warnings = _search_warnings(space, solution.optimum, columns, design.y.size)
        warnings |= _posterior_warnings(data, solution, approximation)

    def details(include: Collection[str]) -> dict[str, Any]:
        return {"mean": level, "length_scales": lengths, "approximation": approximation}

    def frozen(has_copies: bool) -> dict[str, Any]:
        return _allowed(settled) | {"length_scale": _allowed(lengths)} if has_copies else {}

    return Fit(summary, predictor, details, warnings, frozen=frozen)


def _allowed(found: dict[str, float]) -> dict[str, float]:
    return {name: value for name, value in found.items() if LEAST_SCALE <= value <= GREATEST_SCALE}


def _given(spec: Gp, design: Design) -> Given:
    layout = design.layout
    lengths = np.array([spec.length_of(name) for name in layout.predictors], float)
    counts = [len(layout.levels.get(name, "1")) for name in layout.predictors]
    # Two levels differ in two indicators, and are to lie a distance of 1 apart.
    stretch = np.repeat([2**0.5 if name in layout.levels else 1.0 for name in layout.predictors], counts)
    columns = np.repeat(np.arange(lengths.size), counts)
    return Given(spec.kernel, lengths, spec.period, spec.shape, spec.signal_sd, spec.noise_sd, columns, stretch)


def _check_consistent(design: Design, data: Observations, point: Ints) -> None:
    worst = int((data.scatter / data.weights).argmax())
    rows = np.flatnonzero(point == worst)
    low, high = design.y[rows].min(), design.y[rows].max()
    # Responses a whole period apart may differ by rounding.
    if high - low > 1e-12 * np.abs(design.y).max():
        place = f"{quoted(design.terms[0])} is {design.term(0)[rows[0]]:g}"
        detail = (
            f"rows with the same inputs (one where {place}) have the different responses {low:g} and {high:g}, "
            "which a noise_sd of 0 rules out; omit noise_sd to have it fitted, or average those rows"
        )
        raise Refusal("contradictory_rows", detail, at="/model/noise_sd")


def _is_exact(spec: Gp, points: int) -> bool:
    if spec.method == "exact" and points > MOST_EXACT_POINTS:
        detail = f"an exact fit takes at most {MOST_EXACT_POINTS:,} distinct rows, and there are {points:,}"
        raise Refusal("too_large", f'{detail}; remove "method" to use inducing points', at="/model/method")
    return points <= EXACT_POINTS if spec.method == "auto" else spec.method == "exact"


def _solve(spec: Gp, space: Space, data: Observations, is_exact: bool, search_for_it: bool) -> _Solution:
    optimum, matrix, is_factor, searched_rows = Optimum(np.nan, space.typical), None, False, 0
    if space.free.size and search_for_it:
        best, likelihood = search(space, data, is_exact)
        if best is None:
            raise _no_likelihood()
        optimum, searched_rows = best, int(likelihood.rows)
        if is_exact:
            matrix, is_factor = likelihood.matrix, likelihood.holds_factor(best.theta)
        del likelihood
    values = space.values(optimum.theta)
    kernel, ratio = space.correlation(values), float(values[RATIO])
    if is_exact:
        posterior = gp_posterior.exact(kernel, data, ratio, matrix, is_factor)
    else:
        most = spec.inducing_points or int(np.clip((INDUCING_WORK / data.size) ** 0.5, *INDUCING_RANGE))
        posterior = gp_inducing.approximate(kernel, data, ratio, most)
    if not np.isfinite(posterior.quadratic + posterior.log_determinant):
        raise _no_likelihood()
    return _Solution(optimum, values, posterior, searched_rows)


def _no_likelihood() -> Refusal:
    detail = "the given hyperparameters, or the weights, are out of all proportion to the data"
    return Refusal("out_of_range", f"{detail}; give them in the data's units, or omit them", at="/model")


def _variance_and_likelihood(
    space: Space, data: Observations, solution: _Solution, weights: Floats
) -> tuple[float, float | None]:
    """The signal variance, and the log density of all rows; without noise, of the distinct ones."""
    ratio, posterior = float(solution.values[RATIO]), solution.posterior
    rows = data.rows if ratio else data.size
    quadratic, determinant = within_points(float(data.scatter.sum()), data.rows - data.size, ratio)
    quadratic += posterior.quadratic
    determinant += posterior.log_determinant
    if ratio:
        determinant += float(np.log(data.weights).sum() - np.log(weights).sum())
    variance = space.variance(ratio, quadratic / rows)
    return variance, -loss(rows, quadratic, determinant, variance) if variance else None


def _approximation(data: Observations, solution: _Solution, predictor: predictors.Gp) -> Approximation:
    unexplained, ratio = solution.posterior.unexplained, float(solution.values[RATIO])
    assert unexplained is not None
    _, beyond, within = predictor.mean_and_variances(data.x[:, shuffled(data.size)[:CHECKED_ROWS]])
    blocks = solution.posterior.blocks
    return {
        "inducing_points": predictor.weights.size,
        "blocks": 0 if blocks is None else blocks.cuts.size,
        "hyperparameter_rows": solution.searched_rows,
        "unexplained_sd": predictor.signal_sd * float(unexplained.mean()) ** 0.5,
        "share_of_variance": float(beyond.mean() / max((beyond + within).mean(), gp_inducing.RESOLUTION)),
        "likelihood_gap": float(data.weights @ unexplained) / (2 * ratio) if ratio else None,
    }


def _search_warnings(space: Space, optimum: Optimum, columns: list[str], rows: int) -> dict[str, str]:
    found, count = {}, space.free.size + space.is_profiled
    names = np.array([*columns, "period", "shape", "ratio"], object)[space.free]
    is_length = space.free < len(columns)
    low, high = optimum.theta <= space.lower + 1e-9, optimum.theta >= space.upper - 1e-9
    said = []
    if long := names[is_length & high].tolist():
        said.append(f"the length_scale of {listing(long)} is at its upper bound, as when a column has little effect")
    if short := names[is_length & low].tolist():
        said.append(f"the length_scale of {listing(short)} is at its lower bound, as when neighbours are unrelated")
    for place in np.flatnonzero(~is_length & (low | high)):
        if names[place] != "ratio":
            said.append(f"the {names[place]} is at its {'lower' if low[place] else 'upper'} bound")
        elif low[place]:
            said.append("noise_sd over signal_sd is at its lower bound, as when the rows have no noise")
        else:
            said.append("noise_sd over signal_sd is at its upper bound, as when the rows have no signal")
    if said:
        found["hyperparameter_at_bound"] = f"{'; '.join(said)}; give such a value, or change the predictors or kernel"
    if rows <= count:
        found["too_few_rows"] = (
            f"{rows} rows cannot determine {count} hyperparameters, so the bands mean little; add rows, or give "
            "length_scale, signal_sd and noise_sd"
        )
    if not optimum.converged:
        found["not_converged"] = "the likelihood was still rising when the search ended; give some hyperparameters"
    return found


def _posterior_warnings(data: Observations, solution: _Solution, approximation: Approximation | None) -> dict[str, str]:
    found, posterior = {}, solution.posterior
    noise = solution.values[RATIO] / data.weights
    if (posterior.diagonal > noise).any() if approximation is None else noise.min() < JITTER:
        jitter = posterior.diagonal.min() if approximation is None else JITTER
        found["jitter_added"] = (
            f"rows this close cannot be told apart in floating point, so the noise variance was raised to {jitter:.2g} "
            f"of the signal's, and the fit misses a row by up to {np.abs(data.y - posterior.fitted).max():.3g}; "
            "if that matters, give a larger noise_sd, a shorter length_scale or a rougher kernel"
        )
    if approximation is not None:
        count, share = approximation["inducing_points"], approximation["share_of_variance"]
        found["approximate_fit"] = (
            f'{count:,} inducing points stand in for {data.size:,} distinct rows; "approximation" says how well'
        )
        if share > COARSE_SHARE:
            found["coarse_approximation"] = (
                f"the inducing points miss detail with an sd of {approximation['unexplained_sd']:.3g}, which makes up "
                f"{share:.0%} of the variance behind std_error; only rows of one block share that detail, so near the "
                "borders of blocks predictions are less precise and may jump; if that matters, raise "
                f'"inducing_points", or set "method": "exact" for up to {MOST_EXACT_POINTS:,} rows'
            )
    return found
