"""The manual's new kind, added to a copy of the packages, fits in every task."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
TASKS = """
import json
from tests.fitting import batch_of, fit_columns, merged

(model,) = json.load(open("tests/examples/huber.json"))
columns = {"x": list(range(40)), "y": [2 * x + 1 for x in range(20)] + [400] + [2 * x + 1 for x in range(21, 40)]}
table = {"data": {"columns": columns}}
print(json.dumps([
    fit_columns(columns, model | {"threshold": 1e-3}, predict={"data": {"columns": {"x": [50]}}}),
    merged(batch_of(table | {"task": "monte_carlo", "repetitions": 5, "vary": {"by": "bootstrap"}, "model": model})),
    merged(batch_of(table | {"task": "compare", "cv": {"folds": "loo"}, "models": {"robust": model}})),
]))
"""


def test_the_manual_s_files_make_a_working_kind(tmp_path):
    for package in ("schemas", "core"):
        shutil.copytree(ROOT / package, tmp_path / package)
    page = (ROOT / "docs" / "adding-a-kind.md").read_text()
    for path, text in re.findall(r"^```\w+ file=(\S+)\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    kinds = tmp_path / "schemas" / "fitq_schemas" / "kinds.py"
    kinds.write_text(kinds.read_text().replace("KIND_NAMES = (", 'KIND_NAMES = ("huber", '))

    search = [tmp_path / "schemas", tmp_path / "core", ROOT, *sys.path]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, search))}
    printed = subprocess.check_output([sys.executable, "-P", "-c", TASKS], cwd=tmp_path, env=environment)
    fit, batch, comparison = json.loads(printed)
    assert fit["predictions"]["mean"] == pytest.approx([101], abs=0.05)
    assert "curve" in fit["plots"]
    assert (batch["failed"], [row["term"] for row in batch["coefficients"]]) == (0, ["(Intercept)", "x"])
    assert [rank["name"] for rank in comparison["ranking"]] == ["robust"]
