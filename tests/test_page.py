"""The web page, used as a person would use it, in Chromium."""

import csv
import json
import os
import shutil
import subprocess

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from fitq_schemas.kinds import KIND_NAMES
from tests.cluster import Cluster
from tests.samples import long_fit

NO_BROWSER = (
    "the page's tests need `chromium` on PATH: on Debian, run `sudo apt-get install chromium`; "
    "or leave them out with `--ignore tests/test_page.py`"
)
IMAGE, SCRIPT = "<img src=x onerror=alert(1)>", "</select><script>alert('$HOME')</script>"
X = np.arange(40) / 4
Y = 1 + 2 * X + np.sin(X * 7)
ROWS = [(IMAGE, "__proto__", SCRIPT), *zip(X, ["<b>a", "<i>b"] * 20, Y, strict=True)]
CSV = "".join(",".join(map(str, row)) + "\n" for row in ROWS)

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        pytest.fail(NO_BROWSER, pytrace=False)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens pages, which must run no user's text, break no policy, and ask no other host for anything."""
    faults = []
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:

        def visit(api, path="/"):
            page, origin = context.new_page(), str(api.base_url).rstrip("/")
            page.on("pageerror", faults.append)
            page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
            page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
            own = (origin, f"blob:{origin}", "data:")
            page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
            assert "default-src 'none'" in page.goto(origin + path).headers["content-security-policy"]
            return page

        yield visit
    assert not faults


def choose_file(page, text=CSV):
    expect(page.locator("main")).to_be_visible()
    page.locator("#file").set_input_files({"name": "trial.csv", "mimeType": "text/csv", "buffer": text.encode()})


def control(page, name):
    return page.locator("#request").get_by_label(name, exact=True)


def press(page, name, within="body"):
    page.locator(within).get_by_role("button", name=name, exact=True).click()


def with_table(page):
    choose_file(page)
    control(page, "Response").select_option(label=SCRIPT)
    return page


def copied_request(page):
    press(page, "Copy as curl", "#request")
    command = page.locator("#request textarea").input_value()
    return json.loads(
        subprocess.check_output(["sh", "-c", 'curl() { for last; do :; done; printf %s "$last"; }\n' + command])
    )


def finished(page, api):
    expect(page.locator("#job-status")).to_contain_text("succeeded")
    return api.job({"id": page.url.partition("#job=")[2]})


def tab_to(page, target):
    for _ in range(40):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return
    raise AssertionError(f"the keyboard does not reach {target}")


def test_a_fit_by_keyboard_alone_with_names_that_look_like_markup(visit, api):
    page = visit(api)
    expect(page.locator("main")).to_be_visible()
    # Playwright starts to catch the dialog some time after it is asked to, so it is asked well before the key.
    with page.expect_file_chooser() as chooser:
        tab_to(page, page.locator("#file"))
        page.keyboard.press("Space")
    chooser.value.set_files({"name": "trial.csv", "mimeType": "text/csv", "buffer": CSV.encode()})
    expect(page.locator("#table-status")).to_have_text("trial.csv: 40 rows, 3 columns")
    expect(page.locator("#table-facts td:first-child")).to_have_text(list(ROWS[0]))
    for target, key in ((control(page, "Response"), "End"), (control(page, IMAGE).first, "Space")):
        tab_to(page, target)
        page.keyboard.press(key)
    tab_to(page, page.locator("#run"))
    page.keyboard.press("Enter")

    job = finished(page, api)
    expect(page.locator("#job-title")).to_have_text(f"ols for {SCRIPT}")
    expect(page.locator("#job-title")).to_be_focused()
    term, estimate, *_ = page.locator("table[aria-label=Coefficients] tr:last-child td").all_inner_texts()
    assert (term, float(estimate)) == (IMAGE, pytest.approx(np.polyfit(X, Y, 1)[0], rel=1e-4))
    expect(page.locator("img:visible")).to_have_count(len(job["result"]["plots"]))
    assert page.get_by_alt_text("Plot: Curve").evaluate("image => image.decode().then(() => image.naturalWidth)")
    with page.expect_download() as download:
        press(page, "Save curve as PNG")
    assert download.value.path().read_bytes().startswith(b"\x89PNG")


def test_every_option_of_every_kind_has_a_control_and_defaults_are_left_out(visit, api):
    page, schemas = with_table(visit(api)), api.get("/openapi.json").json()["components"]["schemas"]
    for kind in KIND_NAMES:
        control(page, "Model").select_option(kind)
        pointers = page.locator(".field").evaluate_all("fields => fields.map(field => field.dataset.pointer)")
        options = {
            f"/model/{name}" for name, each in schemas[kind.title()]["properties"].items() if "const" not in each
        }
        shared = {f"/{name}" for name in schemas["FitRequest"]["properties"].keys() - {"task", "data"}}
        assert options | shared <= set(pointers)
        request = copied_request(page)
        assert request == {"data": request["data"], "task": "fit", "response": SCRIPT, "model": {"kind": kind}}


def test_options_reach_the_service_and_a_mistake_is_shown_at_its_field(visit, api):
    page = with_table(visit(api))
    control(page, "Model").select_option("lasso")
    page.get_by_text("Options of lasso").click()
    control(page, "Alpha").fill("2")
    control(page, "Standardize").uncheck()
    control(page, "Lambdas").select_option("a list")
    control(page, "Lambdas: a list").fill("1, 0.5 0.01")
    control(page, "Folds").select_option("loo")
    press(page, "Add to penalty_factors")
    control(page, "Penalty factors 1: name").fill("__proto__")
    control(page, "Penalty factors 1: value").fill("0")
    control(page, "Task").select_option("Monte Carlo")
    control(page, "Repetitions").fill("8")
    control(page, "Vary").select_option("bootstrap")
    page.get_by_text("Options of lasso").click()
    press(page, "Run")
    expect(page.locator("#request-problem")).to_contain_text("model/alpha")
    expect(control(page, "Alpha")).to_be_focused()

    page.keyboard.press("Control+A")
    page.keyboard.type("0.5\n")
    spec = finished(page, api)["spec"]
    model = {"alpha": 0.5, "standardize": False, "lambdas": [1, 0.5, 0.01], "cv": {"folds": "loo"}}
    assert spec["model"].items() >= (model | {"penalty_factors": {"__proto__": 0}}).items()
    assert (spec["repetitions"], spec["vary"]) == (8, {"by": "bootstrap"})
    expect(page.locator("#job .warning", has_text="not confidence limits")).to_be_visible()
    expect(page.locator("table[aria-label=Statistics]")).to_contain_text("cv_error")


def test_models_are_compared_and_a_webhook_is_refused_while_none_is_allowed(visit, api):
    page = with_table(visit(api))
    control(page, "Task").select_option("Compare")
    press(page, "Add to models")
    control(page, "Models 2: name").fill(IMAGE)
    control(page, "Models 2: value").select_option("lasso")
    page.get_by_text("More options").click()
    control(page, "Webhook").fill(f"{api.base_url}/healthz")
    press(page, "Run")
    expect(control(page, "Webhook")).to_have_attribute("aria-invalid", "true")
    control(page, "Webhook").clear()
    press(page, "Run")
    names = [row["name"] for row in finished(page, api)["result"]["ranking"]]
    assert set(names) == {"ols", IMAGE}
    expect(page.locator("table[aria-label=Ranking] td:first-child")).to_have_text(names)
    expect(page.get_by_alt_text("Plot: Ranking")).to_be_visible()


def test_a_dropped_file_that_is_refused_says_why_and_can_be_read_differently(visit, api):
    page = visit(api)
    expect(page.locator("main")).to_be_visible()
    dropped = page.evaluate_handle(
        "text => { const data = new DataTransfer(); data.items.add(new File([text], 'a.csv')); return data; }",
        f"{IMAGE},{IMAGE}\n1,2\n3,4\n",
    )
    page.dispatch_event("#drop", "drop", {"dataTransfer": dropped})
    expect(page.locator("#table-problem")).to_contain_text(IMAGE)
    expect(page.locator("#request")).to_be_hidden()
    page.get_by_label("Delimiter").fill(";")
    press(page, "Read again")
    expect(page.locator("#table-facts td:first-child")).to_have_text([f"{IMAGE},{IMAGE}"])


def test_a_second_file_is_predicted_with_the_gaps_of_the_first(visit, api):
    levels = ["a", "b"] * 20
    text = "x,g,y\n" + "".join(f"{x},{g},{y}\n" for x, g, y in zip(X, levels, Y, strict=True))
    fit = api.run({"data": {"dataset": api.upload(text, gap="?")["id"]}, "response": "y", "model": {"kind": "ols"}})
    page = visit(api, f"/#job={fit['id']}")
    page.get_by_text("Predict new rows").click()
    file, form = page.get_by_label("A file with the fit's predictors"), page.locator("#job form")
    file.set_input_files({"name": "new.csv", "mimeType": "text/csv", "buffer": b"x\n1\n"})
    press(page, "Predict")
    expect(form.locator(".problem")).to_contain_text('"g"')

    file.set_input_files({"name": "new.csv", "mimeType": "text/csv", "buffer": b"x,g\n3,b\n4,?\n"})
    form.get_by_label("Interval", exact=True).select_option("prediction")
    press(page, "Predict")
    with page.expect_download() as download:
        press(page, "Save predictions")
    first, second = csv.DictReader(download.value.path().read_text().splitlines())
    estimates = np.linalg.lstsq(np.column_stack([np.ones(40), X, np.array(levels) == "b"]), Y)[0]
    assert float(first["lower"]) < float(first["mean"]) == pytest.approx(estimates @ [1, 3, 1])
    assert (second["row"], second["mean"]) == ("2", "")


def test_a_doubtful_column_is_told_at_once(visit, api):
    page = visit(api)
    choose_file(page, "day,y\n01/02/2024,1\n02/02/2024,3\n")
    expect(page.locator("#table-facts .warning")).to_contain_text(["date_format"])


def test_a_running_job_is_listed_opened_and_cancelled(visit, api):
    job = api.submit(long_fit(api))
    page = visit(api)
    page.locator(f"#open-{job['id']}").click()
    expect(page.locator("#job-progress")).to_be_visible()
    page.locator(f"#cancel-{job['id']}").click()
    expect(page.locator("#job-status")).to_contain_text("cancelled")
    assert api.job(job)["status"] == "cancelled"
    page.get_by_label("Status").select_option("succeeded")
    expect(page.locator(f"#open-{job['id']}")).to_be_hidden()


def test_it_asks_for_a_key_and_its_curl_runs_without_showing_it(visit, tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("c"), api_keys="ann:s3cret") as cluster:
        page = visit(cluster.api())
        for key, answer in (("wrong", "#key-problem .problem"), ("s3cret", "#jobs-list:has-text('No jobs')")):
            page.get_by_label("This service needs a key").fill(key)
            page.keyboard.press("Enter")
            expect(page.locator(answer)).to_be_visible()
        press(with_table(page), "Copy as curl", "#request")
        expect(page.get_by_text("Copied.")).to_be_visible()
        command = page.evaluate("navigator.clipboard.readText()")
        assert "s3cret" not in command
        environment = {"PATH": os.environ["PATH"], "FITQ_API_KEY": "s3cret"}
        job = json.loads(subprocess.check_output(command.replace("wait=60", "wait=0"), shell=True, env=environment))
        assert (job["status"], job["spec"]["response"]) == ("queued", SCRIPT)


def test_the_reference_needs_no_other_host(visit, api):
    page = visit(api, "/docs")
    page.locator("#operations-jobs-list_jobs .opblock-summary-control").click()
    press(page, "Try it out")
    press(page, "Execute")
    expect(page.locator(".live-responses-table")).to_contain_text('"items"')
