"""A whole fit: choose the rows, build the design, and call the model's kind."""

from typing import Any

import numpy as np

from fitq_core.design import build_design
from fitq_core.kinds import lasso
from fitq_core.roles import assign_roles
from fitq_core.selection import select_rows
from fitq_core.table import Table
from fitq_schemas.jobs import FitRequest
from fitq_schemas.settings import Settings

KINDS = {"lasso": lasso.fit}


def run_fit(request: FitRequest, table: Table, settings: Settings) -> dict[str, Any]:
    """The result of a request that `admit` passed. Bulky parts stay numpy arrays, which orjson writes."""
    roles = assign_roles(request, table.facts)
    selection = select_rows(request, roles, table)
    design = build_design(request, roles, table, selection.rows, settings)
    rng = np.random.Generator(np.random.PCG64(request.seed))
    return {
        "kind": request.model.kind,
        "rows": {"used": selection.used, "dropped": selection.dropped, "held_out": 0},
        **KINDS[request.model.kind](request.model, design, rng, request.include),
        "centers": design.centers,
        "plots": [],
    }
