"""`benchmarks/run [SUITE [ARGUMENT ...]]`. Without a suite, all that time something."""

import sys
from importlib import import_module

TIMED = ("lasso", "service", "limits")
SUITES = (*TIMED, "soak")

if __name__ == "__main__":
    if not set(sys.argv[1:2]) <= set(SUITES):
        sys.exit(f"{__doc__} The suites are {', '.join(SUITES)}.")
    for suite in sys.argv[1:2] or TIMED:
        import_module(f"benchmarks.{suite}").main(sys.argv[2:])
