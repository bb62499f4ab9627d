"""The manual's requests run, its links lead somewhere, and it names every setting."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from fitq_schemas.settings import Settings

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
REQUESTS = [
    pytest.param(block, id=page.stem)
    for page in PAGES
    for block in re.findall(r"^```json\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
]


@pytest.fixture(scope="module")
def dataset(service):
    rng = np.random.default_rng(0)
    x1, x2, x3 = rng.standard_normal((3, 200))
    columns = {"x1": x1, "x2": x2, "x3": x3, "y": np.sin(2 * x1) + x2 + rng.normal(0, 0.3, 200)}
    columns |= {"g": np.resize([*"abc"], 200), "w": rng.uniform(0.5, 2, 200), "customer": np.arange(200) // 4}
    columns |= {"event": (x1 + rng.logistic(size=200) > 0) * 1, "count": rng.poisson(np.exp(x1 / 2))}
    columns["set"] = np.where(np.arange(200) < 160, "train", "test")
    body = json.dumps({"columns": {name: values.tolist() for name, values in columns.items()}})
    return service.api.upload(body, "application/json")["id"]


@pytest.mark.parametrize("text", REQUESTS)
def test_a_request_succeeds(api, dataset, text):
    assert api.run(json.loads(text.replace("DATASET", dataset)))["result"]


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
