"""Aggregates' sequences in an event store.

An event's type is its topic, and its data is its state. Its tags are "id:ID", the stream, and then
"VERSION:ID", which no other event may have. Versions may start anywhere, have gaps and come in any
order, while a stream can be read only by its own count. So that a read of some versions need not
fetch them all, an event has further tags unless it is its stream's first or follows on:

    irregular:ID    The versions so far are not consecutive.
    unordered       Nor do they rise.

Once an event has one of these, so have all later ones of its stream: the last speaks for them all.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice
from operator import attrgetter
from typing import cast
from uuid import UUID, SafeUUID

from eventsourcing.persistence import Notification, StoredEvent

from cutlog import _native
from cutlog.errors import ConflictError
from cutlog.store import EventStore
from cutlog.values import Event

_STREAM = "id:"
_UNORDERED = "unordered"
_TEXT_ID = "text-id"  # On the events of a str that would otherwise be read back as a UUID.
_is_uuid = re.compile("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}").fullmatch


def _version(event: Event) -> int:
    return int(event.tags[1].partition(":")[0])


def _is_irregular(event: Event) -> bool:
    return len(event.tags) > 2 and event.tags[2].startswith("irregular:")


def _last(store: EventStore, key: str) -> Event | None:
    return next(store.read_stream(_STREAM + key, limit=1, backwards=True), None)


class _Tip:
    """The end of a sequence, as an append is planned. That expects whatever it assumes."""

    __slots__ = ("is_irregular", "is_unordered", "version")

    def __init__(self, version: int | None, last: Event | None = None) -> None:
        self.version = version
        self.is_irregular = last is not None and _is_irregular(last)
        self.is_unordered = last is not None and _UNORDERED in last.tags


def _guess_tip(key: str, version: int, expected: dict[str, int]) -> _Tip:
    """Most appends start a sequence or follow on, and need no read to prove it."""
    if version <= 1:
        expected[_STREAM + key] = 0
        return _Tip(None)
    expected[f"{version - 1}:{key}"] = 1
    expected[f"{version}:{key}"] = expected[f"irregular:{key}"] = 0
    return _Tip(version - 1)


def _known_tip(key: str, last: Event | None, expected: dict[str, int]) -> _Tip:
    expected[_STREAM + key] = last.version if last else 0
    return _Tip(_version(last) if last else None, last)


def _plan(
    stored_events: Sequence[StoredEvent], keys: list[str], lasts: dict[str, Event | None] | None
) -> tuple[list[Event], dict[str, int]]:
    events = []
    expected: dict[str, int] = {}
    tips: dict[str, _Tip] = {}
    for stored, key in zip(stored_events, keys, strict=True):
        version = stored.originator_version
        if (tip := tips.get(key)) is None:
            tip = tips[key] = (
                _known_tip(key, lasts[key], expected)
                if lasts
                else _guess_tip(key, version, expected)
            )
        if tip.version is not None and version != tip.version + 1:
            tip.is_irregular = True
            tip.is_unordered |= version <= tip.version
        tip.version = version
        tags = [_STREAM + key, f"{version:d}:{key}"]
        if tip.is_irregular:
            tags.append(f"irregular:{key}")
        if tip.is_unordered:
            tags.append(_UNORDERED)
        if isinstance(stored.originator_id, str) and _is_uuid(key):
            tags.append(_TEXT_ID)
        events.append((stored.topic, stored.state, tags))
    # Where versions rise, the tip alone proves that they are new.
    for key, (_, _, tags) in zip(keys, events, strict=True):
        if tips[key].is_unordered:
            expected[tags[1]] = 0
    return cast("list[Event]", events), expected


def insert(
    store: EventStore, stored_events: Sequence[StoredEvent], upstream: tuple[str, int] | None
) -> int:
    """Returns the store's head. Raises ConflictError only for a duplicate, or the upstream."""
    keys = [_key(stored.originator_id) for stored in stored_events]
    versions = {(key, e.originator_version) for key, e in zip(keys, stored_events, strict=True)}
    if len(versions) < len(keys):
        raise ConflictError("two of the events have the same originator ID and version")
    lasts = None
    while True:
        events, expected = _plan(stored_events, keys, lasts)
        try:
            return store.append(events, expected=expected, upstream=upstream)
        except ConflictError:
            assumed, lasts = lasts, {key: _last(store, key) for key in set(keys)}
            if lasts == assumed or not lasts:
                raise
        for key, last in lasts.items():
            if last and (key, _version(last)) in versions:
                raise ConflictError(f"{key} has a version {_version(last)} already")


@lru_cache(maxsize=1024, typed=True)
def _key(originator_id: UUID | str) -> str:
    if not isinstance(originator_id, UUID | str):
        raise TypeError(f"an ID must be a UUID or a str, not {type(originator_id).__name__}")
    return str(originator_id)


def _read_after(store: EventStore, key: str, gt: int) -> list[Event] | None:
    """One read is enough if versions rise, and no faster than the stream's count."""
    events = store.read_stream(_STREAM + key, start=max(gt, 0)).all()
    is_whole = events and _version(events[0]) <= gt and _UNORDERED not in events[-1].tags
    return events if is_whole else None


def _read_window(
    store: EventStore, key: str, gt: int | None, lte: int | None, desc: bool, limit: int | None
) -> list[Event]:
    """At least the events that the selection needs, in any order."""
    stream = _STREAM + key
    if gt is None and lte is None and limit is None:
        return store.read_stream(stream).all()
    if gt is not None and lte is None and limit is None and (after := _read_after(store, key, gt)):
        return after
    if not (last := _last(store, key)):
        return []
    if _UNORDERED in last.tags:
        return store.read_stream(stream).all()
    if desc and limit == 1 and (lte is None or _version(last) <= lte):
        return [last]
    if _is_irregular(last):
        with store.read_stream(stream, backwards=desc) as events:
            return list(islice((e for e in events if _is_within(_version(e), gt, lte)), limit))
    offset = _version(last) - last.version
    low = 1 if gt is None else max(1, gt + 1 - offset)
    high = last.version if lte is None else min(last.version, lte - offset)
    count = high - low + 1 if limit is None else min(limit, high - low + 1)
    if count <= 0:
        return []
    return store.read_stream(stream, start=high if desc else low, limit=count, backwards=desc).all()


def _is_within(version: int, gt: int | None, lte: int | None) -> bool:
    return (gt is None or version > gt) and (lte is None or version <= lte)


def select(
    store: EventStore,
    originator_id: UUID | str,
    gt: int | None,
    lte: int | None,
    desc: bool,
    limit: int | None,
) -> list[StoredEvent]:
    events = _read_window(store, _key(originator_id), gt, lte, desc, limit)
    selected = _native.stored_events(StoredEvent, events, originator_id, UUID, SafeUUID.unknown)
    if gt is not None or lte is not None:
        selected = [e for e in selected if _is_within(e.originator_version, gt, lte)]
    selected.sort(key=attrgetter("originator_version"), reverse=desc)
    return selected[:limit]


def notifications(events: list[Event]) -> list[Notification]:
    return _native.stored_events(Notification, events, None, UUID, SafeUUID.unknown)
