"""Running a request in process, for what its job would keep."""

from fitq_core.admission import admit
from fitq_core.fitting import run_fit
from fitq_core.packing import pack, unpack
from fitq_schemas.requests import FitRequest
from fitq_schemas.settings import Settings
from fitq_service.reading.documents import read_columns


def fit_to_plot(columns, model, **fields):
    """The result, and what is kept, after a trip through its stored form."""
    table, settings = read_columns(columns, Settings()).table, Settings()
    request = FitRequest.model_validate({"data": {"dataset": ""}, "response": "y", "seed": 1, "model": model} | fields)
    outcome = run_fit(admit(request, table.facts, None, settings), lambda _: table, settings)
    return outcome.result, unpack(map(bytes, pack(outcome.kept())))
