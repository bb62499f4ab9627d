"""The Python client against a real service."""

import asyncio
import datetime
import io
import pickle
import subprocess
import sys

import httpx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fitq
from fitq import wire
from fitq.tables import MEDIA_TYPES
from fitq_service.reading.formats import SUFFIXES, reader_for
from tests.samples import COLUMNS, CSV, long_fit
from tests.stack import wait_for

DESIGN = np.column_stack([np.ones(20), COLUMNS["x"], COLUMNS["z"]])
ESTIMATES = np.linalg.lstsq(DESIGN, COLUMNS["y"])[0]


@pytest.fixture
def url(api):
    return str(api.base_url)


@pytest.fixture
def client(url):
    with fitq.Client(url) as client:
        yield client


class Between(httpx.HTTPTransport):
    """The real connection, with `meddle(request, send)` in the way."""

    def __init__(self, meddle):
        super().__init__(verify=False)
        self.meddle = meddle

    def handle_request(self, request):
        return self.meddle(request, super().handle_request)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_file_is_typed_as_the_service_types_it_in_a_form(suffix):
    assert reader_for(MEDIA_TYPES.get(suffix, "text/csv")) is reader_for(SUFFIXES[suffix])


def test_every_form_of_table_gives_least_squares(client, tmp_path):
    frame = pd.DataFrame(COLUMNS, index=range(40, 20, -1))
    (tmp_path / "t.csv").write_text(CSV)
    frame.to_parquet(tmp_path / "t.PARQUET", index=False)
    frame.to_csv(tmp_path / "t.csv.gz", index=False)
    arrays = {name: np.array(values) for name, values in COLUMNS.items()}
    tables = [COLUMNS, arrays, frame.to_dict("records"), frame, pl.DataFrame(COLUMNS), pa.table(COLUMNS)]
    for table in [
        *tables,
        str(tmp_path / "t.csv"),
        tmp_path / "t.PARQUET",
        tmp_path / "t.csv.gz",
        client.upload(COLUMNS),
    ]:
        fit = client.fit(table, "y", "ols")
        assert list(fit.coefficients) == ["(Intercept)", "x", "z"]
        assert list(fit.coefficients.values()) == pytest.approx(ESTIMATES, rel=1e-10)
        assert fit.predict(table)["mean"] == pytest.approx(DESIGN @ ESTIMATES, rel=1e-10)
    many = {name: np.tile(values, 2000) for name, values in arrays.items()}
    assert list(client.fit(many, "y", "ols").coefficients.values()) == pytest.approx(ESTIMATES, rel=1e-10)


@pytest.mark.parametrize("has_pyarrow", [True, False])
def test_gaps_dates_and_levels_keep_their_meaning(client, monkeypatch, has_pyarrow):
    days = [datetime.datetime(1970, 1, 2), None, datetime.datetime(1970, 1, 3, 12)]
    frame = pd.DataFrame(
        {"a": [1, np.nan, 3], "b": pd.array([1, None, 3], "Int64"), "day": days, "g": ["u", None, "v"]}
    )
    arrays = {"a": np.array([1, np.nan, 3]), "b": (np.int64(1), None, 3), "day": np.array(days, "M8[ns]")}
    if not has_pyarrow:
        monkeypatch.setattr("fitq.tables.import_module", lambda name: __import__(f"no_{name}"))
    for table in (frame, frame.to_dict("records"), arrays | {"g": frame["g"].astype("category")}):
        columns = client.upload(table).json["columns"]
        assert [(c["type"], c["missing"]) for c in columns] == [("number", 1), ("number", 1), ("date", 1), ("text", 1)]
        assert (columns[2]["minimum"], columns[2]["maximum"]) == (1, 2.5)


def test_a_file_to_predict_takes_the_gap_and_time_zone_of_the_fits_table(client, tmp_path):
    rows = [f"2024-01-01T{hour:02}:00,{'ab'[hour % 2]},{hour}" for hour in range(12)]
    (file := tmp_path / "t.csv").write_text("\n".join(["at,g,y", *rows, "2024-01-01T12:00,?,12"]))
    expected, read = pytest.approx([*range(12), None], abs=1e-6), {"gap": "?", "timezone": "Asia/Tokyo"}
    fit = client.fit(file, "y", "ols", read=read, missing="drop", predict={"data": file})
    assert fit.result["predictions"]["mean"] == expected
    assert fit.predict(file)["mean"] == expected
    assert fit.predict(file, read={"timezone": "UTC"})["mean"][0] == pytest.approx(9)
    client.delete_dataset(fit.spec["data"]["dataset"])
    assert fit.predict(file, read=read)["mean"] == expected


def test_a_warning_about_a_table_points_to_the_callers_line(client, tmp_path):
    pd.DataFrame(COLUMNS).to_csv(file := tmp_path / "t.csv")
    with pytest.warns(fitq.TableWarning) as caught:
        client.fit(file, "y", "ols")
    assert [warning.filename for warning in caught] == [__file__]


def test_the_heading_names_the_event_and_the_measure(client):
    table, model = COLUMNS | {"y": ["ill", "well"] * 10}, {"kind": "lasso", "family": "binomial", "event": "ill"}
    assert "event ill" in client.fit(table, "y", model).report().splitlines()[0]
    assert "measure mae" in client.compare(COLUMNS, "y", ["ols", "lasso"], measure="mae").report().splitlines()[0]


def test_bad_tables_are_named(client):
    for stray in (np.inf, "oops"):
        spoilt = COLUMNS | {"x": [*COLUMNS["x"][:6], stray, *COLUMNS["x"][7:]]}
        for table in (spoilt, pd.DataFrame(spoilt)):
            with pytest.raises(fitq.Refused, match="row 7"):
                client.fit(table, "y", "ols")
    with pytest.raises(ValueError, match="two columns are named 'a'"):
        client.upload(pd.DataFrame([[1, 2]], columns=["a", "a"]))
    with pytest.raises(TypeError, match="named columns"):
        client.fit(DESIGN, "y", "ols")


def test_errors_carry_the_services_message_and_leave_no_upload(client):
    before = client.datasets()
    with pytest.raises(fitq.Refused, match=r'did you mean "y"\?') as caught:
        client.fit(pa.table(COLUMNS), "yy", "ols")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.status, copy.errors[0]["pointer"], str(copy)) == (422, "/response", str(caught.value))
    assert [dataset.id for dataset in client.datasets()] == [dataset.id for dataset in before]
    with pytest.raises(fitq.Refused, match=r"(?s)/model/alpha.*/seed|/seed.*/model/alpha"):
        client.fit(COLUMNS, "y", {"kind": "lasso", "alpha": 2}, seed=-1)


def test_a_jobs_life(client, api):
    job = client.submit(**long_fit(api, labels={"life": "long"}))
    with pytest.raises(fitq.StillRunning):
        job.wait(timeout=0.05)
    job.cancel()
    with pytest.raises(fitq.JobFailed) as caught:
        job.wait()
    assert (caught.value.code, caught.value.job_id) == ("cancelled", job.id)
    job.delete()
    assert client.jobs(labels={"life": "long"}) == []


def test_listing_follows_pages_and_a_spec_repeats_its_result(client, monkeypatch):
    monkeypatch.setattr("fitq.calls.PAGE", 2)
    fits = [client.fit(COLUMNS, "y", "lasso", labels={"list": "me"}) for _ in range(4)]
    listed = client.jobs(labels={"list": "me"}, status="succeeded", limit=3)
    assert [job.id for job in listed] == [fit.id for fit in fits[:0:-1]]
    assert listed[0].wait().result == fits[-1].result == client.run(**fits[-1].spec).result


def test_a_lost_answer_makes_no_second_job(url, monkeypatch):
    monkeypatch.setattr(wire, "FIRST_PAUSE", 0.001)
    faults = ["lost", "busy", "lost"]

    def meddle(request, send):
        if (fault := faults.pop() if faults else None) == "busy":
            return httpx.Response(503)
        answer = send(request)
        answer.read()
        if fault:
            raise httpx.ReadError("reset")
        return answer

    with fitq.Client(url, transport=Between(meddle)) as client:
        fit = client.fit(COLUMNS, "y", "ols", labels={"lost": "answer"})
        assert (faults, [job.id for job in client.jobs(labels={"lost": "answer"})]) == ([], [fit.id])
    faults[:] = ["lost"] * 3
    with fitq.Client(url, retries=1, transport=Between(meddle)) as client, pytest.raises(fitq.Unreachable):
        client.jobs()
    assert len(faults) == 1


def test_a_prediction_too_costly_for_now_becomes_a_job(url):
    def meddle(request, send):
        if not request.url.path.endswith("/predict"):
            return send(request)
        problem = {"code": "too_large", "detail": "use the predict task"}
        return httpx.Response(413, json=problem, headers={"Content-Type": "application/problem+json"})

    with fitq.Client(url, transport=Between(meddle)) as client:
        fit = client.fit(COLUMNS, "y", "ols")
        for table in (COLUMNS, pa.table(COLUMNS)):
            assert fit.predict(table)["mean"] == pytest.approx(DESIGN @ ESTIMATES)


def test_the_async_client_fits_concurrently_and_cancels_what_it_abandons(url, api, client):
    async def main():
        async with fitq.AsyncClient(url) as client:
            fits = await asyncio.gather(*(client.fit(table, "y", "ols") for table in (COLUMNS, pa.table(COLUMNS))))
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(client.run(**long_fit(api, labels={"left": "alone"})), 1)
            return [(await fit.predict(COLUMNS))["mean"] for fit in fits]

    assert asyncio.run(main()) == [pytest.approx(DESIGN @ ESTIMATES)] * 2
    wait_for(lambda: client.jobs(labels={"left": "alone"}, status="cancelled"), 5)


def test_a_batch_shows_progress_and_prints_its_spread(url, monkeypatch):
    monkeypatch.setattr("fitq.progress.QUIET_SECONDS", 0)
    monkeypatch.setattr("fitq.calls.FIRST_WAIT", 0)
    monkeypatch.setattr(sys, "stderr", terminal := io.StringIO())
    terminal.isatty = lambda: True
    monkeypatch.setenv("FITQ_URL", url)
    batch = fitq.monte_carlo(COLUMNS, "y", "ols", repetitions=200, vary="bootstrap", seed=1)
    assert "/200" in terminal.getvalue()
    assert terminal.getvalue().split("\r")[-2].isspace()
    assert batch.coefficients["x"] == pytest.approx(ESTIMATES[1], abs=0.05)
    assert "200 repetitions by bootstrap" in str(batch)
    assert "mc_error" in str(batch)


def test_names_stay_text_in_a_terminal_and_a_notebook(client):
    name = "<script>\x1b[2J"
    fit = client.fit({name: COLUMNS["x"], "z": COLUMNS["z"], "y": COLUMNS["y"]}, "y", "ols")
    assert ["<script>\\x1b[2J", f"{ESTIMATES[1]:.6g}"] in [line.split()[:2] for line in str(fit).splitlines()]
    html = fit._repr_html_()
    assert "<script>" not in html
    assert "&lt;script&gt;" in html
    assert html.count('src="data:image/png;base64,iVBOR') == len(fit.plots) > 0


def test_it_needs_nothing_of_the_service():
    code = "import fitq, sys; print(*{name.split('.')[0] for name in sys.modules})"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert [name for name in loaded if name.startswith(("fitq", "numpy", "pydantic", "pyarrow", "pandas"))] == ["fitq"]
