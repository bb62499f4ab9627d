"""Fit a spline in process, and predict a second table."""

import orjson

from fitq_core.admission import admit
from fitq_core.fitting import run_fit
from fitq_schemas.requests import FitRequest
from fitq_schemas.settings import Settings
from fitq_service.reading.documents import read_columns


def fit_and_predict(columns, model, new, **fields):
    settings = Settings()
    tables = {name: read_columns(cells, settings).table for name, cells in (("old", columns), ("new", new))}
    request = {"data": {"dataset": "old"}, "response": "y", "seed": 1, "predict": {"data": {"dataset": "new"}}}
    spec = FitRequest.model_validate(request | {"model": {"kind": "spline"} | model} | fields)
    result = run_fit(admit(spec, tables["old"].facts, tables["new"].facts, settings), tables.get, settings).result
    return orjson.loads(orjson.dumps(result, option=orjson.OPT_SERIALIZE_NUMPY))
