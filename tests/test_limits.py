"""Input past a limit is refused with the setting's name, by an API whose memory is capped."""

import json
import resource

import numpy as np
import psutil
import pytest

from fitq_schemas.settings import Settings
from fitq_service.reading import counting
from tests.cluster import Cluster
from tests.oversized import CASES, JSON
from tests.samples import CSV, problem, small_fit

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
    monkeypatch.setattr(counting, "STRETCH_BYTES", 7)
    rng = np.random.default_rng(0)
    for _ in range(200):
        body = bytes(rng.choice(list(b'",[ab'), rng.integers(60)).tolist())
        outside = b"".join(body.split(b'"')[::2])
        assert counting.count_unquoted(body, b",[", 100) == outside.count(b",") + outside.count(b"[")


def test_a_stray_quote_hides_only_as_much_as_a_cell_could_hold(monkeypatch):
    monkeypatch.setattr(counting, "STRETCH_BYTES", 10)
    assert 950 <= counting.count_unquoted(b'"' + b"," * 1000, b",", 2000, longest_quoted=20) <= 980
    assert counting.count_unquoted((b'"' + b"," * 19 + b'"') * 50, b",", 2000, longest_quoted=20) == 0
