"""The asyncio client. Its calls are the blocking client's, awaited."""

from cutlog.aio.client import Client, connect
from cutlog.aio.readers import Consumer, EventReader, RecordReader
from cutlog.aio.store import EventStore

__all__ = ["Client", "Consumer", "EventReader", "EventStore", "RecordReader", "connect"]
