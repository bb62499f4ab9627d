"""The manual's examples run as written, its links lead somewhere, and it names every setting."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from fitq_schemas.settings import Settings
from tests.stack import FITQ, environment

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

# What may follow a block's opening fence. A `json` block is a whole request; `jsonc` and `text` only show something.
SHELL, PYTHON, REQUEST, NOT_RUN = ("sh", "console"), ("python",), ("json",), ("sh not-run",)
LANGUAGES = {*SHELL, *PYTHON, *REQUEST, *NOT_RUN, "jsonc", "text"}
COMMANDS_NOT_RUN = {"scripts/start", "scripts/test"}


def fenced(page):
    return re.findall(r"^ *```([^\n]*)\n(.*?)^ *```$", page.read_text(), re.MULTILINE | re.DOTALL)


def blocks(page, languages):
    return [text for language, text in fenced(page) if language in languages]


def pages_with(languages):
    return [pytest.param(page, id=page.stem) for page in PAGES if blocks(page, languages)]


def translations():
    """Each row of its tables gives fields that replace those of the page's request."""
    page = ROOT / "docs" / "from-r-and-jmp.md"
    (request,), cells = blocks(page, REQUEST), re.findall(r"^\|.*\| (.*) \|$", page.read_text(), re.MULTILINE)
    rows = [json.loads(f"{{{cell.strip('`')}}}") for cell in cells if cell != "Fields"]
    return [json.dumps(json.loads(request) | fields) for fields in rows]


@pytest.fixture(scope="module")
def dataset(service):
    return service.api.upload((EXAMPLES / "trial.csv").read_bytes())["id"]


@pytest.fixture
def run(api, tmp_path):
    """Runs a script in a copy of examples/, against the test's service, and gives what it printed."""
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    pd.read_csv(EXAMPLES / "trial.csv").to_excel(tmp_path / "trial.xlsx", sheet_name="Results", index=False)
    (tmp_path / ".curlrc").write_text("fail\nshow-error\nnoproxy = *\n")
    variables = environment(url=api.base_url) | {"CURL_HOME": str(tmp_path)}
    variables["PATH"] = f"{Path(FITQ).parent}:{variables['PATH']}"

    def run(*interpreter, script):
        assert not re.search(r"://|localhost(?!:8000)", script), "an example calls only localhost:8000, or FITQ_URL"
        script = script.replace("localhost:8000", api.base_url.netloc.decode())
        done = subprocess.run([*interpreter, "-c", script], cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def rounded(text):
    """The last digits depend on the processor."""
    return re.sub(r"\d+\.\d+", lambda number: f"{float(number[0]):.8g}", text)


def test_no_block_escapes():
    for page in PAGES:
        # test_adding_a_kind.py runs that page's files.
        others = [each for each, _ in fenced(page) if not (page.stem == "adding-a-kind" and " file=" in each)]
        assert set(others) <= LANGUAGES, page.name
    lines = [line for page in PAGES for text in blocks(page, NOT_RUN) for line in text.splitlines()]
    assert {line.partition("#")[0].strip() for line in lines} == COMMANDS_NOT_RUN


@pytest.mark.parametrize(
    "text",
    [pytest.param(text, id=page.stem) for page in PAGES for text in blocks(page, REQUEST)]
    + [pytest.param(text, id="translation") for text in translations()],
)
def test_a_request_succeeds(api, dataset, text):
    assert api.run(json.loads(text.replace("DATASET", dataset)))["result"]


@pytest.mark.parametrize("page", pages_with(SHELL))
def test_a_pages_commands_run_in_order_and_print_what_it_shows(page, run):
    commands, shown = [], []
    for text in blocks(page, SHELL):
        # After a prompt comes one command, whose further lines are indented, and then its output.
        if session := re.fullmatch(r"\$ (.*\n(?: .*\n)*)((?s:.*))", text):
            shown.append(session[2])
        commands.append(session[1] if session else text)
    printed = run("bash", "-euo", "pipefail", script="".join(commands))
    for output in shown:
        assert rounded(output) in rounded(printed)


@pytest.mark.parametrize("page", pages_with(PYTHON))
def test_a_pages_python_runs_in_order(page, run):
    run(sys.executable, script="".join(blocks(page, PYTHON)))


def test_the_smoothing_demos_draw_their_figures(run, tmp_path):
    run(sys.executable, script=(EXAMPLES / "smoothing.py").read_text())
    assert len(list(tmp_path.glob("smoothing-figures/*.png"))) == 8


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_setting_is_documented():
    text = (ROOT / "docs" / "operations.md").read_text()
    assert [name for name in Settings.model_fields if f"`FITQ_{name.upper()}`" not in text] == []
