"""Faults in the choice of rows."""

import numpy as np
import pytest

from fitq_core.selection import where_level
from fitq_schemas.datasets import Column
from fitq_schemas.problems import Refusal
from tests.fitting import fit_columns, warning_codes


@pytest.mark.parametrize("training", [20, 21])
def test_a_holdout_that_splits_a_group_is_pointed_out(training):
    rows = np.arange(30)
    columns = {"x": np.cos(rows), "y": np.sin(rows), "g": rows // 2, "set": 1 * (rows >= training)}
    columns = {name: values.tolist() for name, values in columns.items()}
    result = fit_columns(columns, group="g", holdout={"column": "set", "training": 0})
    assert ("group_split" in warning_codes(result)) == (training == 21)


@pytest.mark.parametrize("date", ["9999-12-31T23:59:59.999999", "0001-01-01T00:00+05:00"])
def test_a_date_at_the_end_of_the_calendar_is_refused(date):
    with pytest.raises(Refusal, match="give a date"):
        where_level(Column(name="d", type="date", missing=0, distinct=2), date, "/where/d")
