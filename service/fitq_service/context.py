"""What the routes of one API process share."""

import threading
from dataclasses import dataclass, field

from cachetools import LRUCache
from fastapi import Request

from fitq_core.table import Facts
from fitq_schemas.settings import Settings
from fitq_store.endings import Endings
from fitq_store.store import Store

CACHED_COLUMNS = 100_000


def _facts_cache() -> LRUCache[str, Facts]:
    return LRUCache(CACHED_COLUMNS, lambda facts: min(len(facts.columns), CACHED_COLUMNS))


@dataclass(frozen=True)
class Context:
    settings: Settings
    store: Store
    endings: Endings
    stopping: threading.Event
    _facts: LRUCache[str, Facts] = field(default_factory=_facts_cache)

    async def facts(self, dataset: str) -> Facts:
        """A dataset never changes. Whether it still exists is settled when the job is stored."""
        if dataset not in self._facts:
            self._facts[dataset] = Facts.model_validate_json((await self.store.dataset(dataset)).about)
        return self._facts[dataset]


def context_of(request: Request) -> Context:
    context: Context = request.app.state.context
    return context
