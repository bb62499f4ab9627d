"""How many folds a request means, and whether that many can be made."""

from fitq_schemas.options import DEFAULT_FOLDS, ColumnFolds, RandomFolds, TimeFolds
from fitq_schemas.problems import Refusal, quoted
from fitq_schemas.requests import ModelRequest
from fitq_schemas.settings import Settings


def random_fold_count(cv: RandomFolds, units: int) -> int:
    if cv.folds == "auto":
        return min(DEFAULT_FOLDS, units)
    return units if cv.folds == "loo" else cv.folds


def check_folds(request: ModelRequest, units: int, settings: Settings) -> None:
    """`units` counts what is dealt out: the values of the column that `cv` names, else groups, else rows."""
    cv, at = request.model.folds, "/model/cv/folds"
    if isinstance(cv, ColumnFolds):
        at = "/model/cv/column"
        _check_two(units, cv.column, at)
        settings.enforce("max_folds", units, f"folds in column {quoted(cv.column)}", "merge some", at=at)
    elif isinstance(cv, TimeFolds):
        if units <= cv.folds:
            detail = f"{cv.folds:,} folds need {cv.folds + 1:,} different times, and there are {units:,}"
            raise Refusal("too_many_folds", f"{detail}; ask for fewer folds", at=at)
        settings.enforce("max_folds", cv.folds, "folds", "ask for fewer", at=at)
    elif cv is not None:
        count = random_fold_count(cv, units)
        if request.group is not None:
            _check_two(units, request.group, "/group")
        if count > units:
            detail = f"{count:,} folds are more than the {units:,} {'rows' if request.group is None else 'groups'}"
            raise Refusal("too_many_folds", f'{detail}; ask for fewer folds, or for "loo"', at=at)
        if not (cv.folds == "loo" and request.model.has_free_loo):
            settings.enforce("max_folds", count, "folds", "ask for fewer", at=at)


def _check_two(distinct: int, name: str, at: str) -> None:
    if distinct < 2:
        detail = f"column {quoted(name)} has one value in the rows used; folds need at least two"
        raise Refusal("too_few_folds", detail, at=at)
