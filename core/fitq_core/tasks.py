"""Which class runs each task that is a batch, and a whole job in one process."""

from fitq_core.batch import Batch
from fitq_core.compare import Comparison
from fitq_core.fitting import Outcome, run_fit
from fitq_core.monte_carlo import MonteCarlo
from fitq_core.table import Tables
from fitq_schemas.requests import CompareRequest, FitRequest, MonteCarloRequest
from fitq_schemas.settings import Settings

BATCHES: dict[str, type[Batch]] = {"monte_carlo": MonteCarlo, "compare": Comparison}


def finish(batch: Batch) -> Outcome:
    chunk = batch.run(0, batch.total)
    return batch.merge(lambda: iter([chunk]))


def run_whole(request: FitRequest | MonteCarloRequest | CompareRequest, tables: Tables, settings: Settings) -> Outcome:
    if isinstance(request, FitRequest):
        return run_fit(request, tables, settings)
    return finish(BATCHES[request.task](request, tables, settings, None))
