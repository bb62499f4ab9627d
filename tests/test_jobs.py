"""A job's life, over HTTP, through a real Redis and real workers."""

import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import pytest

from tests.fitting import fit_columns
from tests.samples import ARROW, COLUMNS, CSV, long_fit, noise_table, problem, small_fit
from tests.stack import wait_for


def test_the_service_answers_as_the_core_does(api):
    reply = api.post("/v1/jobs", json=small_fit(seed=1))
    assert (reply.status_code, reply.json()["status"], reply.headers["Retry-After"]) == (202, "queued", "1")
    job = api.get(reply.headers["Location"], headers={"Prefer": "wait=30"}).json()
    assert (job["status"], job["attempts"], job["progress"]) == ("succeeded", 1, {"done": 1, "total": 1})
    assert job["result"] == fit_columns(COLUMNS)
    created, started, finished, expires = (
        datetime.fromisoformat(job[f"{event}_at"]) for event in ("created", "started", "finished", "expires")
    )
    assert created <= started <= finished == expires - timedelta(days=7)


def test_a_spec_replays_to_the_last_bit(api):
    job = api.run(small_fit({"lambdas": {"distribution": "exponential", "rate": 3}}))
    assert job["spec"]["model"]["cv"] == {"folds": 10}
    again = api.run(job["spec"])
    assert (again["spec"], again["result"]) == (job["spec"], job["result"])
    assert api.run(job["spec"] | {"seed": None})["result"] != job["result"]


def test_inline_and_uploaded_tables_agree(api):
    rows = [dict(zip(COLUMNS, row, strict=True)) for row in zip(*COLUMNS.values(), strict=True)]
    tables = [{"columns": COLUMNS}, {"rows": rows}, {"dataset": api.upload(CSV)["id"]}]
    first, second, third = (api.run(small_fit(data=data, seed=4))["result"] for data in tables)
    assert first == second == third


def test_a_table_and_a_result_of_several_pieces_arrive_whole(api):
    data = {"dataset": api.upload(noise_table(150, 4000), ARROW)["id"]}
    job = api.run(small_fit({"alpha": 0, "cv": {"folds": 2}}, data=data, include=["path_coefficients"]))
    path = job["result"]["path"]
    assert [len(row) for row in path["coefficients"]] == [4001] * len(path["lambda"])
    assert len(api.get(f"/v1/jobs/{job['id']}").content) > 5e6


def test_what_only_the_rows_show_fails_the_job(api):
    job = api.submit(small_fit(where={"x": 1}), wait=30)
    assert (job["status"], job["result"], job["error"]["code"]) == ("failed", None, "too_few_rows")


def test_waiting_ends_at_its_time_or_with_the_job(api):
    request, started = long_fit(api), time.monotonic()
    job = api.submit(request, wait=0.3)
    assert job["status"] in ("queued", "running")
    assert time.monotonic() - started >= 0.3
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(api.job, job, 60)
        cancelled = api.post(f"/v1/jobs/{job['id']}/cancel").json()
        assert waiting.result(10) == cancelled == api.post(f"/v1/jobs/{job['id']}/cancel").json()
    assert cancelled["status"] == "cancelled"


def test_an_ended_job_stays_as_it_ended(api):
    job = api.run(small_fit())
    assert api.post(f"/v1/jobs/{job['id']}/cancel").json() == job


def test_a_deleted_job_takes_its_inline_table_once_no_replay_needs_it(api):
    job = api.run(small_fit())
    replay = api.run(job["spec"])
    assert api.delete(f"/v1/jobs/{job['id']}").status_code == 204
    problem(api.get(f"/v1/jobs/{job['id']}"), 404, "not_found")
    table = f"/v1/datasets/{job['spec']['data']['dataset']}"
    assert api.get(table).status_code == 200
    api.delete(f"/v1/jobs/{replay['id']}")
    problem(api.get(table), 404, "not_found")


def test_an_expired_job_is_gone_and_one_kept_for_ever_has_no_expiry(api):
    job = api.run(small_fit(retention=1))
    wait_for(lambda: api.get(f"/v1/jobs/{job['id']}").status_code != 200)
    problem(api.get(f"/v1/jobs/{job['id']}"), 410, "expired")
    assert api.run(small_fit(retention="forever"))["expires_at"] is None


def test_one_key_gives_one_job_even_in_a_race(api):
    def send(request):
        return api.post("/v1/jobs", json=request, headers={"Idempotency-Key": key, "Prefer": "wait=30"})

    key = uuid.uuid4().hex
    with ThreadPoolExecutor(8) as pool:
        jobs = [reply.json() for reply in pool.map(send, [small_fit()] * 8)]
    assert jobs[0]["status"] == "succeeded"
    assert jobs == [send(dict(reversed(small_fit(missing="error").items()))).json()] * 8
    problem(send(small_fit(seed=5)), 422, "idempotency_conflict")
    problem(send(small_fit(data={"columns": COLUMNS | {"z": COLUMNS["x"]}})), 422, "idempotency_conflict")


def test_a_listing_pages_newest_first_through_its_filters(api):
    tag = f"{uuid.uuid4()}: <b>"
    good = [api.run(small_fit(labels={"batch": tag, "half": str(place % 2)}))["id"] for place in range(5)]
    bad = api.submit(small_fit(labels={"batch": tag}, where={"x": 1}), wait=30)["id"]

    def pages(*labels, **query):
        page = api.get("/v1/jobs", params={"label": [f"batch:{tag}", *labels], **query}).json()
        assert all(job["result"] is None for job in page["items"])
        rest = pages(*labels, **query | {"cursor": page["next"]}) if page["next"] else []
        return [[job["id"] for job in page["items"]], *rest]

    assert pages(limit=3) == [[bad, good[4], good[3]], good[2::-1]]
    assert pages(status="failed") == [[bad]]
    assert pages("half:1", status="succeeded", limit=1) == [[good[3]], [good[1]]]


@pytest.mark.parametrize(
    ("request_body", "pointer", "words"),
    [
        (small_fit(nfolds=5), "/nfolds", "no field"),
        (small_fit({"alpha": 2}), "/model/alpha", "not 2"),
        (small_fit({"alpha": "1"}), "/model/alpha", "number"),
        (small_fit({"kind": "forest"}), "/model/kind", "lasso"),
        (small_fit({"cv": {"folds": 1}}), "/model/cv/folds", "at least 2"),
        (small_fit({"cv": None}), "/model", "lambdas"),
        (small_fit({"lambdas": [1, -1]}), "/model/lambdas/1", "not -1"),
        (small_fit(seed=2**53), "/seed", "less than"),
        (small_fit(data={"table": 1}), "/data", "dataset"),
        (small_fit(data={"columns": {"x": [1], "y": []}}), "/data", "same length"),
        (small_fit(predictors=["x", "height"]), "/predictors/1", "height"),
        ({"data": {"columns": COLUMNS}, "model": {"kind": "lasso"}}, "/response", "required"),
        ([], "", "object"),
    ],
)
def test_a_bad_request_is_pointed_at(api, request_body, pointer, words):
    reply = api.post("/v1/jobs", json=request_body)
    assert reply.status_code == 422
    [error] = reply.json()["errors"]
    assert error["pointer"] == pointer
    assert words in error["detail"]


@pytest.mark.parametrize("body", [b"", b'{"data": ', b"[" * 100_000, b'{"seed": NaN}', b"\xff\xfe"])
def test_malformed_json_is_400(api, body):
    problem(api.post("/v1/jobs", content=body), 400, "malformed_json")


def test_a_wrong_option_is_the_only_error_even_if_a_default_depends_on_it(api):
    errors = problem(api.post("/v1/jobs", json=small_fit({"alpha": 2})), 422, "invalid_request")["errors"]
    assert [error["pointer"] for error in errors] == ["/model/alpha"]


def test_other_mistakes_are_problems_too(api):
    problem(api.get("/v1/jobs/never-issued"), 404, "not_found")
    problem(api.post("/v1/jobs", json=small_fit(data={"dataset": "never-issued"})), 404, "not_found")
    problem(api.get("/v2/jobs"), 404, "not_found")
    problem(api.put("/v1/jobs"), 405, "method_not_allowed")
    for query in ("limit=0", "cursor=x", "status=done", "label=batch", "stats=failed"):
        problem(api.get(f"/v1/jobs?{query}"), 422, "invalid_request")


def test_health(api):
    assert api.get("/healthz").status_code == 200
    wait_for(lambda: api.get("/readyz").json() == {"workers": 2})


@pytest.mark.parametrize("moment", ["9999-12-31T23:59:59.999999", "0001-01-01T00:00+05:00"])
def test_a_date_at_the_end_of_the_calendar_is_refused(api, moment):
    data = {"columns": {"day": ["2024-01-01"] * 4, "x": [1, 2, 3, 4], "y": [1, 3, 2, 5]}}
    problem(api.post("/v1/jobs", json=small_fit(data=data, where={"day": moment})), 422, "unknown_level")
