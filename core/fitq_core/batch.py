"""A job that is many small pieces of work, numbered from 0, which any workers may share in any order."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol, Self

import numpy as np

from fitq_core.arrays import Floats
from fitq_core.fitting import Outcome
from fitq_core.packing import Tree
from fitq_core.table import Tables
from fitq_schemas.settings import Settings


@dataclass
class Chunk:
    """A row of numbers for each of some pieces in a row, and what there is to say about them."""

    values: Floats
    # By subject: how many pieces it concerns, and the first one's detail.
    notes: dict[str, tuple[int, str]] = field(default_factory=dict)

    def note(self, subject: str, detail: str, count: int = 1) -> None:
        before, first = self.notes.get(subject, (0, detail))
        self.notes[subject] = (before + count, first)

    def note_each(self, details: dict[str, str]) -> None:
        for subject, detail in details.items():
            self.note(subject, detail)

    def take_notes(self, later: "Chunk") -> None:
        for subject, (count, detail) in later.notes.items():
            self.note(subject, detail, count)

    @classmethod
    def joined(cls, chunks: Iterable["Chunk"]) -> Self:
        parts = list(chunks)
        whole = cls(np.concatenate([part.values for part in parts]))
        for part in parts:
            whole.take_notes(part)
        return whole


class Batch(Protocol):
    """The first to be made prepares a `plan`, plain data that those in other processes are made from."""

    plan: Tree

    def __init__(self, request: Any, tables: Tables, settings: Settings, plan: Tree | None) -> None: ...

    @property
    def total(self) -> int: ...

    def run(self, first: int, last: int) -> Chunk:
        """Each piece's row must not depend on which others are run with it."""

    def merge(self, chunks: Callable[[], Iterator[Chunk]]) -> Outcome:
        """`chunks` gives them all in order, as often as it is called."""
