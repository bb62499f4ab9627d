"""Requests that the tests of the service share."""

import io

import numpy as np
import pyarrow as pa

ARROW = "application/vnd.apache.arrow.stream"
X = np.arange(20) / 4
COLUMNS = {"x": X.tolist(), "z": np.cos(X * 7).tolist(), "y": (2 * X + np.sin(X * 5)).tolist()}
CSV = "x,z,y\n" + "".join(",".join(map(str, row)) + "\n" for row in zip(*COLUMNS.values(), strict=True))


def small_fit(model=None, **fields):
    return {"data": {"columns": COLUMNS}, "response": "y", "model": {"kind": "lasso", **(model or {})}} | fields


def arrow_stream(table):
    file = io.BytesIO()
    with pa.ipc.new_stream(file, table.schema) as writer:
        writer.write_table(table)
    return file.getvalue()


def noise_table(rows, columns, seed=0):
    """An Arrow stream of noise, whose last column is y."""
    cells = np.random.default_rng(seed).standard_normal((columns + 1, rows))
    return arrow_stream(pa.table(list(cells), [*(f"x{j}" for j in range(columns)), "y"]))


def long_fit(api, folds=1000, **fields):
    """A fit that stays inside one compiled call: some 30 ms for each fold."""
    dataset = api.upload(noise_table(1000, 600), ARROW)
    return small_fit({"cv": {"folds": folds}}, data={"dataset": dataset["id"]}, seed=1) | fields


def problem(reply, status, code):
    """The body of an error, checked to be this one."""
    assert (reply.status_code, reply.headers["Content-Type"]) == (status, "application/problem+json"), reply.text
    body = reply.json()
    assert (body["status"], body["code"]) == (status, code), body
    return body
