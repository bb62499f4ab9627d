"""What every predictor does. `x` has one term in each row, and one new observation in each column."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from importlib import import_module
from typing import ClassVar, Self

import numpy as np

from fitq_core.arrays import Floats
from fitq_core.packing import Tree

_CLASSES: dict[str, type["Predictor"]] = {}


@dataclass(frozen=True)
class Predictor:
    form: ClassVar[str]
    # The warning's code, and why a row may have no prediction although it has no gap.
    why_null: ClassVar[tuple[str, str] | None] = None

    noise: float | None  # the variance of an observation with the mean weight, if known
    df: float | None  # of its intervals' t distribution; None for the normal

    def __init_subclass__(cls) -> None:
        if "form" in vars(cls):
            _CLASSES[cls.form] = cls

    def mean(self, x: Floats) -> Floats:
        raise NotImplementedError

    def mean_and_std_error(self, x: Floats) -> tuple[Floats, Floats | None]:
        raise NotImplementedError

    def work(self, rows: int) -> float:
        """Roughly how many arithmetic operations it takes to predict this many rows."""
        raise NotImplementedError

    def means(self, blocks: Iterable[Floats]) -> Floats:
        parts = [self.mean(block) for block in blocks]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def plain(self) -> Tree:
        return {"form": self.form} | {field.name: getattr(self, field.name) for field in fields(self)}


@dataclass(frozen=True)
class Process(Predictor):
    """A distribution over whole functions, which has a prior and can be drawn from."""

    def prior(self) -> Self:
        """The same process, before it met the observations."""
        raise NotImplementedError

    def covariance_root(self, x: Floats) -> Floats:
        """A matrix R for which R R' is the covariance of the function's values."""
        raise NotImplementedError

    def root_work(self, rows: int) -> float:
        """What `covariance_root` adds to `work`."""
        raise NotImplementedError


def load_predictor(plain: Tree) -> Predictor:
    """Its module, named as its form is, loads only now: most need the compiler, and the API starts without it."""
    form, values = plain["form"], {name: value for name, value in plain.items() if name != "form"}
    import_module(f"fitq_core.predictors.{form}")
    return _CLASSES[form](**values)
