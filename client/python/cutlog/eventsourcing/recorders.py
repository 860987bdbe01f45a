"""The recorders. A notification's ID is its event's number in the store."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from eventsourcing.persistence import (
    AggregateRecorder,
    ApplicationRecorder,
    DataError,
    Notification,
    ProcessRecorder,
    StoredEvent,
    Subscription,
    Tracking,
    TrackingRecorder,
)

from cutlog.errors import Error
from cutlog.eventsourcing import _sequences
from cutlog.eventsourcing._errors import translated
from cutlog.store import EventStore
from cutlog.values import Match, Query


def _of_topics(topics: Sequence[str]) -> Query:
    return Match(types=topics) if topics else ()


class CutlogRecorder:
    def __init__(self, store: EventStore) -> None:
        self.store = store

    def _insert(self, stored_events: Sequence[StoredEvent], tracking: Tracking | None) -> list[int]:
        if not stored_events and not tracking:
            return []
        upstream = (tracking.application_name, tracking.notification_id) if tracking else None
        try:
            head = _sequences.insert(self.store, stored_events, upstream)
        except Error as error:
            raise translated(error) from error
        return list(range(head - len(stored_events) + 1, head + 1))


class CutlogAggregateRecorder(CutlogRecorder, AggregateRecorder):
    def insert_events(
        self, stored_events: Sequence[StoredEvent], **kwargs: Any
    ) -> Sequence[int] | None:
        self._insert(stored_events, None)
        return None

    def select_events(
        self,
        originator_id: UUID | str,
        *,
        gt: int | None = None,
        lte: int | None = None,
        desc: bool = False,
        limit: int | None = None,
    ) -> Sequence[StoredEvent]:
        if limit is not None and limit < 0:
            raise DataError("the limit cannot be negative")
        try:
            return _sequences.select(self.store, originator_id, gt, lte, desc, limit)
        except Error as error:
            raise translated(error) from error


class CutlogApplicationRecorder(CutlogAggregateRecorder, ApplicationRecorder):
    def insert_events(
        self, stored_events: Sequence[StoredEvent], **kwargs: Any
    ) -> Sequence[int] | None:
        return self._insert(stored_events, None)

    def select_notifications(
        self,
        start: int | None,
        limit: int,
        stop: int | None = None,
        topics: Sequence[str] = (),
        *,
        inclusive_of_start: bool = True,
    ) -> Sequence[Notification]:
        first = 1 if start is None else max(1, start if inclusive_of_start else start + 1)
        if stop is not None:
            limit = min(limit, max(0, stop - first + 1))
        try:
            events = self.store.read(_of_topics(topics), start=first, limit=limit).all()
        except Error as error:
            raise translated(error) from error
        while stop is not None and events and events[-1].number > stop:
            events.pop()
        return _sequences.notifications(events)

    def max_notification_id(self) -> int | None:
        try:
            return self.store.head() or None
        except Error as error:
            raise translated(error) from error

    def subscribe(
        self, gt: int | None = None, topics: Sequence[str] = ()
    ) -> Subscription[ApplicationRecorder]:
        return CutlogSubscription(self, gt, topics)


class CutlogSubscription(Subscription[CutlogApplicationRecorder]):
    def __init__(
        self, recorder: CutlogApplicationRecorder, gt: int | None = None, topics: Sequence[str] = ()
    ) -> None:
        super().__init__(recorder, gt, topics)
        try:
            self._events = recorder.store.subscribe(_of_topics(topics), start=max(gt or 0, 0) + 1)
        except Error as error:
            raise translated(error) from error

    def __next__(self) -> Notification:
        try:
            return _sequences.notifications([next(self._events)])[0]
        except Error as error:
            raise translated(error) from error

    def stop(self) -> None:
        super().stop()
        self._events.close()


class CutlogTrackingRecorder(CutlogRecorder, TrackingRecorder):
    def insert_tracking(self, tracking: Tracking) -> None:
        self._insert((), tracking)

    def max_tracking_id(self, application_name: str) -> int | None:
        try:
            return self.store.upstream_position(application_name)
        except Error as error:
            raise translated(error) from error


class CutlogProcessRecorder(CutlogTrackingRecorder, CutlogApplicationRecorder, ProcessRecorder):
    def insert_events(
        self, stored_events: Sequence[StoredEvent], **kwargs: Any
    ) -> Sequence[int] | None:
        return self._insert(stored_events, kwargs.get("tracking"))
