"""`fitq up` as its user meets it."""

import signal
import socket
import stat
from contextlib import suppress

import psutil
import pytest

from tests.samples import CSV, long_fit, small_fit
from tests.stack import Command, Up, wait_for


def all_gone(processes):
    return not any(process.is_running() and process.status() != "zombie" for process in processes)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "killed"])
def test_everything_stops_and_everything_survives(tmp_path, number):
    with Up(tmp_path) as up:
        dataset, ended = up.api.upload(CSV), up.api.run(small_fit())
        unfinished = [up.api.submit(request) for request in (long_fit(up.api, folds=40), small_fit())]
        processes = up.descendants()
        status = up.stop(number)
        if number == signal.SIGINT:
            assert (status, all_gone(processes)) == (0, True)
        wait_for(lambda: all_gone(processes))
    with Up(tmp_path) as up:
        assert up.api.get(f"/v1/datasets/{dataset['id']}").json() == dataset
        assert up.api.job(ended) == ended
        assert [up.api.job(job, 60)["status"] for job in unfinished] == ["succeeded"] * 2


def test_a_part_that_dies_is_started_again(tmp_path):
    with Up(tmp_path) as up:
        job = up.api.run(small_fit())
        parts = psutil.Process(up.process.pid).children()
        assert len(parts) == 3
        for part in parts:
            part.kill()
        wait_for(lambda: up.log.read_text().count("starting it again") == 3)
        wait_for(lambda: up.api.get("/readyz").is_success)
        assert up.api.job(job) == job
        up.api.run(small_fit())


def test_the_private_redis_is_out_of_other_users_reach(service):
    def listening():
        with suppress(psutil.NoSuchProcess):  # the process of a job that another test cancelled
            return [c.laddr for each in service.descendants() for c in each.net_connections() if c.status == "LISTEN"]

    assert set(wait_for(listening)) == {("127.0.0.1", service.api.base_url.port)}
    data = service.log.with_name("data")
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (data, *data.glob("appendonlydir/*")))
    assert service.api.metrics()["fitq_store_cap_bytes"] == psutil.virtual_memory().total // 4


def test_mistakes_end_with_the_way_out(service, tmp_path):
    def message(*arguments, **settings):
        command = Command(tmp_path / "log", *arguments, **settings)
        assert command.process.wait(30) != 0
        assert "Traceback" not in command.log.read_text()
        return command.log.read_text()

    assert "another --data-dir" in message("up", "--port", 0, "--data-dir", service.log.with_name("data"))
    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert "--port" in message("up", "--port", busy.getsockname()[1], "--data-dir", tmp_path)
    assert "FITQ_REDIS_URL" in message("worker")
    assert "FITQ_REDIS_URL" in message("up", "--port", 0, redis_url=f"unix://{tmp_path}/none")
    assert "FITQ_MAX_CELLS" in message("up", max_cells="many")
    assert "--workers" in message("up", "--workers", 0)
