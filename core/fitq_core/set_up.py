"""From a request to its design: what every task does before it fits."""

from dataclasses import dataclass
from functools import cached_property

from fitq_core.arrays import Ints
from fitq_core.design import Design, build_design
from fitq_core.inputs import Inputs
from fitq_core.roles import assign_roles
from fitq_core.selection import Selection, select_rows
from fitq_core.table import Table, Tables, table_of
from fitq_schemas.requests import ModelRequest
from fitq_schemas.results import RowCounts
from fitq_schemas.settings import Settings


@dataclass(frozen=True)
class Setup:
    """A request that `admit` passed, with its rows chosen and its design built."""

    request: ModelRequest
    tables: Tables
    table: Table
    selection: Selection
    design: Design

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs.of(self.request, self.table, self.selection.rows, self.design)

    @property
    def row_counts(self) -> RowCounts:
        return {"used": self.design.y.size, "dropped": self.selection.dropped, "held_out": self.selection.held_out.size}

    def to_predict(self) -> tuple[Table, Ints | None]:
        predict = self.request.predict
        if predict is None or predict.data is None:
            return self.table, self.selection.rows
        return table_of(predict.data, self.tables), None


def set_up(request: ModelRequest, tables: Tables, settings: Settings) -> Setup:
    table = table_of(request.data, tables)
    roles = assign_roles(request, table.facts)
    selection = select_rows(request, roles, table, settings)
    return Setup(request, tables, table, selection, build_design(request, roles, table, selection.rows, settings))
