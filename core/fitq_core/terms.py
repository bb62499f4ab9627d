"""Which products of columns a model has, how many terms they make, and what the terms are called."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import combinations, product
from math import prod

from fitq_schemas.model import Mention
from fitq_schemas.options import Terms
from fitq_schemas.problems import Refusal, pointer, quoted, suggestion
from fitq_schemas.settings import Settings

Product = tuple[str, ...]


def list_products(terms: Terms, predictors: Sequence[str], squared: Iterable[str]) -> list[Product]:
    """Main effects, then pairs, then squares, then any higher products."""
    if isinstance(terms, list):
        return sorted(map(tuple, terms), key=lambda columns: (len(columns), -len(set(columns))))
    products: list[Product] = [(name,) for name in predictors]
    if terms != "linear":
        products += combinations(predictors, 2)
    if terms == "quadratic":
        products += [(name, name) for name in squared]
    return products


def count_terms(terms: Terms, predictors: Sequence[str], squares: int, levels: Mapping[str, int]) -> int:
    """The width of the design with every level, found without listing a product."""
    if isinstance(terms, list):
        return sum(prod(levels.get(name, 1) for name in columns) for columns in terms)
    count = len(predictors) + sum(levels.values()) - len(levels)
    if terms != "linear":
        count += (count**2 - sum(levels.get(name, 1) ** 2 for name in predictors)) // 2
    return count + (squares if terms == "quadratic" else 0)


def check_size(terms: int, rows: int, levels: Mapping[str, int], settings: Settings) -> None:
    for name, count in levels.items():
        what = f"levels in column {quoted(name)}"
        settings.enforce("max_levels", count, what, "merge levels or exclude the column", at="/predictors")
    way_out = "use fewer predictors or simpler terms"
    settings.enforce("max_columns", terms, "expanded terms", way_out, at="/model/terms")
    what = "cells (rows times expanded terms)"
    settings.enforce("max_design_cells", terms * rows, what, way_out, at="/model/terms")


def product_name(columns: Product) -> str:
    """`a`, `a:b` or `a^2`: the name of a numeric term, or of all the terms of a categorical one."""
    return columns[0] if len(columns) == 1 else next(term_names(columns, {}))


def term_names(columns: Product, levels: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """One name for each combination of levels; the last column's changes fastest."""
    parts = [
        [f"{name}[{level}]" for level in levels[name]]
        if name in levels
        else [name if power == 1 else f"{name}^{power}"]
        for name, power in Counter(columns).items()
    ]
    return map(":".join, product(*parts))


def check_term_names(wanted: Iterable[Mention], known: Collection[str]) -> None:
    for name, steps in wanted:
        if name not in known:
            detail = f"no term {quoted(name)} in this model; {suggestion(name, known)}"
            raise Refusal("unknown_term", detail, at=pointer("model", *steps))
