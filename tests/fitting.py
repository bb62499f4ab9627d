"""Fitting in process, and glmnet's objective written out plainly to judge the answers by."""

import numpy as np
import orjson

from fitq_core.admission import admit
from fitq_core.fitting import run_fit
from fitq_core.table import table_of_numbers
from fitq_schemas.requests import FitRequest
from fitq_schemas.settings import Settings
from fitq_service.reading.documents import read_columns


def fit_table(table, model=None, settings=None, **fields):
    settings = settings or Settings()
    request = {
        "data": {"dataset": ""},
        "response": "y",
        "seed": 1,
        "model": {"kind": "lasso", **(model or {})},
    }
    admitted = admit(FitRequest.model_validate(request | fields), table.facts, None, settings)
    result = run_fit(admitted, lambda _: table, settings).result
    return orjson.loads(orjson.dumps(result, option=orjson.OPT_SERIALIZE_NUMPY))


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


def optimality_gap(x, y, weights, model, path):
    """The worst violation over the path, as a share of the lambda that zeroes the unweighted lasso."""
    x, y = np.asarray(x, np.longdouble), np.asarray(y, np.longdouble)
    w = np.ones_like(y) if weights is None else np.asarray(weights, np.longdouble)
    w = w / w.sum()
    alpha, intercept = model.get("alpha", 1), model.get("intercept", True)
    varies = np.ptp(x, axis=0) > 0
    centred = x - x[0]
    centred -= w @ centred
    scale = np.sqrt(w @ centred**2) if model.get("standardize", True) else np.ones(x.shape[1])
    if intercept:
        x, y = centred, y - y[0] - w @ (y - y[0])
    factors = np.array([model.get("penalty_factors", {}).get(f"x{j}", 1) for j in range(x.shape[1])], float)
    factors = (factors / factors.mean())[varies]
    slopes = np.array(path["coefficients"])[:, int(intercept) :]
    assert not slopes[:, ~varies].any()

    z, b = x[:, varies] / scale[varies], slopes[:, varies] * scale[varies]
    lam = np.array(path["lambda"])[:, None]
    gradient = (w * (y - b @ z.T)) @ z - lam * factors * (1 - alpha) * b / np.sqrt(w @ y**2)
    bound = lam * factors * alpha
    violation = np.where(b == 0, np.abs(gradient) - bound, np.abs(gradient - bound * np.sign(b)))
    return float(violation.max(initial=0) / np.abs((w * y) @ z).max(initial=1e-300))
