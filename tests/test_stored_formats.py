"""What any release stored opens whole in this one. Never make a sample again to get this to pass: migrate."""

import gzip
import json

import pytest

from fitq_store.scripts import FORMAT
from tests.stored.make import FOLDER, NEW, restore


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_it_reads_predicts_plots_and_runs_what_was_queued(cluster, version):
    sample = json.loads(gzip.decompress((FOLDER / f"format-{version}.json.gz").read_bytes()))
    restore(cluster.redis.client, sample["keys"])
    cluster.worker()
    api = cluster.api()
    assert api.get("/v1/datasets").json()["items"][0].items() >= sample["dataset"].items()
    for job in sample["ended"]:
        assert api.job(job).items() >= job.items()
        for name in job["result"].get("plots", ()):
            assert "<svg" in api.get(f"/v1/jobs/{job['id']}/plots/{name}.svg").raise_for_status().text
    for id, expected in sample["predictions"].items():
        answer = api.post(f"/v1/jobs/{id}/predict", json=NEW).json()
        assert {name: answer[name] for name in expected} == {
            name: pytest.approx(each) for name, each in expected.items()
        }
    assert {api.job({"id": id}, 60)["status"] for id in sample["queued"]} == {"succeeded"}
    assert len(api.get("/v1/jobs").json()["items"]) == len(sample["ended"] + sample["queued"])
