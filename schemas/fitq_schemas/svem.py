"""The `svem` kind: its options and its result."""

from typing import Literal

from fitq_schemas.model import Model
from fitq_schemas.results import FitResult


class Svem(Model):
    kind: Literal["svem"]


class SvemResult(FitResult):
    kind: Literal["svem"]
