"""Running independent jobs on a few threads."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Self, TypeVar

from coldrank.data.arguments import whole_number

T = TypeVar("T")
R = TypeVar("R")


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Threads:
    """A pool that lives for one `with` block, so that none is left to break after a fork."""

    def __init__(self, count: int | None = None) -> None:
        self.count = usable_cores() if count is None else whole_number("threads", count, least=1)
        self._pool = ThreadPoolExecutor(self.count, "coldrank")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    def map(self, work: Callable[[T], R], jobs: Iterable[T]) -> Iterator[R]:
        """Results in the order of the jobs. A job must not call `map` on the same pool."""
        jobs = list(jobs)
        return map(work, jobs) if min(self.count, len(jobs)) < 2 else self._pool.map(work, jobs)
