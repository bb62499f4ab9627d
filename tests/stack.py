"""Running the real `fitq` command as a process, and calling it."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

FITQ = str(Path(sys.executable).with_name("fitq"))


def wait_for(condition, seconds=30, what="the condition"):
    """Return the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{what} did not come within {seconds} s"
        time.sleep(0.02)
    return value


def environment(**settings):
    """This process's environment, with exactly these fitq settings."""
    others = {name: value for name, value in os.environ.items() if not name.startswith("FITQ_")}
    return others | {f"FITQ_{name.upper()}": str(value) for name, value in settings.items()}


class Command:
    def __init__(self, log, *arguments, **settings):
        self.log = log
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [FITQ, *map(str, arguments)], env=environment(**settings), stdout=output, stderr=subprocess.STDOUT
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def connect(self):
        """An `Api` at the address that the command prints."""

        def address():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(r"(?:ready at|listening on) (http://\S+)", self.log.read_text())

        return Api(base_url=wait_for(address, 300, "the address")[1], timeout=90, trust_env=False)

    def descendants(self, having=""):
        found = psutil.Process(self.process.pid).children(recursive=True)
        return [each for each in found if each.status() != "zombie" and having in " ".join(each.cmdline())]

    def fitting_processes(self):
        """The children of `fitq worker`, which are forks of it."""
        workers = self.descendants(" worker --workers")
        return [each for each in workers if "worker" in each.parent().cmdline()]

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait(60)


class Up(Command):
    """`fitq up` on a free port, with its data and log in a folder."""

    def __init__(self, folder, workers=1, **settings):
        arguments = ("up", "--port", 0, "--workers", workers, "--data-dir", folder / "data")
        super().__init__(folder / "up.log", *arguments, **settings)
        try:
            self.api = self.connect()
        except BaseException:
            self.stop()
            raise


class Api(httpx.Client):
    def upload(self, content, content_type="text/csv", **parameters):
        headers = {"Content-Type": content_type}
        reply = self.post("/v1/datasets", content=content, headers=headers, params=parameters)
        assert reply.status_code == 201, reply.text
        return reply.json()

    def submit(self, request, wait=0):
        reply = self.post("/v1/jobs", json=request, headers={"Prefer": f"wait={wait}"})
        assert reply.status_code in (200, 202), reply.text
        return reply.json()

    def job(self, job, wait=0):
        reply = self.get(f"/v1/jobs/{job['id']}", headers={"Prefer": f"wait={wait}"})
        assert reply.status_code == 200, reply.text
        return reply.json()

    def run(self, request):
        """The job, which must succeed."""
        job = self.submit(request, wait=60)
        assert job["status"] == "succeeded", (job["status"], job["error"])
        return job

    def until(self, job, **fields):
        """The job, once it has these values."""
        return wait_for(lambda: (now := self.job(job)).items() >= fields.items() and now, 60, f"{fields}")

    def until_ready(self, workers):
        wait_for(lambda: self.get("/readyz").json().get("workers") == workers, 300, f"{workers} workers")

    def metrics(self):
        """Each sample's value, by its name followed by its labels' values."""
        families = text_string_to_metric_families(self.get("/metrics").text)
        return {" ".join([s.name, *s.labels.values()]): s.value for family in families for s in family.samples}
