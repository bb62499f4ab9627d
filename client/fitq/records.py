"""The service's answers as Python values."""

from dataclasses import dataclass
from typing import Any, NotRequired, TypedDict

from fitq import report

Json = dict[str, Any]


class Notice(TypedDict):
    code: str
    detail: str


class Predictions(TypedDict):
    """One entry for each row, in order. A row with a gap has None."""

    mean: list[float | None]
    std_error: NotRequired[list[float | None]]
    lower: NotRequired[list[float | None]]
    upper: NotRequired[list[float | None]]
    extrapolated: list[bool | None]
    draws: NotRequired[list[list[float | None]]]


@dataclass(frozen=True, repr=False)
class Dataset:
    """An uploaded table, which any number of jobs can use. `json` is the service's whole answer."""

    json: Json

    @property
    def id(self) -> str:
        return str(self.json["id"])

    @property
    def rows(self) -> int:
        return int(self.json["rows"])

    @property
    def columns(self) -> dict[str, str]:
        """Each column's type: `number`, `text` or `date`."""
        return {column["name"]: column["type"] for column in self.json["columns"]}

    def __repr__(self) -> str:
        return f"<Dataset {self.id}: {self.rows:,} rows, {len(self.columns):,} columns>"


class JobState:
    """A job as the service last described it. `json` is that whole answer."""

    def __init__(self, json: Json) -> None:
        self.json = json

    @property
    def id(self) -> str:
        return str(self.json["id"])

    @property
    def status(self) -> str:
        return str(self.json["status"])

    @property
    def spec(self) -> Json:
        """The request with its defaults and seed. Submitting it again gives the same result."""
        return dict(self.json["spec"])

    @property
    def result(self) -> Json:
        if self.json["result"] is None:
            raise LookupError(f"job {self.id} ({self.status}) has no result here; `wait()` fetches it")
        return dict(self.json["result"])

    @property
    def summary(self) -> dict[str, float | None]:
        """A fit's headline numbers or, for a Monte Carlo batch, their means."""
        statistics = self.result.get("statistics", {})
        return dict(self.result.get("summary") or {name: spread["mean"] for name, spread in statistics.items()})

    @property
    def coefficients(self) -> dict[str, float | None]:
        """Each term's estimate or, for a Monte Carlo batch, its mean."""
        return {row["term"]: row.get("estimate", row.get("mean")) for row in self.result.get("coefficients", ())}

    @property
    def warnings(self) -> list[Notice]:
        return list(self.result.get("warnings", ()))

    @property
    def plots(self) -> list[str]:
        return list(self.result.get("plots", ()))

    def report(self, most_rows: int | None = None) -> str:
        """The result as tables of text."""
        return report.as_text(self.json, most_rows)

    def __repr__(self) -> str:
        return self.report(report.ROWS_AT_A_GLANCE)
