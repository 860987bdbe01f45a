"""A client for cutlog, a durable, totally ordered log and event store.

The asyncio client is in cutlog.aio, and the persistence module for the eventsourcing library in
cutlog.eventsourcing.
"""

from cutlog.client import Client, connect
from cutlog.errors import (
    ClosedError,
    ConflictError,
    DamagedError,
    Error,
    FullError,
    InvalidError,
    NotFoundError,
    RefusedError,
    TrimmedError,
    UnavailableError,
    UnknownOutcomeError,
)
from cutlog.readers import Consumer, EventReader, RecordReader
from cutlog.store import EventStore
from cutlog.values import Condition, Event, Match, Partition, Pending, Query, Record, Snapshot

__all__ = [
    "Client",
    "ClosedError",
    "Condition",
    "ConflictError",
    "Consumer",
    "DamagedError",
    "Error",
    "Event",
    "EventReader",
    "EventStore",
    "FullError",
    "InvalidError",
    "Match",
    "NotFoundError",
    "Partition",
    "Pending",
    "Query",
    "Record",
    "RecordReader",
    "RefusedError",
    "Snapshot",
    "TrimmedError",
    "UnavailableError",
    "UnknownOutcomeError",
    "connect",
]
