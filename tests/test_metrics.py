"""Any API process reports the whole service's counts."""

from tests.samples import small_fit


def test_metrics_follow_the_jobs(cluster):
    api, other = cluster.api(), cluster.api()
    jobs = [api.submit(small_fit(**fields)) for fields in ({}, {}, {"where": {"x": 1}}, {})]
    api.post(f"/v1/jobs/{jobs[-1]['id']}/cancel")
    assert other.metrics().items() >= {"fitq_queued_jobs": 3, "fitq_ready_workers": 0}.items()
    cluster.worker()
    assert [api.job(job, 60)["status"] for job in jobs] == ["succeeded", "succeeded", "failed", "cancelled"]
    metrics = other.metrics()
    expected = {
        "fitq_queued_jobs": 0,
        "fitq_ready_workers": 1,
        "fitq_accepted_jobs_total": 4,
        "fitq_retries_total": 0,
        "fitq_ended_jobs_total succeeded": 2,
        "fitq_ended_jobs_total failed": 1,
        "fitq_ended_jobs_total cancelled": 1,
        "fitq_wait_seconds_count": 3,
        "fitq_wait_seconds_bucket 0.016": 0,
        "fitq_run_seconds_bucket 4194.304": 3,
    }
    assert {name: metrics[name] for name in expected} == expected
