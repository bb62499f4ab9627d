"""Load every kernel, compiling those that the cache lacks, so that no job waits for one.

Run as a program, it does so for the kinds that its arguments name.
"""

import os
import sys
from collections.abc import Iterable

import numpy as np

from fitq_core.kinds import kind_module
from fitq_core.table import table_of_numbers
from fitq_core.tasks import run_whole
from fitq_schemas.kinds import KIND_NAMES
from fitq_schemas.requests import REQUESTS, PredictRequest
from fitq_schemas.settings import Settings

# Set by a worker that leaves each kernel to the first job that calls it, and inherited by its pool.
SKIP_VARIABLE = "FITQ_INTERNAL_SKIP_WARM_UP"


def warm_up(kinds: Iterable[str] = KIND_NAMES) -> None:
    if SKIP_VARIABLE in os.environ:
        return
    rng = np.random.default_rng(0)
    settings = Settings.model_construct()
    for kind in kinds:
        for rows, columns, fields in kind_module(kind).WARM_UPS:
            table = table_of_numbers([str(j) for j in range(columns + 1)], rng.standard_normal((columns + 1, rows)))
            request = REQUESTS.validate_python({"data": {"dataset": ""}, "response": "0", "seed": 0} | fields)
            assert not isinstance(request, PredictRequest)
            run_whole(request, {"": table}.__getitem__, settings).kept()


if __name__ == "__main__":
    warm_up(sys.argv[1:])
