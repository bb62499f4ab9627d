"""Faults in the choice of rows."""

import numpy as np
import pytest

from fitq_core.selection import where_level
from fitq_schemas.datasets import Column
from fitq_schemas.problems import Refusal
from tests.fitting import batch_of, fit_columns, merged, warning_codes
from tests.samples import COLUMNS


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


@pytest.mark.parametrize("filled", [9, 10])
def test_losing_most_rows_to_gaps_names_the_cause_in_every_task(filled):
    columns = COLUMNS | {"note": [1, 2, 4] * 3 + [3] * (filled - 9) + [None] * (20 - filled)}
    shared = {"data": {"columns": columns}, "missing": "drop"}
    for result in (
        fit_columns(columns, missing="drop"),
        merged(
            batch_of(shared | {"task": "monte_carlo", "repetitions": 2, "model": {"kind": "ols", "cv": {"folds": 3}}})
        ),
        merged(batch_of(shared | {"task": "compare", "models": {"line": {"kind": "ols"}}})),
    ):
        said = [warning["detail"] for warning in result["warnings"] if warning["code"] == "most_rows_dropped"]
        assert [detail.split(";")[0] for detail in said] == [
            '11 of 20 rows have a gap and are left out, most in "note" (11)'
        ] * (filled == 9)
