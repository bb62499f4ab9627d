"""`fitq fit`, `fitq predict` and `fitq jobs`, run as processes."""

import csv
import json
import os
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import psutil
import pytest

from tests.samples import COLUMNS, CSV
from tests.stack import FITQ, environment, wait_for

DESIGN = np.column_stack([np.ones(20), COLUMNS["x"], COLUMNS["z"]])
ESTIMATES = np.linalg.lstsq(DESIGN, COLUMNS["y"])[0]
FIT = "fit t.csv --response y --model"
ENDLESS = f"{FIT} lasso --repetitions 1000000 --vary bootstrap"


@pytest.fixture
def start(tmp_path):
    (tmp_path / "t.csv").write_text(CSV)

    def start(line, **settings):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([FITQ, *line.split()], cwd=tmp_path, env=environment(**settings), **pipes)

    return start


def finish(process, status=0):
    printed, said = process.communicate(timeout=120)
    assert (process.returncode, "Traceback" in said) == (status, False), said
    return printed, said


@pytest.fixture
def fitq(start, api):
    return lambda line, status=0, **settings: finish(start(line, **{"url": api.base_url} | settings), status)


def column(text, name):
    return [float(row[name]) for row in csv.DictReader(text.splitlines())]


def test_fit_then_list_predict_and_delete(fitq):
    printed, said = fitq(f"{FIT} ols --set labels.from=shell")
    assert ["x", f"{ESTIMATES[1]:.6g}"] in [line.split()[:2] for line in printed.splitlines()]
    job = said.split()[-1]
    assert fitq("jobs --label from=shell")[0].splitlines()[2].split()[:2] == [job, "succeeded"]
    predicted = fitq(f"predict {job} t.csv --interval prediction")[0]
    assert column(predicted, "mean") == pytest.approx(DESIGN @ ESTIMATES, rel=1e-10)
    assert (np.array(column(predicted, "upper")) > DESIGN @ ESTIMATES).all()
    assert {row["extrapolated"] for row in csv.DictReader(predicted.splitlines())} == {"false"}
    fitq(f"jobs {job} --delete")
    fitq(f"jobs {job}", 2)


def test_options_reach_the_request(fitq, tmp_path):
    options = "-o alpha=0.5 -o lambdas.count=5 --folds 4 --exclude z --seed 3 --repetitions 20 --vary subsample"
    job = json.loads(fitq(f"{FIT} lasso {options} --set vary.fraction=0.8 --predict t.csv --output p.csv --json")[0])
    spec, model = job["spec"], job["spec"]["model"]
    assert (model["alpha"], model["lambdas"]["count"], model["cv"], spec["seed"]) == (0.5, 5, {"folds": 4}, 3)
    assert spec["vary"] == {"by": "subsample", "fraction": 0.8}
    assert [row["term"] for row in job["result"]["coefficients"]] == ["(Intercept)", "x"]
    assert column((tmp_path / "p.csv").read_text(), "sd") == job["result"]["predictions"]["sd"]


def test_several_models_are_compared(fitq):
    printed, _ = fitq(f"{FIT} lasso -o lambdas=[9] -o cv=null -m ols --folds 4")
    assert [line.split("  ")[0] for line in printed.splitlines()[4:6]] == ["ols", "lasso lambdas=[9] cv=null"]


def test_formulas_stay_text_and_negative_numbers_stay_numbers(fitq, tmp_path):
    (tmp_path / "t.csv").write_text(CSV.replace("x,z,y", '=1+1,"a;@b",y'))
    printed, _ = fitq(f"{FIT} ols --coefficients c.csv --predict t.csv")
    saved = (tmp_path / "c.csv").read_text()
    assert [row[0] for row in csv.reader(saved.splitlines())] == ["term", "(Intercept)", "'=1+1", "a;'@b"]
    assert min(ESTIMATES) < 0
    assert column(saved, "estimate") == pytest.approx(ESTIMATES)
    assert column(printed, "row") == list(range(1, 21))


def test_upload_parameters_and_plots(fitq, tmp_path):
    (tmp_path / "t.csv").write_text("day,y\n01/02/2024,1\n02/02/2024,3.1\n03/02/2024,5\n")
    assert "--read NAME=VALUE" in fitq(f"{FIT} ols", 2)[1]
    result = json.loads(fitq(f"{FIT} ols --read date_format=%d/%m/%Y --plots p --plot-format svg --json")[0])["result"]
    assert result["coefficients"][1]["estimate"] == pytest.approx(2)
    saved = {path.stem for path in (tmp_path / "p").glob("*.svg") if "</svg>" in path.read_text()}
    assert saved == set(result["plots"]) != set()


def test_mistakes_have_their_exit_code_and_way_out(fitq, tmp_path):
    assert 'did you mean "y"' in fitq("fit t.csv -r yy -m ols", 2)[1]
    assert "absent.csv: No such file" in fitq(f"{FIT} ols --predict absent.csv", 2)[1]
    assert "overwritten" in fitq(f"{FIT} ols --predict t.csv --output t.csv", 2)[1]
    assert "-o NAME=VALUE" in fitq(f"{FIT} lasso --alpha 1", 2)[1]
    assert "--vary needs --repetitions" in fitq(f"{FIT} lasso --vary noise", 2)[1]
    assert "time_limit" in fitq(f"{ENDLESS} --set time_limit=0.05", 1)[1]
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        assert "fitq up" in fitq("jobs", 3, url=f"http://127.0.0.1:{silent.getsockname()[1]}")[1]


def test_ctrl_c_cancels_the_job(start, api):
    def jobs(status):
        return api.get("/v1/jobs", params={"label": "stop:me", "status": status}).json()["items"]

    process = start(f"{ENDLESS} --set labels.stop=me", url=api.base_url)
    wait_for(lambda: any(job["progress"]["done"] > 2000 for job in jobs("running")), 60)
    process.send_signal(signal.SIGINT)
    finish(process, 130)
    assert len(jobs("cancelled")) == 1


@pytest.mark.parametrize("ending", ["result", "terminated", "worker lost"])
def test_a_temporary_service_leaves_nothing_behind(start, monkeypatch, ending):
    with tempfile.TemporaryDirectory() as folder:  # short, as the path of a socket must be
        monkeypatch.setenv("TMPDIR", folder)
        process = start(f"{FIT} ols --json" if ending == "result" else ENDLESS)
        wait_for(lambda: list(Path(folder).glob("*/redis.sock")))
        parts = psutil.Process(process.pid).children()
        assert len(parts) == 3
        if ending == "result":
            terms = json.loads(finish(process)[0])["result"]["coefficients"]
            assert [term["estimate"] for term in terms] == pytest.approx(ESTIMATES)
        elif ending == "terminated":
            process.terminate()
            finish(process, 143)
        else:
            next(part for part in parts if "worker" in part.cmdline()).kill()
            assert "the worker stopped" in finish(process, 3)[1]
        assert list(Path(folder).iterdir()) == []

    def survivors():
        alive = (each.pid for each in psutil.process_iter(["status"]) if each.info["status"] != "zombie")
        return [pid for pid in alive if session_of(pid) in [part.pid for part in parts]]

    wait_for(lambda: not survivors(), 5)


def session_of(pid):
    try:
        return os.getsid(pid)
    except OSError:
        return None
