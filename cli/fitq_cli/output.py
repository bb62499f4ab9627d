"""What the commands print and save."""

import csv
import json
import re
import sys
from argparse import Namespace
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from datetime import datetime
from itertools import chain, count
from pathlib import Path
from typing import Any, TextIO

from fitq import Job
from fitq.report import Section, printable, subject, text_table

# Where a formula would begin: at the start of a cell, or after what some spreadsheets take for its end.
FORMULA = re.compile(r'(^|[;\t\n])(?=[\s"]*[-=+@])')


def say(message: object) -> None:
    for line in str(message).split("\n"):
        print(f"fitq: {printable(line)}", file=sys.stderr, flush=True)


def _csv_cell(value: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    return FORMULA.sub(r"\1'", value.replace("\r", "\n")) if isinstance(value, str) else value


def _write_csv(path: Path | None, header: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
    with path.open("w", encoding="utf-8", newline="") if path else nullcontext(sys.stdout) as file:
        csv.writer(file, lineterminator="\n").writerows(chain([header], rows))


def write_predictions(predictions: Mapping[str, Any], path: Path | None) -> None:
    columns = {name: values for name, values in predictions.items() if name != "draws"}
    if "extrapolated" in columns:
        columns["extrapolated"] = map({True: "true", False: "false"}.get, columns["extrapolated"])
    columns |= {f"draw_{number}": draw for number, draw in enumerate(predictions.get("draws", ()), 1)}
    _write_csv(path, ["row", *columns], zip(count(1), *columns.values()))


def print_job(job: Job, as_json: bool, file: TextIO) -> None:
    print(json.dumps(job.json) if as_json else job.report(), file=file, flush=True)


def save_parts(job: Job, arguments: Namespace) -> None:
    if arguments.coefficients:
        if not (terms := job.result.get("coefficients")):
            raise ValueError("this result has no table of terms; leave out --coefficients")
        _write_csv(arguments.coefficients, terms[0], (map(_csv_cell, term.values()) for term in terms))
    if arguments.plots:
        arguments.plots.mkdir(parents=True, exist_ok=True)
        for name in job.plots:
            # Only the last part, so that no name leads out of the folder.
            path = arguments.plots / Path(f"{name}.{arguments.plot_format}").name
            path.write_bytes(job.plot(name, arguments.plot_format))
            say(f"saved {path}")
        if not job.plots:
            say("this result has no plots")


def print_jobs(jobs: Sequence[Job], as_json: bool) -> None:
    def row(job: Job) -> list[str]:
        created = datetime.fromisoformat(job.json["created_at"]).astimezone()
        done, total = job.json["progress"]["done"], job.json["progress"]["total"]
        status = f"running {done / total:.0%}" if job.status == "running" and total > 1 else job.status
        return [job.id, status, f"{created:%Y-%m-%d %H:%M:%S}", subject(job.spec)]

    if as_json:
        print(json.dumps([job.json for job in jobs]))
    elif jobs:
        print(text_table(Section(["job", "status", "created", "request"], [row(job) for job in jobs])))
    else:
        say("no jobs")
