"""No accepted job is lost, whatever happens to Redis or to the API."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from fitq_store.scripts import FORMAT
from tests.samples import ARROW, CSV, long_fit, noise_table, problem, small_fit
from tests.stack import wait_for


def test_redis_killed_and_restarted(cluster):
    api, worker = cluster.api(), cluster.worker()
    before = api.run(small_fit())
    jobs = [api.until(api.submit(long_fit(api, folds=40)), status="running")]
    jobs += [api.submit(small_fit()) for _ in range(20)]
    [child] = worker.fitting_processes()
    cluster.redis.kill()

    for reply in (api.post("/v1/jobs", json=small_fit()), api.get(f"/v1/jobs/{before['id']}"), api.get("/readyz")):
        problem(reply, 503, "store_unavailable")
        assert reply.headers["Retry-After"]
    assert api.get("/healthz").status_code == 200
    wait_for(lambda: child.cpu_percent(0.2) < 10, what="the end of the fit")
    cluster.redis.start()

    assert api.job(before) == before
    assert {(ended["status"], ended["attempts"]) for ended in (api.job(job, 60) for job in jobs)} == {("succeeded", 1)}


def test_a_frozen_redis_gives_503_and_a_key_settles_whether_the_job_got_in(cluster):
    api = cluster.api()
    api.submit(small_fit())
    cluster.redis.process.send_signal(signal.SIGSTOP)
    problem(api.post("/v1/jobs", json=small_fit(), headers={"Idempotency-Key": "k"}), 503, "store_unavailable")
    cluster.redis.process.send_signal(signal.SIGCONT)
    assert api.post("/v1/jobs", json=small_fit(), headers={"Idempotency-Key": "k"}).status_code == 202
    assert len(api.get("/v1/jobs").json()["items"]) == 2


def test_parts_that_start_before_redis_wait_for_it(cluster):
    cluster.redis.kill()
    worker, api = cluster.worker(), cluster.api()
    problem(api.get("/readyz"), 503, "store_unavailable")
    wait_for(worker.fitting_processes, 300)
    cluster.redis.start()
    api.run(small_fit())


def fill(cluster, api):
    """Return a dataset whose deletion makes room again."""
    ballast = api.upload(noise_table(100_000, 24), ARROW)
    cluster.redis.client.config_set("maxmemory", cluster.redis.client.info()["used_memory"] - 5_000_000)
    return ballast


@pytest.mark.parametrize("worker_starts", ["before", "after"])
def test_a_full_redis_refuses_new_jobs_and_finishes_accepted_ones(cluster, worker_starts):
    api = cluster.api()
    if worker_starts == "before":
        cluster.worker()
        api.until_ready(1)
    jobs = [api.submit(long_fit(api, folds=40)), *(api.submit(small_fit()) for _ in range(5))]
    ballast = fill(cluster, api)
    for reply in (
        api.post("/v1/jobs", json=small_fit()),
        api.post("/v1/datasets", content=CSV),
        api.post("/v1/datasets", content=noise_table(100_000, 5), headers={"Content-Type": ARROW}),
    ):
        assert "retention" in problem(reply, 503, "store_full")["detail"]
    if worker_starts == "after":
        cluster.worker()
    assert {api.job(job, 30)["status"] for job in jobs} == {"succeeded"}
    api.delete(f"/v1/datasets/{ballast['id']}")
    wait_for(lambda: api.post("/v1/jobs", json=small_fit()).is_success)


def test_results_overdraw_a_full_redis_only_so_far(cluster):
    api = cluster.api()
    data = {"dataset": api.upload(noise_table(30, 2000), ARROW)["id"]}
    jobs = [api.submit(small_fit({"alpha": 0}, data=data, include=["path_coefficients"])) for _ in range(8)]
    cluster.redis.client.config_set("maxmemory", 10_000_000)
    cluster.worker()
    first, last = api.job(jobs[0], 60), api.job(jobs[-1], 60)
    assert (first["status"], last["error"]["code"]) == ("succeeded", "store_full")


def test_a_job_outlives_the_api_that_accepted_it(cluster):
    first = cluster.start("api", "--port", 0)
    job = first.connect().submit(small_fit())
    helpers = first.descendants()
    first.stop(signal.SIGKILL)
    cluster.worker()
    assert cluster.api().job(job, 60)["status"] == "succeeded"
    assert not [process for process in helpers if process.is_running() and process.status() != "zombie"]


def test_a_stopping_api_answers_its_long_polls(cluster):
    command = cluster.start("api", "--port", 0)
    api = command.connect()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(api.submit, small_fit(), 60)
        wait_for(lambda: api.get("/v1/jobs").json()["items"])
        command.stop()
        assert waiting.result(5)["status"] == "queued"


def test_a_killed_reading_process_is_replaced(cluster):
    command = cluster.start("api", "--port", 0)
    api = command.connect()
    api.upload(CSV)
    [reader] = command.descendants("spawn_main")
    reader.kill()
    wait_for(lambda: reader.status() == "zombie" and reader.num_threads() == 1)
    assert api.upload(CSV)["rows"] == 20


def test_a_newer_format_is_refused_and_left_untouched(cluster):
    api = cluster.api()
    api.submit(small_fit())
    assert int(cluster.redis.client.getset("fitq:format", FORMAT + 1)) == FORMAT
    before = cluster.redis.names()
    assert "upgrade fitq" in problem(api.post("/v1/jobs", json=small_fit()), 503, "store_unavailable")["detail"]
    for role in (("api", "--port", 0), ("worker",), ("up", "--port", 0)):
        command = cluster.start(*role)
        assert command.process.wait(30) == 1
        assert f"format {FORMAT + 1}" in command.log.read_text()
    assert cluster.redis.names() == before


def test_a_redis_that_would_evict_jobs_is_refused(cluster):
    cluster.redis.client.config_set("maxmemory-policy", "allkeys-lru")
    command = cluster.worker()
    assert command.process.wait(30) == 1
    assert "noeviction" in command.log.read_text()


def test_what_expires_or_is_deleted_leaves_only_a_marker(cluster):
    api = cluster.api()
    cancelled = api.submit(small_fit(retention=1))
    api.post(f"/v1/jobs/{cancelled['id']}/cancel")
    cluster.worker()
    api.until_ready(1)
    stored = {"dataset": api.upload(noise_table(150, 4000), ARROW, retention=2)["id"]}
    requests = [
        small_fit({"alpha": 0, "cv": {"folds": 2}}, data=stored, include=["path_coefficients"]),
        small_fit(labels={"a": "b"}),
        small_fit(where={"x": 1}),
    ]
    for place, request in enumerate(requests):
        headers = {"Idempotency-Key": str(place), "Prefer": "wait=60"}
        assert api.post("/v1/jobs", json=request | {"retention": 1}, headers=headers).status_code == 200
    api.delete(f"/v1/jobs/{api.run(small_fit())['id']}")
    api.delete(f"/v1/datasets/{api.upload(CSV)['id']}")

    def leftovers():
        constant = ("fitq:format", "fitq:sequence", "fitq:metrics", "fitq:ready", "fitq:worker:", "_kombu.binding")
        return [name for name in cluster.redis.names() if not name.startswith(constant)]

    wait_for(lambda: all(name.startswith("fitq:gone:") for name in leftovers()))
    assert [29 * 86_400 < cluster.redis.client.ttl(name) <= 30 * 86_400 for name in leftovers()] == [True] * 8


def test_a_deleted_inline_table_goes_once_no_unfinished_job_needs_it(cluster):
    api = cluster.api()
    ended, waiting = api.submit(small_fit()), api.submit(small_fit())
    api.post(f"/v1/jobs/{ended['id']}/cancel")
    tables = [job["spec"]["data"]["dataset"] for job in (ended, waiting)]
    for table in tables:
        api.delete(f"/v1/datasets/{table}")
    assert [f"fitq:blob:{table}" in cluster.redis.names() for table in tables] == [False, True]
    api.post(f"/v1/jobs/{waiting['id']}/cancel")
    assert not [name for name in cluster.redis.names() if "dataset_" in name]
