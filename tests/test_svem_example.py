"""The screening example, run as a user would run it."""

import os
import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[1] / "examples/screening.py"


def test_the_example_finds_the_true_terms(api):
    environment = os.environ | {"FITQ_URL": str(api.base_url)}
    lines = subprocess.check_output([sys.executable, EXAMPLE], env=environment, text=True).splitlines()
    most_selected = {line.split()[0] for line in lines[4:9]}
    assert most_selected == {"temperature", "pressure", "catalyst", "temperature:pressure", "catalyst^2"}
    assert float(lines[0].split()[-1]) <= 0.05
