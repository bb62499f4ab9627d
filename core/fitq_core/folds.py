"""Each row's fold."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from fitq_core.arrays import Floats, Ints
from fitq_core.design import Design
from fitq_core.fold_count import random_fold_count
from fitq_core.solvers.shuffle import deal
from fitq_schemas.options import CrossValidation, RandomFolds
from fitq_schemas.results import CrossValidationResult, FoldScore


class Folds(NamedTuple):
    assignments: Ints  # from 0
    size: int
    values: list[str] | None = None

    def report(self, errors: Floats, with_assignments: bool) -> CrossValidationResult:
        sizes = np.bincount(self.assignments).tolist()
        scores: list[FoldScore] = [
            {"fold": fold + 1, "rows": sizes[fold], "error": error} for fold, error in enumerate(errors.tolist())
        ]
        for score, value in zip(scores, self.values or (), strict=False):
            score["value"] = value
        if with_assignments:
            return {"folds": scores, "assignments": (self.assignments + 1).tolist()}
        return {"folds": scores}


def assign_folds(cv: CrossValidation | None, design: Design, rng: Generator) -> Folds:
    """Random folds are as even as can be, and depend only on the seed and the number of rows."""
    n = design.y.size
    if design.fold_column is not None:
        return Folds(design.fold_column.codes, len(design.fold_column.names), design.fold_column.names)
    if not isinstance(cv, RandomFolds):
        return Folds(np.zeros(n, np.int64), 0)
    count = random_fold_count(cv, n)
    return Folds(np.arange(n) if count == n else deal(rng.random(n), count), count)
