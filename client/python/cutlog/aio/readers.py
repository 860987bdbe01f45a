"""Asynchronous iterators over records and events. A cancelled wait loses nothing."""

import asyncio
import time
from typing import Generic, Self, TypeVar

from cutlog._feed import Feed, deadline_after, slice_until
from cutlog.aio._dispatch import finish, run
from cutlog.values import Event, Record

T = TypeVar("T")

_FIRST_PAUSE, _LONGEST_PAUSE = 0.001, 0.016
_RECORDS_A_TURN = 256


class Reader(Generic[T]):
    """It belongs to one task at a time, but any may close it."""

    def __init__(self, feed: Feed[T]) -> None:
        self._feed = feed

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> T:
        feed = self._feed
        if not feed.items or feed.is_shut:
            await self._wait(None)
            if not feed.items:
                raise StopAsyncIteration
        return feed.items.popleft()

    async def take(self, timeout: float | None = None) -> list[T]:
        """Waits for one, and returns all that have come. It is empty at the timeout or the end."""
        await self._wait(timeout)
        return self._feed.take_all()

    async def all(self) -> list[T]:
        """Reads to the end."""
        taken = await self.take()
        try:
            while not self.has_ended:
                taken += await self.take()
        except asyncio.CancelledError:
            self._feed.items.extendleft(reversed(taken))
            raise
        return taken

    @property
    def has_ended(self) -> bool:
        return self._feed.is_spent()

    async def close(self) -> None:
        """Ends it, also for a task that is waiting in it."""
        self._feed.stop()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _wait(self, timeout: float | None) -> None:
        deadline = deadline_after(timeout)
        while not self._feed.is_ready():
            await self._fetch(slice_until(deadline))
            if time.monotonic() >= deadline:
                break
        self._feed.check()

    async def _fetch(self, timeout_ms: int) -> None:
        self._feed.start_fetch(timeout_ms)
        await self._end_job()

    async def _end_job(self) -> None:
        if job := self._feed.job:
            await finish(job)
            self._feed.end_job(job)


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

    _pause = _FIRST_PAUSE
    _fetches = 0

    async def commit(self) -> None:
        """Tells the cluster that all records given so far are dealt with."""
        await self._end_job()
        self._feed.start_commit()
        await self._end_job()

    @property
    def is_active(self) -> bool:
        return self._feed.is_active()

    async def close(self) -> None:
        await run(self._feed.stop)

    async def _fetch(self, timeout_ms: int) -> None:
        # A commit covers all that the cursor has given, and a worker that waited could take a
        # record after its task was cancelled. So this polls.
        self._fetches += 1
        if self._fetches % _RECORDS_A_TURN == 0:
            await asyncio.sleep(0)
        await self._end_job()
        self._feed.fetch(1, 0)
        if self._feed.is_ready():
            self._pause = _FIRST_PAUSE
        else:
            await asyncio.sleep(min(self._pause, timeout_ms / 1000))
            self._pause = min(2 * self._pause, _LONGEST_PAUSE)
