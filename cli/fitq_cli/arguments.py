"""Every command's arguments and help."""

import csv
import json
import os
from argparse import SUPPRESS, Action, ArgumentParser, ArgumentTypeError, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
VALUES = "A VALUE is JSON, or else text. A dot in a NAME goes one level in, as in cv.folds=5."
EXIT_CODES = "Exit codes: 0 done, 1 the job failed, 2 bad input, 3 no service, 130 interrupted."
FIT_HELP = f"""examples:
  fitq fit trial.csv --response y --model lasso
  fitq fit trial.csv -r y -m lasso -o alpha=0.5 -o select=1se --where set=train --plots pictures
  fitq fit trial.csv -r y -m ols --predictors x1,x2,g --predict new.csv --output predicted.csv
  fitq fit trial.csv -r y -m lasso --repetitions 1000 --vary bootstrap
  fitq fit trial.csv -r y -m ols -m lasso -m lasso -o alpha=0

{VALUES}
{EXIT_CODES}"""
NEEDS_SERVICE = f"It calls the service at FITQ_URL (default: http://127.0.0.1:8000), with FITQ_API_KEY.\n{EXIT_CODES}"

Add = Callable[..., ArgumentParser]


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a whole number of at least 1")
    return int(text)


def _names(text: str) -> list[str]:
    return next(csv.reader([text], skipinitialspace=True))


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE")
    return name, value


def _value(text: str) -> Any:
    try:
        return json.loads(text, parse_constant=str)
    except ValueError as error:
        if text.startswith(("[", "{")):
            raise ArgumentTypeError(f"{text!r} is not JSON ({error}); put single quotes around it all") from None
        return text


def _field(text: str) -> tuple[str, Any]:
    name, value = _pair(text)
    return name, _value(value)


class _Version(Action):
    def __call__(self, parser: ArgumentParser, *_: Any, **__: Any) -> None:
        from fitq_schemas import VERSION  # looking it up takes longer than a small fit

        print(VERSION)
        parser.exit()


class _ModelOption(Action):
    """Notes which --model it follows."""

    def __call__(self, parser: ArgumentParser, namespace: Namespace, values: Any, *_: Any, **__: Any) -> None:
        namespace.option = [*namespace.option, (max(len(namespace.model or ()) - 1, 0), *values)]


def _repeated(parse: Callable[[str], Any], **more: Any) -> dict[str, Any]:
    return {"action": "append", "default": [], "type": parse, "metavar": "NAME=VALUE", **more}


PAIRS, FIELDS = _repeated(_pair), _repeated(_field)
COLUMNS: dict[str, Any] = {"action": "extend", "type": _names, "metavar": "A,B"}
READ_HELP = "how to read FILE, such as sheet=2024, decimal=, or date_format=%%d/%%m/%%Y"


def _add_result_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print the API's answer in place of tables")
    add("--coefficients", type=Path, metavar="CSV", help="save the table of terms")
    add("--plots", type=Path, metavar="DIR", help="save every plot in this folder")
    add("--plot-format", choices=["png", "svg"], default="png", help="(default: %(default)s)")


def _add_prediction_options(add: Callable[..., Action]) -> None:
    add("--interval", choices=["confidence", "prediction"], help="add bounds for the mean, or for a new observation")
    add("--level", type=float, metavar="P", help="the interval's level (default: 0.95)")
    add("--output", type=Path, metavar="CSV", help="where the predictions go (default: standard output)")


def _add_fit(command: Add) -> None:
    about = "Fit a model to a table. Uses the service at FITQ_URL or, without it, starts one for this job."
    usage = "%(prog)s FILE --response COLUMN --model KIND [options]"
    fit = command("fit", help="fit a model to a file", description=about, usage=usage, epilog=FIT_HELP)
    fit.add_argument(
        "file", type=Path, metavar="FILE", help="CSV (also gzipped), xlsx, JSON, JSON Lines, Parquet or Arrow"
    )
    add = fit.add_argument_group("model").add_argument
    add("-r", "--response", required=True, metavar="COLUMN", help="the column to explain")
    kinds = "such as ols, lasso, spline, local, gp or svem; give several to compare them"
    add("-m", "--model", required=True, action="append", metavar="KIND", help=kinds)
    add("-o", "--option", **_repeated(_field, action=_ModelOption), help="an option of the --model before it")
    add("--folds", type=_value, metavar="N", help="folds of cross-validation, or loo")
    add("--seed", type=int, metavar="N", help="repeats a result exactly (default: drawn, and printed)")
    add("--set", **FIELDS, help="any other field of the request, such as time_limit=60 or webhook=URL")
    add = fit.add_argument_group("rows and columns").add_argument
    add("--predictors", **COLUMNS, help="(default: every column without another role)")
    add("--exclude", **COLUMNS, help="columns to leave out")
    add("--categorical", **COLUMNS, help="numeric columns to treat as levels")
    add("--weights", metavar="COLUMN", help="a weight for each row")
    add("--group", metavar="COLUMN", help="rows with one value stay together in folds and resamples")
    add("--where", **_repeated(_pair, metavar="COLUMN=VALUE"), help="use only these rows")
    add("--holdout", type=_pair, metavar="COLUMN=VALUE", help="fit these rows, and score the others")
    add("--missing", choices=["error", "drop"], help="what to do about a row with a gap (default: error)")
    add("--read", **PAIRS, help=READ_HELP)
    add = fit.add_argument_group("Monte Carlo").add_argument
    add("--repetitions", type=_positive, metavar="N", help="repeat the fit, and show how much it varies")
    add("--vary", metavar="WHAT", help="seed (default), bootstrap, subsample or noise")
    add = fit.add_argument_group("predictions").add_argument
    add("--predict", type=Path, metavar="FILE2", help="predict this table's rows, as CSV")
    add("--predict-read", **PAIRS, help="as --read, for FILE2")
    _add_prediction_options(add)
    _add_result_options(fit)


def _add_predict(command: Add) -> None:
    about = "predict a file's rows from a finished fit, as CSV"
    add = command("predict", help=about, description=about, epilog=f"{VALUES}\n{NEEDS_SERVICE}").add_argument
    add("job", metavar="JOB", help="the fit's id, which `fitq fit` and `fitq jobs` print")
    add("file", type=Path, metavar="FILE", help="a table with the fit's predictors")
    _add_prediction_options(add)
    add("--read", **PAIRS, help=READ_HELP)
    add("--set", **FIELDS, help="any other field of the request, such as draws=5")


def _add_jobs(command: Add) -> None:
    about = "list jobs, or show, wait for, cancel or delete one"
    jobs = command("jobs", help=about, description=about, epilog=NEEDS_SERVICE)
    jobs.add_argument("job", nargs="?", metavar="JOB", help="a job's id; without it, the newest jobs are listed")
    add = jobs.add_argument_group("the list").add_argument
    add("--status", choices=["queued", "running", "succeeded", "failed", "cancelled"], help="only these jobs")
    add("--label", **PAIRS, help="only jobs with this label")
    add("--limit", type=_positive, default=20, metavar="N", help="(default: %(default)s)")
    add = jobs.add_argument_group("one job").add_mutually_exclusive_group().add_argument
    add("--wait", action="store_true", help="wait until it ends")
    add("--cancel", action="store_true", help="stop it")
    add("--delete", action="store_true", help="remove it and its result")
    _add_result_options(jobs)


def _add_servers(command: Add) -> None:
    up = command("up", help="run the API, workers and, unless FITQ_REDIS_URL is set, a private Redis")
    api = command("api", help="run the API alone, against FITQ_REDIS_URL")
    worker = command("worker", help="run workers alone, against FITQ_REDIS_URL")
    command("compile", help="compile the solvers now, so that the first worker need not")
    for add in (up.add_argument, api.add_argument):
        add("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
        add("--port", type=int, default=8000, help="0 picks a free one (default: %(default)s)")
    for add in (up.add_argument, worker.add_argument):
        add("--workers", type=_positive, default=CORES, metavar="N", help="fitting processes (default: one per core)")
    where = "where the private Redis keeps jobs and datasets (default: fitq, in the user's data folder)"
    up.add_argument("--data-dir", type=Path, metavar="DIR", help=where)
    api.add_argument("--inherited-socket", type=int, help=SUPPRESS)
    alive = "touch this twice a second while able to take jobs"
    worker.add_argument("--alive-file", type=Path, metavar="FILE", help=alive)
    worker.add_argument("--lazy", action="store_true", help="start sooner: load a solver when a job first needs it")


# Options that mean nothing without another argument.
NEEDS = {
    "fit": {"vary": "--repetitions"} | dict.fromkeys(["interval", "level", "output", "predict_read"], "--predict"),
    "jobs": dict.fromkeys(["wait", "cancel", "delete", "plots", "coefficients"], "JOB"),
}


def parse() -> Namespace:
    epilog = "Settings are FITQ_* environment variables. `fitq COMMAND --help` says more."
    parser = ArgumentParser(prog="fitq", description="A model-fitting service.", epilog=epilog)
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for add in (_add_fit, _add_predict, _add_jobs, _add_servers):
        add(partial(commands.add_parser, formatter_class=RawDescriptionHelpFormatter))
    arguments, unknown = parser.parse_known_args()
    chosen = commands.choices[arguments.command]
    if unknown:
        hint = "; a model's option is written -o NAME=VALUE" if arguments.command == "fit" else ""
        chosen.error(f"unrecognized arguments: {' '.join(unknown)}{hint}")
    for name, needed in NEEDS.get(arguments.command, {}).items():
        if getattr(arguments, name) and not getattr(arguments, needed.lstrip("-").lower()):
            chosen.error(f"--{name.replace('_', '-')} needs {needed}")
    return arguments
