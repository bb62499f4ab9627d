"""What the routes of one API process share."""

import threading
from dataclasses import dataclass, field

from cachetools import LRUCache
from fastapi import Request

from fitq_core.table import Facts
from fitq_schemas.settings import Settings
from fitq_service.helpers import Helpers
from fitq_store.endings import Endings
from fitq_store.link import Link
from fitq_store.store import Store

CACHED_COLUMNS = 100_000


def _facts_cache() -> LRUCache[tuple[str, str], Facts]:
    return LRUCache(CACHED_COLUMNS, lambda facts: min(len(facts.columns), CACHED_COLUMNS))


@dataclass(frozen=True)
class Context:
    settings: Settings
    link: Link
    endings: Endings
    readers: Helpers
    answerers: Helpers  # of predictions and plots, which should not wait behind uploads
    stopping: threading.Event
    _facts: LRUCache[tuple[str, str], Facts] = field(default_factory=_facts_cache)

    async def facts(self, store: Store, dataset: str) -> Facts:
        """A dataset never changes. Whether it still exists is settled when the job is stored."""
        if (facts := self._facts.get((store.owner, dataset))) is None:
            facts = self._facts[store.owner, dataset] = Facts.model_validate_json((await store.dataset(dataset)).about)
        return facts


def context_of(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


def store_of(request: Request) -> Store:
    """The caller's own jobs and datasets."""
    return Store(context_of(request).link, request.user)
