"""Finding the header among the first rows of a text file or a sheet, and the columns that it names."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from statistics import median_high

import numpy as np

from fitq_core.table import Table
from fitq_schemas.problems import Notice, quoted
from fitq_service.reading.assembly import dropped_row_names, unreadable
from fitq_service.reading.dates import DATE
from fitq_service.reading.numbers import is_number
from fitq_service.reading.words import GAPS

SAMPLE_ROWS = 200
MOST_RIVALS, MOST_COMPARED = 40, 200
TOTAL = re.compile(r"(?i)(grand )?(totals?|sum|summe|gesamt|mean|average):?")

Row = Sequence[str]


def _filled(row: Row) -> int:
    return len(row) - row.count("")


def _is_value(cell: str) -> bool:
    return is_number(cell) or DATE.match(cell) is not None


def _looks_like(row: Row, data: Row) -> bool:
    """Whether it has a number, a date or a gap wherever a row of data has a value."""
    ours = [cell for cell, theirs in zip(row[:MOST_COMPARED], data, strict=False) if _is_value(theirs)]
    return any(ours) and all(cell in GAPS or _is_value(cell) for cell in ours) and any(map(_is_value, ours))


def _is_names(row: Row) -> bool:
    names = [cell for cell in row if cell]
    return len(set(names)) == len(names) and not any(cell in GAPS or _is_value(cell) for cell in names)


def find_header(rows: Sequence[Row], skip_rows: int | None, lines_above: int = 0) -> int:
    """The place of the first row that is as full as the rest, and is no title or note. Cells are trimmed."""
    counts = [_filled(row) for row in rows]
    used = [place for place, count in enumerate(counts) if count]
    if not used:
        after = f' after the {skip_rows:,} lines of "skip_rows"' if skip_rows else ""
        raise unreadable(f"the file is empty{after}; send a header and at least one row")
    if skip_rows is not None:
        return used[0]
    usual = median_high([count for count in counts if count > 1] or [1])
    # Row names have no name of their own, and a row of data may have gaps.
    full = [
        place for place in used
        if counts[place] >= usual or (counts[place] == usual - 1 and (counts[place] > 1 or not rows[place][0]))
    ]  # fmt: skip
    header = full[0]
    for place, following in pairwise(full[1:MOST_RIVALS]):
        if any(_looks_like(rows[above], rows[following]) for above in full if above < place):
            break
        is_note = not _is_names(rows[header]) or rows[header][0].startswith("#") or counts[header] < counts[place]
        heads_values = all(any(map(_is_value, row[:MOST_COMPARED])) for row in rows[following:][:5] if any(row))
        if (is_note or not counts[place - 1]) and heads_values and _is_names(rows[place]):
            header = place

    below = [rows[place] for place in full if place > header][:5]
    if all(_looks_like(rows[header], row) for row in below or [["0"] * len(rows[header])]):
        # A header that lacks names is a likelier fault than none.
        if above := [place for place in used if place < header and counts[place] > 1]:
            return above[-1]
        value = next(filter(_is_value, rows[header]))
        raise unreadable(
            f"line {lines_above + header + 1} has values such as {quoted(value)} where names belong; "
            f'add a header row or, if this is one, set the parameter "skip_rows" to {lines_above + header}'
        )
    return header


def skipped_titles(rows: Sequence[Row]) -> list[Notice]:
    titles = [next(filter(None, row)) for row in rows if any(row)]
    if not titles:
        return []
    detail = f'the text above the header, from {quoted(titles[0])} on, was skipped; "skip_rows" overrides that'
    return [{"code": "title_skipped", "detail": detail}]


def named_places(header: Row, is_empty: Callable[[int], bool]) -> tuple[list[int], list[Notice]]:
    """The columns to keep. One without a name must be empty, or be the first and so hold row names."""
    places = [place for place, name in enumerate(header) if name or not is_empty(place)]
    has_row_names = len(places) > 1 and not header[places[0]]
    for place in places[has_row_names:]:
        if not header[place]:
            raise unreadable(
                f"column {place + 1} has no name; name or remove it or, if the header is further down, "
                'give the number of lines above it as the parameter "skip_rows"'
            )
    return places[has_row_names:], [dropped_row_names("")] * has_row_names


def check_last_row(table: Table) -> None:
    """Refuse a row of totals or means, which a fit would take for one more observation."""
    labels = [
        texts[int(last)] for name, texts in table.texts.items()
        if not np.isnan(last := table.values(name)[-1]) and TOTAL.fullmatch(texts[int(last)])
    ]  # fmt: skip
    if not labels or table.facts.rows < 3:
        return
    for column, values in zip(table.facts.columns, table.cells, strict=True):
        if column.type == "number" and column.distinct > 2 and not column.doubt:
            total, count = np.nansum(values[:-1]), np.count_nonzero(~np.isnan(values[:-1]))
            if np.isclose(values[-1], [total, total / count], rtol=5e-3, atol=0).any():
                raise unreadable(f"row {table.facts.rows}, {quoted(labels[0])}, sums up the rows above it; remove it")
