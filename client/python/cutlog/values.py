"""What is appended and read. The extension relies on the order of the fields."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, TypeAlias

Data: TypeAlias = bytes | bytearray | memoryview


class Record(NamedTuple):
    """Appends ignore the position and the time, which the log gives."""

    topic: str
    data: bytes
    tags: Sequence[str] = ()
    position: int = 0
    time_ns: int = 0
    """Nanoseconds since 1970. It never falls as positions rise."""


class Event(NamedTuple):
    """Appends ignore the numbers, which the store gives."""

    type: str
    data: bytes = b""
    tags: Sequence[str] = ()
    number: int = 0
    """In its store: from 1, with no gaps."""
    position: int = 0
    """In the log, which orders the events of all stores."""
    version: int = 0
    """In the stream that is being read, if one is."""


class Match(NamedTuple):
    """Matches an event that has any of the types (if there are any) and all of the tags."""

    types: Sequence[str] = ()
    tags: Sequence[str] = ()


Query: TypeAlias = Match | Sequence[Match]
"""Matches what any of its items does or, with no items, every event."""


class Condition(NamedTuple):
    """Fails an append if an event whose number is above `after` matches the query."""

    query: Query
    after: int = 0


class Snapshot(NamedTuple):
    """An aggregate's state as of the event with this number."""

    number: int
    data: bytes


class Partition(NamedTuple):
    """A range of a table's names: of stores in "events", and of tags in "tags"."""

    table: str
    low: str
    high: str
    """It is left out. Either bound is empty if there is none."""
    owner: int | None
    standby: int | None
    target: int | None
    """The node that it is moving to."""
    owner_is_ready: bool
    standby_is_ready: bool
    load: int
    """Calls a second."""
    size: int
    """Bytes on the owner's disk."""
    checkpoint: int
    """The position that a new server would read the log from, or 0."""


class Pending(Protocol):
    """A pipelined append."""

    def done(self) -> bool:
        """Whether its outcome is known."""

    def result(self) -> int:
        """Waits for the position of its first record, or raises its failure."""
