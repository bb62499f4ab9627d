"""What the shared code asks of every kind's spec. None of it needs the cells, so it is checked at submit."""

from collections.abc import Iterable, Sequence
from typing import ClassVar, Literal, NamedTuple

from pydantic import Field

from fitq_schemas.base import Spec
from fitq_schemas.datasets import Column
from fitq_schemas.options import CrossValidation, Terms
from fitq_schemas.settings import Settings

Interval = Literal["none", "confidence", "prediction"]
Steps = tuple[str | int, ...]
Mention = tuple[str, Steps]


class Expansion(NamedTuple):
    """How predictors become terms."""

    terms: Terms = "linear"
    center: bool = False
    mixture: Sequence[str] = ()
    intercept: bool = True
    every_level: bool = False


class Scope(NamedTuple):
    """The predictors' facts. They cover the whole table, of which a fit may use only some rows."""

    numeric: dict[str, Column]
    categorical: list[str]
    rows: int
    settings: Settings
    units: int  # groups, or else rows
    levels: dict[str, int]  # how many each categorical predictor has, where that is certain


class Model(Spec):
    # Whether leaving one row out takes no refit, and so is not bound by the limit on folds.
    has_free_loo: ClassVar[bool] = False
    # Whether its `cv` gives an error and tunes nothing, and the seed changes nothing else.
    folds_only_score: ClassVar[bool] = False
    has_draws: ClassVar[bool] = False
    # Whether its coefficients are chosen or shrunk, so that their spread gives no confidence limits.
    is_selective: ClassVar[bool] = False

    kind: str

    @property
    def expansion(self) -> Expansion:
        return Expansion()

    @property
    def folds(self) -> CrossValidation | None:
        return None

    @property
    def is_random(self) -> bool:
        """Whether the seed changes its result."""
        return False

    def named_columns(self) -> Iterable[Mention]:
        """The columns that its own options name, each with its place in the model."""
        return ()

    def named_terms(self) -> Iterable[Mention]:
        return ()

    def check(self, scope: Scope) -> None:
        """Refuse what cannot work with these predictors."""

    def why_no(self, interval: Interval) -> str | None:
        """Why it has no honest interval of this kind."""
        return None


class ModelWithTerms(Model):
    terms: Terms = "linear"
    center: bool = True
    """Build products and powers from columns minus their means."""
    mixture: list[str] = Field(default_factory=list)
    """Columns with a constant sum. They are neither centred nor squared."""

    def named_columns(self) -> Iterable[Mention]:
        for place, name in enumerate(self.mixture):
            yield name, ("mixture", place)
        for place, columns in enumerate(self.terms if isinstance(self.terms, list) else ()):
            for inner, name in enumerate(columns):
                yield name, ("terms", place, inner)
