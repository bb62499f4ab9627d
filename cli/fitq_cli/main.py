"""The command line. Each command imports only what it runs, so that all start quickly."""

import sys

from fitq_cli.arguments import parse


def main() -> None:
    arguments = parse()
    # httpx would load its own command line, with click and rich, which takes longer than a small fit.
    sys.modules["httpx._main"] = None  # type: ignore[assignment]
    if arguments.command in ("fit", "predict", "jobs"):
        from fitq_cli.calling import run
    else:
        from fitq_cli.serving import run
    run(arguments)
