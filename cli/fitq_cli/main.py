"""The command line. Each command imports only what it runs, so that all start quickly."""

from fitq_cli.arguments import parse


def main() -> None:
    arguments = parse()
    if arguments.command in ("fit", "predict", "jobs"):
        from fitq_cli.calling import run
    else:
        from fitq_cli.serving import run
    run(arguments)
