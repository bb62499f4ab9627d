"""The `spline` kind: its options and its result."""

from typing import Literal

from fitq_schemas.model import Model
from fitq_schemas.results import FitResult


class Spline(Model):
    kind: Literal["spline"]


class SplineResult(FitResult):
    kind: Literal["spline"]
