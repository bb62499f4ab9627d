"""The `svem` kind: its options and its result."""

from collections.abc import Iterable
from typing import ClassVar, Literal, NotRequired

from pydantic import Field

from fitq_schemas.base import Spec
from fitq_schemas.model import Expansion, Interval, Mention, ModelWithTerms, Scope
from fitq_schemas.problems import Refusal
from fitq_schemas.results import Coefficient, FitResult, Summary

FEWEST_RUNS = 3
# A permutation test may fit as many members as this many ensembles of the largest size.
LARGEST_ENSEMBLES_PER_TEST = 100


class PermutationTest(Spec):
    permutations: int = Field(199, ge=1)
    """How often the ensemble is refitted to a shuffled response. The least p-value is 1 / (permutations + 1)."""


class Svem(ModelWithTerms):
    """A self-validated ensemble: the mean of models that are each trained and validated on reweighted rows."""

    is_selective: ClassVar[bool] = True

    kind: Literal["svem"]
    learner: Literal["forward", "lasso"] = "forward"
    samples: int = Field(200, ge=1)
    """How many members the ensemble has."""
    objective: Literal["waic", "wbic", "wsse"] = "waic"
    """What chooses each member's model. JMP's is `wsse`."""
    debias: bool = Field(default_factory=lambda given: given.get("learner") == "lasso")
    """Undo shrinkage by regressing the response on the fitted values. By default only for the lasso."""
    forced: list[str] = Field(default_factory=list)
    """Terms that every member keeps, unpenalised. A column's name covers all its levels."""
    test: PermutationTest | None = None
    """Adds the whole model's `p_value` to the summary."""

    @property
    def expansion(self) -> Expansion:
        return Expansion(self.terms, self.center, self.mixture, every_level=self.learner == "lasso")

    @property
    def is_random(self) -> bool:
        return True

    def named_terms(self) -> Iterable[Mention]:
        return ((name, ("forced", place)) for place, name in enumerate(self.forced))

    def check(self, scope: Scope) -> None:
        scope.settings.enforce("max_samples", self.samples, "samples", "ask for fewer", at="/model/samples")
        most = LARGEST_ENSEMBLES_PER_TEST * scope.settings.max_samples
        if self.test and (members := self.samples * self.test.permutations) > most:
            detail = (
                f"{members:,} members (samples times permutations) are more than the limit of {most:,}; ask for "
                f"fewer, or raise FITQ_MAX_SAMPLES, of which this limit is {LARGEST_ENSEMBLES_PER_TEST} times"
            )
            raise Refusal("too_large", detail, at="/model/test/permutations")
        check_runs(scope.rows, sum(scope.levels.get(name, 2) - 1 for name in set(self.forced)))
        check_runs(scope.units, 0, "independent groups of runs")

    def why_no(self, interval: Interval) -> str | None:
        if interval == "confidence":
            return 'the spread of an ensemble\'s members misses the true mean too often; ask for "prediction"'
        return None


def check_runs(runs: int, forced: int, what: str = "runs") -> None:
    if runs < FEWEST_RUNS:
        detail = f"an ensemble needs at least {FEWEST_RUNS} {what}, and there are {runs}; supply more"
        raise Refusal("too_few_rows", detail, at="/data")
    if forced > runs - 2:
        detail = (
            f"{forced:,} forced terms and the intercept leave nothing of {runs:,} {what} to validate with; "
            f"force at most {runs - 2:,}"
        )
        raise Refusal("too_many_forced", detail, at="/model/forced")


class SvemSummary(Summary):
    """`sigma` is the noise sd as validation sees it; `median_size` counts a member's slopes."""

    sigma: float
    median_size: float
    debias_slope: float
    p_value: NotRequired[float]


class SvemCoefficient(Coefficient):
    """`sd` is over the members, and `selected` is the share of them that use the term."""

    sd: float | None
    selected: float


class SvemResult(FitResult):
    kind: Literal["svem"]
    summary: SvemSummary
    coefficients: list[SvemCoefficient]
