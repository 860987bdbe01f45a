"""The recorder for Dynamic Consistency Boundaries, whose semantics are the event store's own."""

from collections.abc import Sequence
from typing import Self, TypeVar

from eventsourcing.dcb.api import (
    DCBAppendCondition,
    DCBEvent,
    DCBQuery,
    DCBReadResponse,
    DCBRecorder,
    DCBSequencedEvent,
    DCBSubscription,
)
from eventsourcing.persistence import ProgrammingError

from cutlog.errors import Error
from cutlog.eventsourcing._errors import translated
from cutlog.readers import EventReader
from cutlog.store import EventStore
from cutlog.values import Condition, Event, Match

RecorderT = TypeVar("RecorderT", bound="CutlogDCBRecorder")


def _query(query: DCBQuery | None) -> list[Match]:
    return [Match(item.types, item.tags) for item in query.items] if query else []


def _next(events: EventReader) -> DCBSequencedEvent:
    try:
        event = next(events)
    except Error as error:
        raise translated(error) from error
    return DCBSequencedEvent(DCBEvent(event.type, event.data, list(event.tags)), event.number)


class CutlogDCBReadResponse(DCBReadResponse):
    """The head of a read with a limit is its last event, as it may have stopped short of others."""

    def __init__(self, events: EventReader, is_limited: bool) -> None:
        self._events = events
        self._is_limited = is_limited
        self._head = None if is_limited else events.head or None

    @property
    def head(self) -> int | None:
        return self._head

    def __next__(self) -> DCBSequencedEvent:
        event = _next(self._events)
        if self._is_limited:
            self._head = event.position
        return event


class CutlogDCBRecorder(DCBRecorder):
    def __init__(self, store: EventStore) -> None:
        self.store = store

    def read(
        self, query: DCBQuery | None = None, *, after: int | None = None, limit: int | None = None
    ) -> DCBReadResponse:
        try:
            events = self.store.read(_query(query), start=(after or 0) + 1, limit=limit)
        except Error as error:
            raise translated(error) from error
        return CutlogDCBReadResponse(events, limit is not None)

    def append(
        self, events: Sequence[DCBEvent], condition: DCBAppendCondition | None = None
    ) -> int:
        if not events:
            raise ProgrammingError("an append needs at least one event")
        try:
            return self.store.append(
                [Event(event.type, event.data, event.tags) for event in events],
                Condition(_query(condition.fail_if_events_match), condition.after or 0)
                if condition
                else None,
            )
        except Error as error:
            raise translated(error) from error

    def subscribe(
        self, query: DCBQuery | None = None, *, after: int | None = None
    ) -> DCBSubscription[Self]:
        return CutlogDCBSubscription(self, query, after)


class CutlogDCBSubscription(DCBSubscription[RecorderT]):
    def __init__(
        self, recorder: RecorderT, query: DCBQuery | None = None, after: int | None = None
    ) -> None:
        super().__init__(recorder, query, after)
        try:
            self._events = recorder.store.subscribe(_query(query), start=(after or 0) + 1)
        except Error as error:
            raise translated(error) from error

    def __next__(self) -> DCBSequencedEvent:
        return _next(self._events)

    def stop(self) -> None:
        super().stop()
        self._events.close()
