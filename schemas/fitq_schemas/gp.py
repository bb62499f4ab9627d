"""The `gp` kind: its options and its result."""

from typing import Literal

from fitq_schemas.model import Model
from fitq_schemas.results import FitResult


class Gp(Model):
    kind: Literal["gp"]


class GpResult(FitResult):
    kind: Literal["gp"]
