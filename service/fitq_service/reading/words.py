"""Columns of text by their distinct cells, so that each is judged once.

pyarrow takes ten microseconds a call however few the cells, so short columns share their words, and with them every
call. What is left for each column is to look its own words up.
"""

import re
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fitq_core.arrays import Flags, Floats, Ints
from fitq_schemas.problems import quoted

GAP_SPELLINGS = ["", "NA", "N/A", "NaN", "null", "#N/A", ".", "na", "n/a", "nan", "NULL", "#n/a", "NAN", "Null", "<NA>"]
GAPS = frozenset(GAP_SPELLINGS)
FEW_BYTES = 2000

Found = TypeVar("Found")


def flags(array: pa.Array) -> Flags:
    values: Flags = array.to_numpy(zero_copy_only=False)
    return values


def floats(array: pa.Array) -> Floats:
    values: Floats = array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return values


def matching(strings: pa.Array, form: re.Pattern[str]) -> Flags:
    """pyarrow compiles a pattern at every call, which takes longer than Python needs for a few cells."""
    if strings.nbytes <= FEW_BYTES:
        return np.array([form.search(cell) is not None for cell in strings.to_pylist()], bool)
    return flags(pc.match_substring_regex(strings, form.pattern))


def among(strings: pa.Array, words: Sequence[str]) -> Flags:
    return flags(pc.is_in(strings, pa.array(words, strings.type)))


def _in_order(strings: pa.Array) -> tuple[Ints, Any]:
    """Each string's place among the distinct ones, and those in order. The empty one is first, even if absent."""
    order = pc.sort_indices(strings)
    texts = np.append(np.array("", object), strings.take(order).to_numpy(zero_copy_only=False))
    is_new = np.append(True, texts[1:] != texts[:-1])
    places = np.empty(len(strings), np.int64)
    places[order.to_numpy()] = is_new[1:].cumsum()
    return places, texts[is_new]


class Words:
    """The distinct cells of some columns. `spelt` keeps their spaces unless `trim`; `trimmed` never does."""

    def __init__(self, distinct: pa.Array, trim: bool, gap: str | None) -> None:
        spelt = distinct.fill_null("")
        if gap:
            spelt = pc.if_else(pc.equal(pc.utf8_trim_whitespace(spelt), gap), "", spelt)
        self.trimmed = pc.utf8_trim_whitespace(spelt)
        self.spelt = self.trimmed if trim else spelt
        self.is_gap = among(self.trimmed, GAP_SPELLINGS)
        self._known: dict[Hashable, Any] = {}

    def once(self, function: Callable[..., Found], *arguments: Hashable, strings: pa.Array | None = None) -> Found:
        """`function(strings, *arguments)`, by default of the trimmed words, kept for the other columns."""
        if (key := (function, arguments)) not in self._known:
            self._known[key] = function(self.trimmed if strings is None else strings, *arguments)
        found: Found = self._known[key]
        return found


class Strings:
    """One column. Row i has the word which[i]; `used` are its distinct words, and `present` those that are no gap."""

    def __init__(self, words: Words, which: Ints) -> None:
        self.words, self.which = words, which
        counts = np.bincount(which)
        self.used = counts.nonzero()[0]
        self.present = self.used[~words.is_gap[self.used]]
        self.counts = counts[self.present]

    def any_cell(self) -> str:
        cell: str = self.words.trimmed[int(self.present[0])].as_py()
        return cell

    def first_word(self) -> int:
        return int(self.which[self.words.is_gap[self.which].argmin()])

    def matching(self, form: re.Pattern[str]) -> Flags:
        """For each of `present`."""
        return self.words.once(matching, form)[self.present]

    def spread(self, of_present: Floats | Flags) -> Floats:
        """For each row, with NaN for a gap."""
        values = np.full(self.used[-1] + 1, np.nan)
        values[self.present] = of_present
        return values[self.which]

    def cell(self, row: int) -> str:
        cell: str = self.words.spelt[int(self.which[row])].as_py()
        return cell

    def cite_row(self, row: int) -> str:
        return f"{quoted(self.cell(row))} in row {row + 1}"

    def cite(self, chosen: Flags) -> str:
        """The first cell that is among the chosen of `present`."""
        return self.cite_row(int((self.spread(chosen) == 1).argmax()))

    def levels(self) -> tuple[Floats, list[str]]:
        """Each row's place among the column's sorted texts, and those. Only an empty cell is a gap."""
        places, texts = self.words.once(_in_order, strings=self.words.spelt)
        is_level = np.bincount(places[self.used]) > 0
        is_level[0] = False
        kept = is_level.nonzero()[0]
        own = np.full(is_level.size, np.nan)
        own[kept] = np.arange(kept.size)
        return own[places[self.which]], texts[kept].tolist()


def share_words(columns: Sequence[pa.ChunkedArray], trim: bool, gap: str | None) -> list[Strings]:
    """The columns are of one length and type. Factors stay encoded: a long level in every row would fill the memory."""
    joined = pa.chunked_array([chunk for column in columns for chunk in column.chunks])
    encoded = pc.dictionary_encode(joined, null_encoding="encode").combine_chunks()
    words = Words(pa.concat_arrays([encoded.dictionary, pa.nulls(1, encoded.dictionary.type)]), trim, gap)
    which = encoded.indices.fill_null(len(encoded.dictionary)).to_numpy()
    return [Strings(words, each) for each in which.reshape(len(columns), -1)]
