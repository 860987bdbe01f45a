"""Blocking iterators over records and events."""

import time
from typing import Generic, Self, TypeVar

from cutlog import _workers
from cutlog._feed import BATCH, Feed, deadline_after, slice_until
from cutlog.values import Event, Record

T = TypeVar("T")


class Reader(Generic[T]):
    """It belongs to one thread at a time, but any may close it."""

    def __init__(self, feed: Feed[T]) -> None:
        self._feed = feed

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> T:
        feed = self._feed
        if not feed.items or feed.is_shut:
            self._wait(None)
            if not feed.items:
                raise StopIteration
        return feed.items.popleft()

    def take(self, timeout: float | None = None) -> list[T]:
        """Waits for one, and returns all that have come. It is empty at the timeout or the end."""
        self._wait(timeout)
        return self._feed.take_all()

    def all(self) -> list[T]:
        """Reads to the end. It is quicker than list()."""
        taken = self.take()
        while not self.has_ended:
            taken += self.take()
        return taken

    @property
    def has_ended(self) -> bool:
        return self._feed.is_spent()

    def close(self) -> None:
        """Ends it, also for a thread that is waiting in it."""
        self._feed.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _wait(self, timeout: float | None) -> None:
        deadline = deadline_after(timeout)
        while not self._feed.is_ready():
            self._fetch(slice_until(deadline))
            if time.monotonic() >= deadline:
                break
        self._feed.check()

    def _fetch(self, timeout_ms: int) -> None:
        feed = self._feed
        if feed.job or _workers.hears_signals():
            job = feed.start_fetch(timeout_ms)
            job.wait()
            feed.end_job(job)
        else:
            feed.fetch(BATCH, timeout_ms)


class EventReader(Reader[Event]):
    def __init__(self, feed: Feed[Event], head: int) -> None:
        self._feed = feed
        self.head = head
        """The store's last number when the read began: the `after` of a decision based on it."""


class RecordReader(Reader[Record]):
    @property
    def gaps(self) -> list[range]:
        """The positions that a read of all topics has passed over, as their topic was trimmed."""
        return self._feed.gaps


class Consumer(RecordReader):
    """A member of a named consumer. It gives nothing while another member is active."""

    def commit(self) -> None:
        """Tells the cluster that all records given so far are dealt with."""
        self._end_commit()
        self._feed.start_commit()
        self._end_commit()

    @property
    def is_active(self) -> bool:
        return self._feed.is_active()

    def _end_commit(self) -> None:
        if job := self._feed.job:
            job.wait()
            self._feed.end_job(job)

    def _fetch(self, timeout_ms: int) -> None:
        # A commit covers all that the cursor has given, so it must never be ahead of the program.
        self._end_commit()
        self._feed.fetch(1, timeout_ms)
