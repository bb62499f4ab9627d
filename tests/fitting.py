"""Fitting in process, and glmnet's objective written out plainly to judge the answers by."""

import numpy as np
import orjson

from fitq_core.admission import admit
from fitq_core.entries import admit_comparison
from fitq_core.fitting import run_fit
from fitq_core.table import table_of_numbers
from fitq_core.tasks import BATCHES, finish
from fitq_schemas.requests import REQUESTS
from fitq_schemas.settings import Settings
from fitq_service.reading.documents import read_columns


def _admitted(request, table, settings):
    """The request as a worker gets it, and its tables."""
    tables, request = {"data": table}, {"response": "y", "seed": 1} | request | {"data": {"dataset": "data"}}
    if "data" in request.get("predict", {}):
        tables["new"] = read_columns(request["predict"]["data"]["columns"], settings).table
        request["predict"] = request["predict"] | {"data": {"dataset": "new"}}
    spec = REQUESTS.validate_python(request)
    if spec.task == "compare":
        return admit_comparison(spec, table.facts, settings), tables.get
    return admit(spec, table.facts, tables["new"].facts if "new" in tables else None, settings), tables.get


def _as_sent(outcome):
    return orjson.loads(orjson.dumps(outcome.result, option=orjson.OPT_SERIALIZE_NUMPY))


def fit_table(table, model=None, settings=None, **fields):
    settings, request = settings or Settings(), {"model": {"kind": "lasso", **(model or {})}} | fields
    return _as_sent(run_fit(*_admitted(request, table, settings), settings))


def batch_of(request):
    """The batch of a Monte Carlo or compare request whose table is inline."""
    table, kind = read_columns(request["data"]["columns"], Settings()).table, request["task"]
    return BATCHES[kind](*_admitted(request, table, Settings()), Settings(), None)


def merged(batch):
    return _as_sent(finish(batch))


def fit_columns(columns, model=None, settings=None, **fields):
    return fit_table(read_columns(columns, Settings()).table, model, settings, **fields)


def fit_arrays(x, y, model=None, weights=None, folds=None, **fields):
    """Fit y on the columns of x, named x0, x1, ..., and include the whole path."""
    columns = {f"x{j}": column for j, column in enumerate(np.transpose(x))} | {"y": y}
    model = dict(model or {})
    if weights is not None:
        columns["w"], fields["weights"] = weights, "w"
    if folds is not None:
        columns["fold"], model["cv"] = folds, {"column": "fold"}
    table = table_of_numbers(list(columns), np.array(list(columns.values()), float))
    return fit_table(table, model, include=["path_coefficients", "folds"], **fields)


def estimates(result):
    return {row["term"]: row["estimate"] for row in result["coefficients"]}


def warning_codes(result):
    return {warning["code"] for warning in result["warnings"]}


def _bounds(model, side, default, count):
    given = model.get(side, {})
    return np.array([given.get(f"x{j}", default) if isinstance(given, dict) else given for j in range(count)], float)


def _means(family, eta):
    """And their derivatives."""
    if family == "gaussian":
        return eta, np.ones_like(eta)
    mean = np.exp(-np.logaddexp(0, -eta) if family == "binomial" else eta)
    return mean, mean * (1 - mean) if family == "binomial" else mean


def optimality_gap(x, y, weights, model, path):
    """The worst violation over the path, as a share of the lambda that zeroes the unweighted lasso."""
    x, y = np.asarray(x, np.longdouble), np.asarray(y, np.longdouble)
    w = np.ones_like(y) if weights is None else np.asarray(weights, np.longdouble)
    w = w / w.sum()
    alpha, intercept, family = model.get("alpha", 1), model.get("intercept", True), model.get("family", "gaussian")
    varies, terms = np.ptp(x, axis=0) > 0, x.shape[1]
    centred = x - x[0]
    centred -= w @ centred
    scale = np.sqrt(w @ centred**2) if model.get("standardize", True) else np.ones(terms)
    factors = np.array([model.get("penalty_factors", {}).get(f"x{j}", 1) for j in range(terms)], float)
    factors = (factors / factors.mean())[varies]
    coefficients = np.array(path["coefficients"])
    slopes = coefficients[:, int(intercept) :]
    lower, upper = _bounds(model, "lower", -np.inf, terms), _bounds(model, "upper", np.inf, terms)
    assert not slopes[:, ~varies].any()
    assert ((lower <= slopes) & (slopes <= upper)).all()

    z, b = (centred if intercept else x)[:, varies] / scale[varies], slopes[:, varies] * scale[varies]
    eta, null = b @ z.T, y - y[0] - w @ (y - y[0]) if intercept else y - _means(family, 0 * y)[0]
    if family == "gaussian":
        y = null
    elif intercept:
        # Beside a large offset the stored intercept lacks digits, so it is refined, and must hardly move.
        eta += (coefficients[:, 0] + slopes @ (w @ x))[:, None]
        mean, slope = _means(family, eta)
        correction = (y - mean) @ w / (slope @ w)
        assert (np.abs((y - mean) @ w) <= np.sqrt(w @ null**2) * (1e-8 + 1e-14 * np.abs(slopes) @ np.abs(x[0]))).all()
        eta += np.clip(correction, -1e-4, 1e-4)[:, None]
    lam, spread = np.array(path["lambda"])[:, None], np.sqrt(w @ y**2) if family == "gaussian" else 1
    gradient = (w * (y - _means(family, eta)[0])) @ z - lam * factors * (1 - alpha) * b / spread
    bound = lam * factors * alpha
    rising = np.where((slopes < upper)[:, varies], gradient - np.where(b < 0, -bound, bound), 0)
    falling = np.where((slopes > lower)[:, varies], -gradient - np.where(b > 0, -bound, bound), 0)
    return float(np.maximum(rising, falling).max(initial=0) / np.abs((w * null) @ z).max(initial=1e-300))
