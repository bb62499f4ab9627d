"""The commands that call a service: `fit`, `predict` and `jobs`."""

import io
import os
import re
import signal
import sys
import warnings
from argparse import Namespace
from contextlib import ExitStack

import fitq
from fitq_cli import output
from fitq_cli.arguments import CORES
from fitq_cli.request import fit_request, prediction_request

FAILED, BAD_INPUT, NO_SERVICE, BY_SIGNAL = 1, 2, 3, 128


def _check_paths(arguments: Namespace) -> None:
    """Before any work, which a mistyped path would waste."""
    given = vars(arguments)
    sources = [path for name in ("file", "predict") if (path := given.get(name))]
    for path in sources:
        if not path.is_fifo():
            path.open("rb").close()
    for path in (path for name in ("output", "coefficients") if (path := given.get(name))):
        if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
            raise ValueError(f"cannot write {path}; name a file in a folder that exists and is yours")
        if path.exists() and any(path.samefile(source) for source in sources):
            raise ValueError(f"{path} is an input, and would be overwritten; choose another name")
    if given.get("plots"):
        arguments.plots.mkdir(parents=True, exist_ok=True)


def _fit(arguments: Namespace, cleanup: ExitStack) -> None:
    request, is_lasting = fit_request(arguments), bool(os.environ.get("FITQ_URL"))
    if is_lasting:
        client = fitq.Client()
    else:
        from fitq_cli.temporary import temporary_service

        client = fitq.Client(*cleanup.enter_context(temporary_service(CORES if "task" in request else 1)))
    job = client.run(**request)
    predictions = job.result.get("predictions")
    csv_is_printed = bool(predictions and not (arguments.output or arguments.json))
    output.print_job(job, arguments.json, sys.stderr if csv_is_printed else sys.stdout)
    if predictions and (csv_is_printed or arguments.output):
        output.write_predictions(predictions, arguments.output)
    output.save_parts(job, arguments)
    if is_lasting and not arguments.json:
        output.say(f"kept as {job.id}")


def _predict(arguments: Namespace, _: ExitStack) -> None:
    job = fitq.Client().job(arguments.job)
    output.write_predictions(job.predict(arguments.file, **prediction_request(arguments)), arguments.output)


def _jobs(arguments: Namespace, _: ExitStack) -> None:
    client = fitq.Client()
    if not arguments.job:
        jobs = client.jobs(status=arguments.status, labels=dict(arguments.label), limit=arguments.limit)
        return output.print_jobs(jobs, arguments.json)
    job = client.job(arguments.job)
    if arguments.delete:
        job.delete()
        return output.say(f"deleted {job.id}")
    if arguments.cancel:
        job.cancel()
    if arguments.wait or arguments.plots or arguments.coefficients:
        job.wait()
    output.print_job(job, arguments.json, sys.stdout)
    return output.save_parts(job, arguments)


def _exit_code(error: Exception) -> int:
    if isinstance(error, fitq.JobFailed):
        return FAILED
    if isinstance(error, fitq.Refused) and error.status < 500 and error.status != 429 and error.code != "not_fitq":
        return BAD_INPUT
    return NO_SERVICE if isinstance(error, fitq.FitqError) else BAD_INPUT


def run(arguments: Namespace) -> None:
    warnings.showwarning = lambda message, *_, **__: output.say(f"warning: {message}")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", write_through=False)  # whatever PYTHONUNBUFFERED says
    # As Ctrl-C does, these cancel the job and stop a temporary service.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda number, _: sys.exit(BY_SIGNAL + number))
    try:
        _check_paths(arguments)
        with ExitStack() as cleanup:
            {"fit": _fit, "predict": _predict, "jobs": _jobs}[arguments.command](arguments, cleanup)
        sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(BY_SIGNAL + signal.SIGINT)
    except BrokenPipeError:  # as after `| head`; Python would complain again as it flushes on exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(BY_SIGNAL + signal.SIGPIPE)
    except (fitq.FitqError, OSError, TypeError, ValueError) as error:
        output.say(f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else error)
        if isinstance(error, fitq.Refused) and error.status == 401:
            output.say("set FITQ_API_KEY to the secret of a key")
        elif isinstance(error, fitq.FitqError) and re.search("parameter|upload the file", error.detail):
            second = ", or --predict-read for the file to predict" if vars(arguments).get("predict") else ""
            output.say(f"an upload parameter is given as --read NAME=VALUE{second}")
        sys.exit(_exit_code(error))
