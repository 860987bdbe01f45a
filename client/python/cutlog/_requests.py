"""From the arguments of the blocking and the asyncio clients to the extension's, and back."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta

from cutlog import _native
from cutlog.errors import InvalidError, NotFoundError
from cutlog.values import Condition, Event, Match, Partition, Query, Record, Snapshot

LAST = 2**64 - 1
_ANY_SHARD = -1
_EPOCH = datetime.fromtimestamp(0, UTC)

Upstream = tuple[str, int] | tuple[str, int, int]


def shard_number(shard: int | None) -> int:
    if shard is not None and shard < 0:
        raise InvalidError("shards are numbered from 0")
    return _ANY_SHARD if shard is None else shard


def required(name: str | None, what: str) -> str:
    """For the names that the extension takes None for."""
    if name is None:
        raise TypeError(f"{what} must be a str, not NoneType")
    return name


def nanoseconds(time: datetime | None) -> int:
    if time is None:
        return 0
    if not isinstance(time, datetime):
        raise TypeError(f"a time must be a datetime, not {type(time).__name__}")
    microseconds = (time.astimezone(UTC) - _EPOCH) // timedelta(microseconds=1)
    return min(max(microseconds * 1000, 1), 2**63 - 1)


def items(query: Query) -> Sequence[Match]:
    return (query,) if isinstance(query, Match) else query


def events(given: Event | Iterable[Event]) -> Iterable[Event]:
    return (given,) if isinstance(given, Event) else given


def condition(given: Condition | None) -> tuple[Sequence[Match] | None, int]:
    if given is None:
        return None, 0
    if not isinstance(given, Condition):
        raise TypeError(f"a condition must be a Condition, not {type(given).__name__}")
    if given.query is None:
        raise TypeError("a condition needs a query: an empty one matches every event")
    return items(given.query), given.after


def upstream(given: Upstream | None) -> tuple[str | None, int, int]:
    if given is None:
        return None, 0, 0
    if not isinstance(given, tuple) or len(given) not in (2, 3) or not isinstance(given[0], str):
        raise TypeError("an upstream must be (name, position) or (name, first, last)")
    return given[0], given[1], given[-1]


def bounds(start: int | None, limit: int | None, backwards: bool) -> tuple[int, int, bool]:
    """To the library 0 means no bound, so a read of nothing goes forwards from beyond the end."""
    if limit == 0 or (backwards and start == 0):
        return LAST, 1, False
    return 0 if start is None else start, 0 if limit is None else limit, backwards


def subscribe(
    handle: _native.Handle,
    topic: str | None,
    tags: Iterable[str],
    start: int,
    since: datetime | None,
    until: datetime | None,
    follow: bool,
    system: bool,
) -> "_native.Cursor[Record]":
    times = nanoseconds(since), nanoseconds(until)
    return _native.subscribe(
        handle, topic, tags, start, *times, None, bool(follow), bool(system), False
    )


def join(
    handle: _native.Handle,
    name: str,
    topic: str | None,
    tags: Iterable[str],
    start: int,
    follow: bool,
    hold: bool,
) -> "_native.Cursor[Record]":
    name = required(name, "a consumer's name")
    return _native.subscribe(
        handle, topic, tags, start, 0, 0, name, bool(follow), False, bool(hold)
    )


def find_by_tag(
    handle: _native.Handle, topic: str | None, tag: str, position: int, backwards: bool
) -> Record | None:
    try:
        return _native.find_by_tag(handle, topic, tag, position, backwards)[0]
    except NotFoundError:
        return None


def upstream_position(handle: _native.Handle, store: str, name: str) -> int | None:
    try:
        return _native.upstream_position(handle, store, name)
    except NotFoundError:
        return None


def load_snapshot(handle: _native.Handle, store: str, name: str) -> Snapshot | None:
    try:
        return Snapshot(*_native.load_aggregate(handle, store, name))
    except NotFoundError:
        return None


def partitions(handle: _native.Handle) -> list[Partition]:
    return [
        Partition._make(None if field == -1 else field for field in fields)
        for fields in _native.partitions(handle)
    ]
