"""No accepted job is lost, and none is written twice, whatever happens to the workers."""

import json
import signal
import time

import psutil
import pytest

from fitq_schemas.settings import Settings
from fitq_store.leases import Finished, Leases
from fitq_store.scripts import QUEUES
from tests.samples import ARROW, long_fit, noise_table, small_fit
from tests.stack import wait_for


@pytest.fixture
def api(cluster):
    return cluster.api()


def running(api, request):
    return api.until(api.submit(request), status="running")


def busy_process(worker):
    return wait_for(lambda: next((p for p in worker.fitting_processes() if p.cpu_percent(0.1) > 30), None))


def is_gone(process):
    try:
        return process.status() == "zombie"
    except psutil.NoSuchProcess:
        return True


def assert_rerun_once(api, job):
    ended = api.job(job, 60)
    assert (ended["status"], ended["attempts"]) == ("succeeded", 2)
    assert api.metrics()["fitq_ended_jobs_total succeeded"] == 1
    assert api.run(job["spec"])["result"] == ended["result"]


def test_a_killed_child(cluster, api):
    worker = cluster.worker()
    job = running(api, long_fit(api, folds=40))
    busy_process(worker).kill()
    assert_rerun_once(api, job)
    actions = [
        line["action"] for line in map(json.loads, cluster.logs().splitlines()[1:]) if line.get("job") == job["id"]
    ]
    assert actions == ["accepted", "requeued", "finished"]


def test_a_killed_worker_takes_its_children_with_it(cluster, api):
    worker = cluster.worker()
    job = running(api, long_fit(api, folds=40))
    child = busy_process(worker)
    worker.stop(signal.SIGKILL)
    wait_for(lambda: is_gone(child), 2)
    cluster.worker()
    assert_rerun_once(api, job)


def test_a_worker_that_dies_as_it_takes_a_message(cluster, api):
    jobs = [api.submit(small_fit()) for _ in range(3)]
    assert cluster.redis.client.rpop(QUEUES[0])
    cluster.worker()
    assert [(ended["status"], ended["attempts"]) for ended in (api.job(job, 60) for job in jobs)] == [
        ("succeeded", 1)
    ] * 3


def test_a_frozen_worker_that_comes_back(cluster, api):
    frozen = cluster.worker()
    job = running(api, long_fit(api, folds=40))
    processes = [psutil.Process(frozen.process.pid), *frozen.fitting_processes()]
    for process in processes:
        process.suspend()
    other = cluster.worker()
    ended = api.job(job, 60)
    # Without its keeper to kill it, the child gets as far as offering its late result.
    processes[1].resume()
    wait_for(lambda: '"outcome": "refused"' in frozen.log.read_text())
    processes[0].resume()
    other.stop()
    assert api.job(job) == ended
    assert_rerun_once(api, job)


def test_a_lost_reply_makes_a_claim_or_a_finish_repeat_harmlessly(cluster, api):
    job, leases = api.submit(small_fit()), Leases(Settings(**cluster.settings), "test")
    step = f"{job['id']}/start"
    claim = leases.claim(step, 1)
    assert (claim.attempt, leases.claim(step, 1), leases.claim(step, 2)) == (1, claim, None)
    result = json.dumps({"text": "x" * 5_000_000}).encode()
    assert (leases.finish(claim, Finished(result)), leases.finish(claim, Finished(result))) == ("succeeded", "refused")
    assert api.job(job)["result"] == json.loads(result)
    assert {cluster.redis.client.ttl(name) for name in cluster.redis.names() if "blob" in name} == {-1}


def test_a_poison_job_fails_after_three_attempts(cluster, api):
    worker = cluster.worker()
    job = api.submit(long_fit(api))
    for attempt in (1, 2, 3):
        api.until(job, status="running", attempts=attempt)
        busy_process(worker).kill()
    ended = api.job(job, 60)
    assert (ended["status"], ended["attempts"], ended["error"]["code"]) == ("failed", 3, "worker_lost")
    api.run(small_fit())


@pytest.mark.parametrize("how", ["cancel", "delete", "time_limit"])
def test_compiled_code_is_stopped(cluster, api, how):
    worker = cluster.worker()
    job = running(api, long_fit(api, time_limit=1 if how == "time_limit" else 3600))
    child = busy_process(worker)
    if how == "time_limit":
        ended = api.job(job, 60)
        assert (ended["status"], ended["attempts"], ended["error"]["code"]) == ("failed", 1, "time_limit")
    elif how == "cancel":
        assert api.post(f"/v1/jobs/{job['id']}/cancel").json()["status"] == "cancelled"
    else:
        assert api.delete(f"/v1/jobs/{job['id']}").status_code == 204
    wait_for(lambda: is_gone(child), 2)
    api.run(small_fit())


def test_sigterm_lets_a_running_job_finish_and_starts_no_other(cluster, api):
    worker = cluster.worker(drain_seconds=50)
    job, waiting = running(api, long_fit(api, folds=40)), api.submit(small_fit())
    assert worker.stop() == 0
    assert [(now["status"], now["attempts"]) for now in map(api.job, (job, waiting))] == [
        ("succeeded", 1),
        ("queued", 0),
    ]
    assert api.get("/readyz").json() == {"workers": 0}
    cluster.worker()
    assert api.job(waiting, 60)["status"] == "succeeded"


def test_sigterm_hands_a_long_job_back_however_often(cluster, api):
    job = api.submit(long_fit(api))
    for attempt in (1, 2, 3):
        worker = cluster.worker(drain_seconds=0)
        api.until(job, status="running", attempts=attempt)
        started = time.monotonic()
        assert worker.stop() == 0
        assert time.monotonic() - started < 15
        assert api.job(job)["status"] == "queued"


def test_a_job_that_exhausts_its_memory_fails_alone(cluster, api):
    cluster.worker(2, worker_memory="300MB")
    neighbour = running(api, long_fit(api, folds=40))
    data = {"dataset": api.upload(noise_table(20_000, 90), ARROW)["id"]}
    hungry = api.submit(small_fit({"terms": "interactions"}, data=data), wait=60)
    assert (hungry["status"], hungry["attempts"], hungry["error"]["code"]) == ("failed", 1, "out_of_memory")
    assert "FITQ_WORKER_MEMORY" in hungry["error"]["detail"]
    ended = api.job(neighbour, 60)
    assert (ended["status"], ended["attempts"]) == ("succeeded", 1)
    api.run(small_fit(data=data))
