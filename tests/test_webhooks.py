"""Webhooks reach a loopback receiver, signed, however often it takes."""

import signal
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from standardwebhooks import Webhook

from tests.cluster import Cluster
from tests.samples import problem, small_fit
from tests.stack import wait_for

SECRETS = [f"whsec_{b64encode(bytes([byte]) * 32).decode()}" for byte in (1, 2)]


class Receiver(BaseHTTPRequestHandler):
    """The path lists the statuses to answer with in turn; 0 holds the caller until the tests end."""

    def do_POST(self):
        calls = self.server.calls.setdefault(self.path, [])
        calls.append((self.rfile.read(int(self.headers["Content-Length"])), dict(self.headers)))
        if not (status := int(self.path.split("/")[1:][min(len(calls), self.path.count("/")) - 1])):
            self.server.done.wait()
        self.send_response(status or 200)
        self.send_header("Location", "/299")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def receiver():
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.calls, server.done, server.host = {}, threading.Event(), f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.done.set()
        server.shutdown()


@pytest.fixture(scope="module")
def stack(tmp_path_factory, receiver):
    settings = {"webhook_hosts": receiver.host, "webhook_secret": ",".join(SECRETS)}
    with Cluster(tmp_path_factory.mktemp("c"), **settings) as cluster:
        cluster.worker()
        cluster.server = cluster.start("api", "--port", 0)
        yield cluster


def settled(api, job):
    return wait_for(lambda: (delivery := api.job(job)["webhook"])["status"] != "pending" and delivery)


def test_it_is_signed_with_every_secret_and_a_slow_receiver_holds_nothing_up(stack, receiver):
    api = stack.server.connect()
    api.run(small_fit(webhook=f"http://{receiver.host}/0"))
    wait_for(lambda: "/0" in receiver.calls)
    job = api.run(small_fit(webhook=f"http://{receiver.host}/204", labels={"run": "7"}))
    assert settled(api, job) == {"status": "delivered", "attempts": 1, "outcome": "HTTP 204"}
    data = {"id": job["id"], "task": "fit", "status": "succeeded", "error": None, "labels": {"run": "7"}}
    for secret in SECRETS:
        event = Webhook(secret).verify(*receiver.calls["/204"][0])
        assert event == {"type": "job.succeeded", "timestamp": job["finished_at"], "data": data}


def test_a_redirect_is_not_followed_and_410_ends_the_attempts(stack, receiver):
    api = stack.server.connect()
    job = api.submit(small_fit(webhook=f"http://{receiver.host}/307/410", where={"x": 1}))
    assert settled(api, job) == {"status": "failed", "attempts": 2, "outcome": "HTTP 410"}
    assert "/299" not in receiver.calls
    assert Webhook(SECRETS[0]).verify(*receiver.calls["/307/410"][0])["type"] == "job.failed"


def test_attempts_go_on_after_the_api_and_redis_are_killed(stack, receiver):
    api = stack.server.connect()
    job = api.run(small_fit(webhook=f"http://{receiver.host}/500/200"))
    wait_for(lambda: api.job(job)["webhook"]["outcome"] == "HTTP 500")
    stack.server.stop(signal.SIGKILL)
    stack.redis.kill()
    stack.redis.start()
    stack.server = stack.start("api", "--port", 0)
    assert settled(stack.server.connect(), job) == {"status": "delivered", "attempts": 2, "outcome": "HTTP 200"}
    assert {headers["webhook-id"] for _, headers in receiver.calls["/500/200"]} == {job["id"]}


@pytest.mark.parametrize(
    "url",
    ["http://localhost:{port}/", "http://127.0.0.1/", "http://user@{host}/", "ftp://{host}/", "{host}", "http://["],
)
def test_any_other_url_is_refused(stack, receiver, url):
    request = small_fit(webhook=url.format(host=receiver.host, port=receiver.server_port))
    problem(stack.server.connect().post("/v1/jobs", json=request), 422, "webhook_not_allowed")


def test_they_are_off_by_default_and_need_a_secret(api, stack, receiver):
    reply = api.post("/v1/jobs", json=small_fit(webhook=f"http://{receiver.host}/200"))
    assert "FITQ_WEBHOOK_HOSTS" in problem(reply, 422, "webhook_not_allowed")["detail"]
    unsigned = stack.start("api", "--port", 0, webhook_secret="")
    assert unsigned.process.wait(60) != 0
    assert "FITQ_WEBHOOK_SECRET" in unsigned.log.read_text()
