"""Why a column of text may really be numbers or dates, which fitting it as levels would misread."""

import re

import numpy as np

from fitq_core.arrays import Flags
from fitq_service.reading.dates import DATE
from fitq_service.reading.numbers import APOSTROPHES, SPACES, number_form
from fitq_service.reading.words import Strings

# Python and pyarrow read these patterns alike.
MONEY, LETTER = "$\u00a2-\u00a5\u20a0-\u20bf", "a-z\u00b0\u00b5\u00c0-\u052f"
DASHES, MONTH = "\u2212\u2013-", "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[.]?"
DIGIT = re.compile("[0-9]")
DRESSED_NUMBER = re.compile(
    rf"""(?i)^[{SPACES}{MONEY}(+<>'"=~{DASHES}]*[.,]?\d[\d{SPACES}.,;|{APOSTROPHES}_]*([ed][+-]?\d+)?"""
    rf"""[{SPACES}{MONEY}%)"*-]*$|^(?-i:[A-Z]{{3}}) [+-]?\d[\d.,]*$""",
    re.ASCII,
)
BOUND = re.compile("^[<>]")
WITH_UNIT = re.compile(rf"(?i)^[+-]?\d+[.,]\d+\s*[{LETTER}][{LETTER}/]*$", re.ASCII)
DATE_OR_TIME = re.compile(
    r"(?i)^\d{1,4}([-/] ?\d{1,2}[-/]|[./] ?\d{1,2}[./]) ?\d{1,4}($|[^\d.,])|^\d{1,3}:\d\d|^\d{8}t\d{4}"
    rf"|^\d\d?[.]? [{LETTER}]{{3,10}}[.]? \d{{4}}|\d(st|nd|rd|th|[.])?[- /]?{MONTH}[- /,]*\d"
    rf"|\b{MONTH} \d\d?(st|nd|rd|th)?,? (\d\d:[\d:]+ )?\d{{4}}",
    re.ASCII,
)


def doubt(column: Strings, decimal: str | None) -> str | None:
    counts, first, rows = column.counts, column.cite, column.counts.sum()

    def is_common(matches: Flags) -> bool:
        return bool(2 * np.count_nonzero(matches) >= matches.size or 2 * counts.dot(matches) >= rows)

    if not is_common(column.matching(DIGIT)):
        return None
    if is_common(timely := column.matching(DATE_OR_TIME)):
        dated = column.matching(DATE)
        if dated.any() and not dated.all():
            return f"has {first(~dated)} among its dates; make that cell a date or empty"
        return (
            f"has dates or times such as {first(timely)}; write them as 2024-01-31 or 2024-01-31T09:30:00, "
            'or upload the file with their form as the parameter "date_format"'
        )
    plain = max((column.matching(number_form(mark)) for mark in decimal or ".,"), key=counts.dot)
    dressed = column.matching(DRESSED_NUMBER)
    # Without numbers beside them, <25 and >35 are bands.
    bare = plain | dressed if plain.any() else dressed & ~column.matching(BOUND)
    numeric = bare | column.matching(WITH_UNIT)
    # Codes such as 1.5Fin look like numbers with units too, so those count only by their rows.
    if not is_common(bare) and 2 * counts.dot(numeric) < rows:
        return None
    if plain.any() and not numeric.all():
        return f"has {first(~numeric)} among its numbers; make that cell a number or empty"
    if not plain.all():
        return (
            f"has {first(numeric & ~plain)}, which is not a plain number; write all its numbers alike and without "
            'signs of units, as 1234.5, or check the parameters "decimal" and "thousands"'
        )
    return (
        f'has numbers given as text, such as {first(plain)}; send them as numbers, or check the parameter "thousands"'
    )
