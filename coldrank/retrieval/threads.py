"""Running independent jobs on a few threads."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Self, TypeVar

from coldrank.data.arguments import whole_number

T = TypeVar("T")
R = TypeVar("R")


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def serial_blas() -> Iterator[None]:
    """For many small products inside a pool, whose cores BLAS's idle threads would spin on."""
    import scipy.linalg  # noqa: F401  It brings a BLAS of its own, which must be loaded first.
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):
        yield


class Threads:
    """A pool that lives for one `with` block, so that none is left to break after a fork."""

    def __init__(self, count: int | None = None) -> None:
        self.count = usable_cores() if count is None else whole_number("threads", count, least=1)
        self._members: set[int] = set()
        self._pool = ThreadPoolExecutor(self.count, "coldrank", _enrol, (self._members,))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    def map(self, work: Callable[[T], R], jobs: Iterable[T]) -> Iterator[R]:
        """Results in the order of the jobs. A job may itself call `map`."""
        jobs = list(jobs)
        if min(self.count, len(jobs)) < 2:
            return map(work, jobs)
        if threading.get_ident() not in self._members:
            return self._pool.map(work, jobs)
        # A member must not wait for a free thread, so it takes back each job that none has begun.
        futures = [self._pool.submit(work, job) for job in jobs]
        own = {at: work(jobs[at]) for at, future in enumerate(futures) if future.cancel()}
        return (own.pop(at) if at in own else future.result() for at, future in enumerate(futures))


def _enrol(members: set[int]) -> None:
    members.add(threading.get_ident())
