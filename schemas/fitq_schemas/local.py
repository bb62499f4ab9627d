"""The `local` kind: its options and its result."""

from typing import Literal

from fitq_schemas.model import Model
from fitq_schemas.results import FitResult


class Local(Model):
    kind: Literal["local"]


class LocalResult(FitResult):
    kind: Literal["local"]
