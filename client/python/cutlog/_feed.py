"""What the blocking and the asyncio readers share: a cursor, and what has come from it."""

import math
import time
from collections import deque
from collections.abc import Iterable
from typing import TYPE_CHECKING, Generic, TypeVar

from cutlog._connection import Connection
from cutlog._workers import Job
from cutlog.errors import ClosedError, InvalidError

if TYPE_CHECKING:
    from cutlog._native import Cursor

T = TypeVar("T")

BATCH = 1024
SLICE_MS = 50  # How soon a wait sees that its reader was closed.


def deadline_after(timeout: float | None) -> float:
    return math.inf if timeout is None else time.monotonic() + timeout


def slice_until(deadline: float) -> int:
    return math.ceil(max(0, min(SLICE_MS, (deadline - time.monotonic()) * 1000)))


class Feed(Generic[T]):
    def __init__(
        self,
        connection: Connection,
        cursor: "Cursor[T] | None",
        first: Iterable[T] = (),
        *,
        follows: bool,
        is_consumer: bool = False,
    ) -> None:
        self.items = deque(first)
        self.gaps: list[range] = []
        self.cursor = cursor
        self.has_ended = cursor is None
        self.is_shut = False
        self.may_end_early = follows
        self.is_consumer = is_consumer
        self.job: Job[None] | None = None
        if cursor:
            connection.readers[self] = None

    def fetch(self, limit: int, timeout_ms: int) -> None:
        """What it fetches lands in `items`, even if the wait for it has been given up."""
        try:
            if not (cursor := self.cursor) or self.is_shut:
                return
            has_ended, gap_first, gap_end = cursor.fetch(self.items, limit, timeout_ms)
        except ClosedError:
            self.shut()
            return
        if gap_end:
            self.gaps.append(range(gap_first, gap_end))
        if has_ended:
            self.has_ended = True
            if not self.is_consumer:
                cursor.close()
                self.cursor = None

    def forget_job(self) -> None:
        self.job = None

    def start_fetch(self, timeout_ms: int) -> Job[None]:
        """Takes up the last one, if the wait for that was given up."""
        self.job = self.job or Job(self.fetch, BATCH, timeout_ms)
        return self.job

    def start_commit(self) -> None:
        assert self.cursor
        if self.items:
            raise InvalidError("an interrupted read has left a record: take it before committing")
        self.job = Job(self.cursor.commit)

    def end_job(self, job: Job[None]) -> None:
        if self.job is job:
            self.job = None
        job.result()

    def is_ready(self) -> bool:
        return bool(self.items) or self.has_ended or self.is_shut

    def is_spent(self) -> bool:
        return self.may_end_early if self.is_shut else self.has_ended and not self.items

    def is_active(self) -> bool:
        return self.cursor is not None and self.cursor.is_active()

    def check(self) -> None:
        """A read that its client's closing cut short must not look complete."""
        if self.is_shut:
            self.items.clear()
            if not self.may_end_early:
                raise ClosedError("the client is closed")

    def take_all(self) -> list[T]:
        """A worker may be adding more."""
        take = self.items.popleft
        return [take() for _ in range(len(self.items))]

    def shut(self) -> None:
        if cursor := self.cursor:
            self.is_shut = True
            cursor.close()

    def stop(self) -> None:
        self.may_end_early = self.is_shut = True
        self.shut()
