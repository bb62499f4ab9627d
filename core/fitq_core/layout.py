"""How columns become terms. A fit keeps this, so that new rows get the levels and centres of the training rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from fitq_core.arrays import Floats
from fitq_core.terms import Product, product_name, term_names

# A column's numbers or, for a categorical one, each row's place among its levels.
Values = Callable[[str], Floats]


@dataclass(frozen=True)
class Layout:
    predictors: list[str]
    levels: dict[str, list[str]]
    centers: dict[str, float]
    products: Sequence[Product]  # empty if each predictor is one term
    reduced: Sequence[Sequence[str]]  # for each product, its columns that lose their first level

    def _parts(self) -> Iterator[tuple[Product, dict[str, int]]]:
        """Each product, with the first level that each of its categorical columns keeps."""
        for columns, reduced in zip(self.products, self.reduced, strict=True):
            yield columns, {name: int(name in reduced) for name in columns if name in self.levels}

    def names(self) -> tuple[list[str], list[str]]:
        """Each term's name, and the name of its product."""
        if not self.products:
            return self.predictors, self.predictors
        names: list[str] = []
        groups: list[str] = []
        for columns, firsts in self._parts():
            group, kept = product_name(columns), {name: self.levels[name][first:] for name, first in firsts.items()}
            names += term_names(columns, kept) if kept else [group]
            groups += [group] * (len(names) - len(groups))
        return names, groups

    def matrix(self, values: Values, rows: int) -> Floats:
        """One term in each row of the matrix."""
        if not self.products:
            matrix = np.empty((len(self.predictors), rows))
            for term, name in zip(matrix, self.predictors, strict=True):
                term[:] = values(name)
            return matrix
        parts = [
            (columns, firsts, [len(self.levels[name]) - first for name, first in firsts.items()])
            for columns, firsts in self._parts()
        ]
        matrix, start = np.zeros((sum(prod(sizes) for *_, sizes in parts), rows)), 0
        for columns, firsts, sizes in parts:
            numbers = np.ones(rows)
            with np.errstate(over="ignore", invalid="ignore"):
                for name in columns:
                    if name not in firsts:
                        numbers *= values(name) - (self.centers.get(name, 0) if len(columns) > 1 else 0)
            if not firsts:
                matrix[start] = numbers
            elif prod(sizes):
                codes = np.array([values(name) - first for name, first in firsts.items()], np.int64)
                inside = np.flatnonzero((codes >= 0).all(axis=0))
                matrix[start + np.ravel_multi_index(tuple(codes[:, inside]), sizes), inside] = numbers[inside]
            start += prod(sizes)
        return matrix


def reduced_columns(products: Sequence[Product], categorical: Sequence[str], intercept: bool) -> list[list[str]]:
    """As in R, a column loses its first level where the product without that column is in the model too."""
    present: set[Product] = {()} if intercept else set()
    reduced = []
    for columns in products:
        margins = {name: tuple(sorted(c for c in columns if c != name)) for name in columns if name in categorical}
        reduced.append([name for name, margin in margins.items() if margin in present])
        # All of a column's levels add up to its margin.
        present |= {tuple(sorted(columns)), *margins.values()}
    return reduced
