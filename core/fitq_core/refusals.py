"""Refusals that column facts may show at submit, or that only the chosen rows show later."""

from collections.abc import Iterable

from fitq_schemas.problems import Refusal, quoted, suggestion

# Within these bounds, the fourth powers that a standard error of squared errors needs stay finite.
LARGEST_VALUE = 1e60
SMALLEST_SPREAD = 1e-60


def gap(name: str, row: int, count: int) -> Refusal:
    others = f" and {count - 1:,} more" if count > 1 else ""
    return Refusal(
        "missing_value",
        f"column {quoted(name)} has a missing value in row {row}{others}; "
        'fill the gaps, leave the column out, or set "missing": "drop"',
        at="/missing",
    )


def no_such_level(name: str, wanted: str, levels: Iterable[str], at: str) -> Refusal:
    return Refusal(
        "unknown_level",
        f"no row has {quoted(wanted)} in column {quoted(name)}; {suggestion(wanted, levels)}",
        at=at,
    )


def bad_weight(name: str, problem: str) -> Refusal:
    return Refusal("bad_weights", f"column {quoted(name)} {problem}", at="/weights")


def check_range(name: str, low: float, high: float, at: str | None) -> None:
    if not max(-low, high) <= LARGEST_VALUE:
        problem = f"has values beyond {LARGEST_VALUE:g}"
    elif 0 < high - low < SMALLEST_SPREAD:
        problem = f"varies by less than {SMALLEST_SPREAD:g}"
    else:
        return
    raise Refusal("out_of_range", f"{quoted(name)} {problem}; rescale it to other units", at=at)


def check_row_count(rows: int, cross_validated: bool, why: str = "") -> None:
    least = 3 if cross_validated else 2
    if rows < least:
        kind = "a cross-validated fit" if cross_validated else "a fit"
        detail = f"{kind} needs at least {least} rows, and there are {rows}{why}; supply more rows"
        raise Refusal("too_few_rows", detail, at="/data")
