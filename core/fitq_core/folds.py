"""Each row's fold."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import orjson

from fitq_core.arrays import Flags, Floats, Ints
from fitq_core.design import Design
from fitq_core.fold_count import random_fold_count
from fitq_core.predictors.base import Predictor
from fitq_core.randomness import Uniforms
from fitq_core.solvers.shuffle import balance, deal
from fitq_schemas.options import ColumnFolds, CrossValidation, TimeFolds
from fitq_schemas.problems import Refusal
from fitq_schemas.results import FoldScore

SCORES_AT_ONCE = 10_000


class Folds(NamedTuple):
    """`in_order`, a fold is predicted from the earlier ones alone, and the first block, -1, never is."""

    assignments: Ints  # from 0
    size: int
    in_order: bool = False
    values: list[str] | None = None

    def trains(self, fold: int) -> Flags:
        training: Flags = self.assignments < fold if self.in_order else self.assignments != fold
        return training

    def split(self, fold: int) -> tuple[Ints, Ints]:
        """The training rows, and the rows held out."""
        return np.flatnonzero(self.trains(fold)), np.flatnonzero(self.assignments == fold)

    def totals(self, values: Floats | None = None) -> Floats:
        """Each fold's sum of these values, or its number of rows."""
        return np.bincount(self.assignments + 1, values, self.size + 1)[1:]  # type: ignore[return-value]

    def predict(self, design: Design, fit: Callable[[Design], Predictor]) -> Floats:
        """Each row's prediction by a fit that has not seen its fold."""
        predictions = np.full(design.y.size, np.nan)
        for training, held_out in map(self.split, range(self.size)):
            predictions[held_out] = fit(design.take(training)).means(design.take(held_out).blocks())
        return predictions

    def _scores(self, first: int, rows: Floats, errors: Floats) -> list[FoldScore]:
        some = slice(first, first + SCORES_AT_ONCE)
        pairs = enumerate(zip(rows[some].tolist(), errors[some].tolist(), strict=True), first + 1)
        scores: list[FoldScore] = [{"fold": fold, "rows": count, "error": error} for fold, (count, error) in pairs]
        for score, value in zip(scores, (self.values or ())[some], strict=False):
            score["value"] = value
        return scores

    def report(self, errors: Floats, with_assignments: bool) -> dict[str, Any]:
        """The result's `cv`. Its folds are JSON already, as a dict for each of a million would outweigh the table."""
        rows = self.totals()
        parts = (orjson.dumps(self._scores(first, rows, errors))[1:-1] for first in range(0, self.size, SCORES_AT_ONCE))
        report = {"folds": orjson.Fragment(b"[%b]" % b",".join(parts))}
        return report | ({"assignments": self.assignments + 1} if with_assignments else {})


def assign_folds(cv: CrossValidation | None, design: Design, rng: Uniforms) -> Folds:
    """A resample may have too few units for the folds asked for, and then gets as many as it can."""
    if cv is None:
        return Folds(np.zeros(design.y.size, np.int64), 0)
    if isinstance(cv, ColumnFolds | TimeFolds):
        assert design.fold_values is not None
        values, codes, sizes = np.unique(design.fold_values, return_inverse=True, return_counts=True)
        if isinstance(cv, TimeFolds):
            count = min(cv.folds, values.size - 1)
            folds = Folds(_blocks_in_time(sizes, count + 1)[codes] - 1, count, in_order=True)
        else:
            folds = Folds(codes, values.size, values=[design.fold_name(value) for value in values])
    else:
        units = design.unit_count
        count = min(random_fold_count(cv, units), units)
        folds = Folds(_random_folds(design, units, count, rng), count)
    if folds.size < 2:
        raise Refusal("too_few_folds", "the rows drawn make fewer than two folds; draw more of them")
    return folds


def _random_folds(design: Design, units: int, count: int, rng: Uniforms) -> Ints:
    """As even as can be, and set by the seed, the number of rows, their units and their classes alone."""
    if design.classes and count < units:
        return _stratified_folds(design, units, count, rng)
    if design.units is None:
        return np.arange(units) if count == units else deal(rng.random(units), count)
    if count == units:
        return design.units
    sizes = np.bincount(design.units)
    return balance(np.argsort(rng.random(units) - sizes), sizes, count)[design.units]


def _stratified_folds(design: Design, units: int, count: int, rng: Uniforms) -> Ints:
    """Deal out one class and then the other; groups go by their size and then by their share of that class."""
    of_row = np.arange(units) if design.units is None else design.units
    sizes = np.bincount(of_row)
    # By the first row's class, so that the folds do not depend on which class is the event.
    shares = np.bincount(of_row, design.y == design.y[0]) / sizes
    return balance(np.lexsort((rng.random(units), shares, -sizes)), sizes, count)[of_row]


def _blocks_in_time(sizes: Ints, blocks: int) -> Ints:
    """For each distinct time, given how many rows have it, its block: even in rows, and none empty."""
    before, places = np.cumsum(sizes) - sizes, np.arange(blocks)
    starts = np.searchsorted((before + sizes / 2) * blocks, places * sizes.sum())
    starts = np.minimum(np.maximum.accumulate(starts - places), sizes.size - blocks) + places
    return np.searchsorted(starts, np.arange(sizes.size), "right") - 1
