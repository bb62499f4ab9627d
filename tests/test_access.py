"""Only the right callers get in, each to their own jobs, and no secret reaches a log."""

import json
import logging
from urllib.parse import quote

import pytest
import trustme

from fitq_runtime.logs import JsonLines
from tests.cluster import Cluster, free_port
from tests.samples import COLUMNS, CSV, problem, small_fit
from tests.stack import Api, wait_for

KEYS = "ann:old-secret, ann:new:secret,bob:other-secret"


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("c"), api_keys=KEYS) as cluster:
        cluster.worker()
        yield cluster.api()


def calling(api, secret):
    return Api(base_url=api.base_url, headers={"Authorization": f"Bearer {secret}"}, timeout=90, trust_env=False)


@pytest.mark.parametrize("header", [None, "Bearer", "Bearer wrong", "Bearer ann:old-secret", "Basic old-secret"])
def test_a_missing_or_wrong_key_is_401_on_every_route(keyed, header):
    schema = keyed.get("/openapi.json").json()
    routes = [(method, path) for path in schema["paths"] for method in schema["paths"][path]]
    for method, path in routes:
        reply = keyed.request(method, path, headers={"Authorization": header} if header else {})
        if path in ("/healthz", "/readyz"):
            assert reply.status_code == 200
        else:
            problem(reply, 401, "unauthorized")
            assert reply.headers["WWW-Authenticate"] == "Bearer"
            assert schema["paths"][path][method]["security"]


def test_another_owner_sees_nothing(keyed):
    ann, bob = calling(keyed, "old-secret"), calling(keyed, "other-secret")
    data = {"dataset": ann.upload(CSV)["id"]}
    job, inline = ann.run(small_fit(data=data, labels={"a": "b"})), ann.run(small_fit())
    path = f"/v1/jobs/{job['id']}"
    replies = [bob.get(path), bob.post(f"{path}/cancel"), bob.delete(path)]
    for reference in (data, inline["spec"]["data"]):
        replies += [bob.request(method, f"/v1/datasets/{reference['dataset']}") for method in ("GET", "DELETE")]
        # A wrong column must not show that the table exists, or what its columns are.
        replies += [bob.post("/v1/jobs", json=small_fit(data=reference, response=name)) for name in ("y", "yy")]
    for reply in replies:
        problem(reply, 404, "not_found")
    own = {item["id"] for item in ann.get("/v1/jobs").json()["items"]} | {data["dataset"]}
    for listing in ("datasets", "jobs", "jobs?label=a:b", "jobs?status=succeeded"):
        assert own.isdisjoint(item["id"] for item in bob.get(f"/v1/{listing}").json()["items"])
    assert calling(keyed, "new:secret").job(job) == job


def test_an_idempotency_key_and_an_expiry_belong_to_their_owner(keyed):
    ann, bob = calling(keyed, "old-secret"), calling(keyed, "other-secret")
    hers, his = (
        caller.post("/v1/jobs", json=small_fit(retention=1), headers={"Idempotency-Key": "same"}).headers["Location"]
        for caller in (ann, bob)
    )
    assert hers != his
    wait_for(lambda: not ann.get(hers).is_success and not ann.get("/v1/jobs?status=queued").json()["items"])
    problem(ann.get(hers), 410, "expired")
    problem(bob.get(hers), 404, "not_found")


def test_a_key_named_default_opens_what_was_stored_without_keys(cluster):
    job = cluster.api().submit(small_fit())
    assert calling(cluster.api(api_keys="default:secret"), "secret").job(job) == job


def test_without_keys_pages_elsewhere_are_kept_out(cluster):
    api = cluster.api(allowed_hosts="api, Fitq.Test")
    for headers in (
        {"Host": "other.test"},
        {"Host": "localhost.test"},
        {"Origin": "http://other.test"},
        {"Origin": "null"},
    ):
        problem(api.post("/v1/jobs", json=small_fit(), headers=headers), 403, "forbidden_host")
    for host in ("localhost:1", "[::1]:1", "api:8000", "fitq.test"):
        assert api.get("/v1/jobs", headers={"Host": host, "Origin": f"http://{host}"}).json()["items"] == []


@pytest.mark.parametrize("role", ["api", "up"])
def test_without_keys_it_stays_on_loopback(cluster, role):
    command = cluster.start(role, "--host", "0.0.0.0", "--port", 0, allowed_hosts="api")
    assert command.process.wait(30) == 1
    assert "FITQ_API_KEYS" in command.log.read_text()


@pytest.mark.parametrize("keys", ["hunter2", "ann:", "ann:hunter2,bob:hunter2", "ann:hunter2,", " "])
def test_malformed_keys_stop_the_start_without_showing_them(cluster, keys):
    command = cluster.start("api", "--port", 0, api_keys=keys)
    assert command.process.wait(30) == 1
    assert "FITQ_API_KEYS: entry" in cluster.logs()
    assert "hunter2" not in cluster.logs()


def test_tls_and_a_password_work_and_no_log_has_the_password_or_the_data(tmp_path_factory):
    folder, port, password = tmp_path_factory.mktemp("c"), free_port(), "hunter2/@:%#"
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(server := folder / "server.pem")
    options = {"port": 0, "tls_port": port, "tls_cert_file": server, "tls_key_file": server, "tls_auth_clients": "no"}
    untrusting = f"rediss://:{quote(password, safe='')}@127.0.0.1:{port}/3"
    url = f"{untrusting}?ssl_ca_certs={folder / 'ca.pem'}"
    with Cluster(folder, options | {"requirepass": password}, redis_url=url) as cluster:
        api, worker = cluster.api(), cluster.worker()
        request = small_fit(data={"columns": COLUMNS | {"private": COLUMNS["x"]}}, labels={"private": "private"})
        job = api.run(request)
        assert api.submit(request | {"where": {"private": 1}}, wait=60)["status"] == "failed"

        problem(cluster.api(redis_url=untrusting).get("/readyz"), 503, "store_unavailable")
        assert cluster.worker(redis_url=url.replace("hunter2", "hunter22")).process.wait(30) == 1
        cluster.redis.kill()
        wait_for(lambda: "Cannot connect" in worker.log.read_text())
        cluster.redis.start()
        api.run(request)
    assert job["id"] in worker.log.read_text()
    assert "hunter2" not in cluster.logs()
    assert "private" not in cluster.logs()


def test_a_logged_exception_shows_its_place_but_not_its_message():
    try:
        {}["private"]
    except KeyError as error:
        record = logging.makeLogRecord(
            {"name": "fitq_x", "levelname": "", "exc_info": (KeyError, error, error.__traceback__)}
        )
    line = JsonLines("").format(record)
    assert "private" not in line
    assert (json.loads(line)["error"], json.loads(line)["trace"].partition(":")[0]) == ("KeyError", __name__)
