"""The compose file's own commands, settings and health checks, run as processes: tests have no Docker engine."""

import os
import re
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from fitq_cli.redis_server import find_server
from tests.cluster import free_port
from tests.samples import problem, small_fit
from tests.stack import Command, wait_for

TEXT = (Path(__file__).parent.parent / "docker-compose.yml").read_text()


def services(changes=()):
    """The services, with each variable's default, and with these changes to the text."""
    text = re.sub(r"\$\{\w+:-([^}]*)\}", r"\1", TEXT)
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    return yaml.safe_load(text)["services"]


def test_it_is_safe_as_it_stands():
    api, worker, redis = (services()[name] for name in ("api", "worker", "redis"))
    assert api["ports"] == ["127.0.0.1:8000:8000"]
    assert "ports" not in redis | worker
    assert "container_name" not in worker  # it would rule out --scale
    options = dict(zip(redis["command"][1::2], redis["command"][2::2], strict=True))
    assert options.items() >= {"--appendfsync": "always", "--maxmemory": "2gb"}.items()


class Project(ExitStack):
    """Only addresses and paths differ from the file's."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.port = folder, free_port()
        changes = [
            ("redis:6379", "127.0.0.1:6379"),
            ("6379", str(self.port)),
            ("8000", str(free_port())),
            ("0.0.0.0", "127.0.0.1"),
            ("/tmp/", f"{folder}/"),
        ]
        self.services = services(changes)
        folders = [Path(find_server()).parent, Path(sys.executable).parent, os.environ["PATH"]]
        self.environment = os.environ | {"PATH": os.pathsep.join(map(str, folders))}

    def is_healthy(self, name):
        form, *command = self.services[name]["healthcheck"]["test"]
        shell = form == "CMD-SHELL"
        return subprocess.run(command, shell=shell, env=self.environment, capture_output=True).returncode == 0

    def start_redis(self):
        place = ["--bind", "127.0.0.1", "--port", str(self.port)]
        command = [find_server(), *self.services["redis"]["command"][1:], *place]
        process = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL)
        self.callback(process.kill)
        wait_for(lambda: self.is_healthy("redis"))
        return process

    def start(self, name, copy=0):
        service = self.services[name]
        settings = {key.removeprefix("FITQ_"): value or "" for key, value in service["environment"].items()}
        command = Command(self.folder / f"{name}{copy}.log", *service["command"], **settings)
        self.callback(command.stop, signal.SIGKILL)
        wait_for(lambda: self.is_healthy(name), 300)
        return command


@pytest.fixture
def project(tmp_path):
    with Project(tmp_path) as made:
        yield made


def test_the_services_work_together_stop_cleanly_and_keep_their_jobs(project):
    assert not any(map(project.is_healthy, project.services))
    redis = project.start_redis()
    server, workers = project.start("api"), [project.start("worker", copy) for copy in range(2)]
    api = server.connect()
    api.until_ready(2 * len(os.sched_getaffinity(0)))
    api.headers["Host"] = "api:8000"
    job = api.run(small_fit())
    problem(api.get("/v1/jobs", headers={"Host": "elsewhere.example"}), 403, "forbidden_host")

    assert [worker.stop() for worker in workers] == [0, 0]
    waiting = api.submit(small_fit())
    redis.terminate()
    assert redis.wait(60) == 0
    assert not project.is_healthy("api")
    project.start_redis()
    project.start("worker")
    assert (api.job(job), api.job(waiting, 60)["status"]) == (job, "succeeded")
    assert server.stop() == 0
