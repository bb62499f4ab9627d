"""A cap on this process's memory, so that too large an allocation fails here and harms no other process."""

import resource
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil


def limit_growth(size: int) -> None:
    """From now on, allocating more raises MemoryError. Only Linux counts mapped memory toward the cap."""
    if psutil.LINUX:
        soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
        cap = psutil.Process().memory_info().data + size
        resource.setrlimit(resource.RLIMIT_DATA, (cap if soft == resource.RLIM_INFINITY else min(cap, soft), hard))


@contextmanager
def growing_by_at_most(size: int) -> Iterator[None]:
    before = resource.getrlimit(resource.RLIMIT_DATA)
    limit_growth(size)
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)


def be_killed_first() -> None:
    """Should the machine run out, the kernel takes the largest such process rather than Redis or the API."""
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("900")
