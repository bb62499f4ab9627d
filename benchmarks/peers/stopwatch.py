"""What the Python peers share. Each is run as: SCRIPT PEER SETTING FOLDER SECONDS."""

import json
import statistics
import sys
import time
from pathlib import Path

import numpy as np

_, PEER, SETTING, FOLDER, SECONDS = sys.argv


def numbers(name):
    return np.fromfile(Path(FOLDER, name))


def report(action, more=dict):
    """`more` gives, after the last run, anything else that there is to say."""
    times = []
    while sum(times) < float(SECONDS):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    print(json.dumps({"seconds": statistics.median_low(times)} | more()))
