"""Load every kernel, compiling those that the cache lacks, so that no job waits for one."""

import numpy as np

from fitq_core.fitting import run_fit
from fitq_core.table import table_of_numbers
from fitq_schemas.jobs import FitRequest
from fitq_schemas.settings import Settings


def warm_up() -> None:
    rng = np.random.default_rng(0)
    settings = Settings.model_construct()
    for rows, columns, alpha in ((30, 4, 1.0), (6, 60, 1.0), (6, 60, 0.01), (6, 60, 0.0)):
        table = table_of_numbers([str(j) for j in range(columns)], rng.standard_normal((columns, rows)))
        model = {"kind": "lasso", "alpha": alpha, "lambdas": {"count": 5}, "cv": {"folds": 2}}
        request = FitRequest.model_validate({"data": {"dataset": ""}, "response": "0", "model": model, "seed": 0})
        run_fit(request, table, settings)
