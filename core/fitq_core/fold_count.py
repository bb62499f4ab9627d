"""How many folds a request means, and whether that many can be made."""

from fitq_schemas.options import DEFAULT_FOLDS, RandomFolds
from fitq_schemas.problems import Refusal, quoted
from fitq_schemas.settings import Settings


def random_fold_count(cv: RandomFolds, rows: int) -> int:
    if cv.folds == "auto":
        return min(DEFAULT_FOLDS, rows)
    return rows if cv.folds == "loo" else cv.folds


def check_random_folds(cv: RandomFolds, rows: int, settings: Settings) -> None:
    count, at = random_fold_count(cv, rows), "/model/cv/folds"
    if count > rows:
        detail = f'{count:,} folds are more than the {rows:,} rows; ask for fewer folds, or for "loo"'
        raise Refusal("too_many_folds", detail, at=at)
    settings.enforce("max_folds", count, "folds", "ask for fewer", at=at)


def check_column_folds(name: str, distinct: int, settings: Settings) -> None:
    at = "/model/cv/column"
    if distinct < 2:
        detail = f"column {quoted(name)} has one value in the rows used; folds need at least two"
        raise Refusal("too_few_folds", detail, at=at)
    settings.enforce("max_folds", distinct, f"folds in column {quoted(name)}", "merge some", at=at)
