"""Input past a limit is refused with the setting's name, by an API whose memory is capped."""

import json
import resource

import numpy as np
import psutil
import pytest

from fitq_schemas.settings import Settings
from fitq_service.reading import counting, delimited, quoting
from tests.cluster import Cluster
from tests.oversized import CASES, JSON
from tests.samples import CSV, problem, small_fit
from tests.test_reading import read, refusal

LIMITS = {
    "max_body_bytes": 20_000_000,
    "max_spec_bytes": 100_000,
    "max_cells": 500_000,
    "max_columns": 300,
    "max_design_cells": 100_000,
    "max_levels": 50,
    "max_folds": 40,
    "max_queued_jobs": 3,
}
SPARE_BYTES = 400 * 10**6


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("c"), **LIMITS) as cluster:
        api = cluster.api()
        api.upload(CSV)
        for process in [psutil.Process(cluster.commands[0].process.pid), *cluster.commands[0].descendants()]:
            process.rlimit(resource.RLIMIT_DATA, (process.memory_info().data + SPARE_BYTES,) * 2)
        yield api


@pytest.mark.parametrize("name", CASES)
def test_each_limit(api, name):
    setting, make = CASES[name]
    path, content_type, body = make(Settings(**LIMITS))
    reply = api.post(path, content=body, headers={"Content-Type": content_type})
    assert f"FITQ_{setting.upper()}" in problem(reply, 413, "too_large")["detail"]
    api.upload(CSV)


@pytest.mark.parametrize("path", ["/v1/jobs", "/v1/datasets"])
@pytest.mark.parametrize("chunked", [False, True])
def test_a_long_body(api, path, chunked):
    pieces = [b" " * 10**6] * 21
    reply = api.post(path, content=iter(pieces) if chunked else b"".join(pieces))
    assert "FITQ_MAX_BODY_BYTES" in problem(reply, 413, "too_large")["detail"]


@pytest.mark.parametrize("path", ["/v1/jobs", "/v1/datasets"])
@pytest.mark.parametrize("opening", [b"[", b'{"a":'])
def test_deep_json(api, path, opening):
    problem(api.post(path, content=opening * 200_000, headers={"Content-Type": JSON}), 400, "malformed_json")


def test_a_table_at_the_limit_is_taken(api):
    body = json.dumps({"columns": {name: [1] * (LIMITS["max_cells"] // 2) for name in ("a,[", 'b\\"{')}})
    assert api.upload(body, JSON)["rows"] == LIMITS["max_cells"] // 2
    assert api.upload("a,b\n" + '"1,2",3\n' * (LIMITS["max_cells"] // 2))["rows"] == LIMITS["max_cells"] // 2


def test_a_full_queue_is_429_until_a_job_leaves_it(api):
    jobs = [api.submit(small_fit()) for _ in range(LIMITS["max_queued_jobs"])]
    reply = api.post("/v1/jobs", json=small_fit())
    assert "FITQ_MAX_QUEUED_JOBS" in problem(reply, 429, "queue_full")["detail"]
    assert int(reply.headers["Retry-After"]) > 0
    api.post(f"/v1/jobs/{jobs[0]['id']}/cancel")
    api.submit(small_fit())


def test_counting_agrees_with_splitting_at_quotes(monkeypatch):
    monkeypatch.setattr(counting, "STRETCH_BYTES", 150)
    rng = np.random.default_rng(0)
    for _ in range(200):
        body = bytes(rng.choice(list(b'",[ab'), rng.integers(400)).tolist())
        outside = b"".join(body.split(b'"')[::2])
        assert counting.count_unquoted(body, b",[", 400) == outside.count(b",") + outside.count(b"[")


@pytest.mark.parametrize("first", ['5";2', '"a"b;2', ' "a" ;2', '"a\nb";2'])
@pytest.mark.parametrize("cell", ["1", '"1;\r"', '1"'])
def test_rows_are_counted_before_parsing_whatever_the_quotes_and_line_ends(monkeypatch, first, cell):
    monkeypatch.setattr(quoting, "STRETCH_BYTES", 50)
    monkeypatch.setattr(delimited, "tidied_rows", None)
    monkeypatch.setattr(delimited, "_parse", None)
    body = f"a;b\n{first}\n" + f"{cell};2\r{cell};2\r\n{cell};2\n\n" * 100
    assert "FITQ_MAX_CELLS" in refusal(body, max_cells=500, delimiter=";").detail


@pytest.mark.parametrize("cell", ['1"', '"a\r\nb\nc"', ' "a\nb" '])
def test_line_ends_in_cells_and_blank_lines_are_not_rows(monkeypatch, cell):
    monkeypatch.setattr(quoting, "STRETCH_BYTES", 50)
    assert read("a;b\n" + f"{cell};2\r\n\r\n" * 100, max_cells=200).table.facts.rows == 100
