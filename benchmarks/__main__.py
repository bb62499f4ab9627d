"""`benchmarks/run [SUITE [ARGUMENT ...]]`, where a suite is a file here with a `main`. By default, all timings."""

import sys
from importlib import import_module

from benchmarks import rivals

TIMED = (
    "lasso", "ols", "spline", "local", "gp", "svem", "tasks", "batches", "interfaces", "growth",
    "service", "limits", "scale", "tables", "plots", "client"
)  # fmt: skip

if __name__ == "__main__":
    rivals.install()
    for suite in sys.argv[1:2] or TIMED:
        import_module(f"benchmarks.{suite}").main(sys.argv[2:])
