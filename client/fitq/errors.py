"""What the client raises. No error of httpx reaches its caller.

FitqError
    Refused        the service answered with an error
    JobFailed      the job failed or was cancelled
    StillRunning   the wait ended before the job did
    Unreachable    no answer came, even after retries
"""

import inspect
import warnings
from collections.abc import Mapping, Sequence


class FitqError(Exception):
    """Programs branch on `code`; `detail` names the cause and the way out."""

    def __init__(self, code: str, detail: str, *more: object) -> None:
        super().__init__(code, detail, *more)
        self.code, self.detail = code, detail

    def __str__(self) -> str:
        return self.detail


class Refused(FitqError):
    """`errors` has a `pointer` into the request and a `detail` for each mistake."""

    def __init__(self, code: str, detail: str, status: int, errors: Sequence[Mapping[str, str]] = ()) -> None:
        super().__init__(code, detail, status, errors)
        self.status, self.errors = status, errors

    def __str__(self) -> str:
        # The service's `detail` is the first mistake.
        return "\n".join([self.detail, *(f"{error['pointer']}: {error['detail']}" for error in self.errors[1:])])


class _AboutJob(FitqError):
    def __init__(self, code: str, detail: str, job_id: str) -> None:
        super().__init__(code, detail, job_id)
        self.job_id = job_id


class JobFailed(_AboutJob):
    """The `code` of a cancelled job is `cancelled`."""


class StillRunning(_AboutJob):
    """The job goes on, and can be waited for again."""


class Unreachable(FitqError):
    pass


class TableWarning(UserWarning):
    """The service changed something as it read a table, such as dropping a column of row names."""


def warn_of_table(detail: str) -> None:
    """Blame the caller's own line, however deep in the client this is."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(detail, TableWarning, stacklevel=level)
