"""The asyncio client."""

import asyncio
from collections.abc import Iterable
from datetime import datetime
from typing import Self

from cutlog import _native, _requests
from cutlog._connection import Connection, unflushed
from cutlog._feed import Feed
from cutlog.aio._dispatch import Dispatcher, run
from cutlog.aio.readers import Consumer, RecordReader
from cutlog.aio.store import EventStore
from cutlog.values import Data, Partition, Record


class Client:
    """It belongs to one event loop at a time, whose appends land in the order made.

    Otherwise it is as cutlog.Client. An append that is cancelled may still be stored.
    """

    def __init__(self, url: str | None = None, *, timeout: float = 30) -> None:
        self._connection = Connection(url, timeout)
        self._dispatcher = Dispatcher(self._connection)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        await self._dispatcher.close(waits=kind not in (asyncio.CancelledError, KeyboardInterrupt))

    async def close(self) -> None:
        """Waits for the calls in flight, ends its readers, and flushes any pipelined appends."""
        await self._dispatcher.close(waits=True)

    def store(self, name: str) -> EventStore:
        """An event store. It is empty until its first append."""
        return EventStore(self._dispatcher, name)

    async def append(
        self, topic: str, data: Data, tags: Iterable[str] = (), *, shard: int | None = None
    ) -> int:
        """Returns the record's position, once it is durable."""
        records = ((topic, data, tags),)
        return await self._dispatcher.call(
            _native.begin_append, records, _requests.shard_number(shard)
        )

    async def append_batch(self, records: Iterable[Record], *, shard: int | None = None) -> int:
        """Appends them at adjacent positions, all or none, and returns the first."""
        return await self._dispatcher.call(
            _native.begin_append, records, _requests.shard_number(shard)
        )

    async def send(
        self, topic: str, data: Data, tags: Iterable[str] = (), *, shard: int | None = None
    ) -> asyncio.Future[int]:
        """A pipelined append, which waits only while too much is in flight.

        After one fails, so do all behind it, until flush() has raised the failure.
        """
        return await self._send(((topic, data, tags),), shard)

    async def send_batch(
        self, records: Iterable[Record], *, shard: int | None = None
    ) -> asyncio.Future[int]:
        """A pipelined append_batch()."""
        return await self._send(records, shard)

    async def flush(self) -> None:
        """Waits for the pipelined appends so far, and raises the first failure among them."""
        await run(self._connection.flush)

    async def tail(self) -> int:
        """The last position, or 0."""
        return await self._dispatcher.run(_native.tail)

    async def trim(self, topic: str | None, *, before: int) -> None:
        """Deletes the records below a position: of one topic or, with None, of all."""
        await self._dispatcher.run(_native.trim, topic, before)

    async def read(
        self,
        topic: str | None = None,
        *,
        tags: Iterable[str] = (),
        start: int = 0,
        since: datetime | None = None,
        until: datetime | None = None,
        follow: bool = False,
        system: bool = False,
    ) -> RecordReader:
        """The records that have all the tags, up to today's tail unless it follows.

        With no topic it reads all, but those that start with "$" only if `system` is set.
        """
        cursor = await self._dispatcher.run(
            _requests.subscribe, topic, tags, start, since, until, follow, system
        )
        return RecordReader(Feed(self._connection, cursor, follows=follow))

    async def subscribe(
        self, topic: str | None = None, *, tags: Iterable[str] = (), start: int = 0
    ) -> RecordReader:
        """A read that follows."""
        return await self.read(topic, tags=tags, start=start, follow=True)

    async def read_at(self, positions: Iterable[int]) -> list[Record]:
        """The records at up to 65,536 positions, in the order given."""
        return await self._dispatcher.run(_native.read_at, tuple(positions))

    async def next_by_tag(
        self, tag: str, position: int, *, topic: str | None = None
    ) -> Record | None:
        """The first record with the tag at or after the position."""
        return await self._dispatcher.run(_requests.find_by_tag, topic, tag, position, False)

    async def previous_by_tag(
        self, tag: str, position: int, *, topic: str | None = None
    ) -> Record | None:
        """The last record with the tag at or before the position."""
        return await self._dispatcher.run(_requests.find_by_tag, topic, tag, position, True)

    async def last_by_tag(self, tag: str, *, topic: str | None = None) -> Record | None:
        return await self.previous_by_tag(tag, _requests.LAST, topic=topic)

    async def consume(
        self,
        name: str,
        topic: str | None = None,
        *,
        tags: Iterable[str] = (),
        start: int = 0,
        follow: bool = True,
        hold: bool = False,
    ) -> Consumer:
        """Reads from the named consumer's last commit or, if it is new, from `start`.

        With `hold`, trims that would pass its position are refused from now on.
        """
        cursor = await self._dispatcher.run(_requests.join, name, topic, tags, start, follow, hold)
        return Consumer(Feed(self._connection, cursor, follows=follow, is_consumer=True))

    async def seek_consumer(self, name: str, position: int) -> None:
        """Moves its position, and deposes its active member."""
        await self._dispatcher.run(_native.seek_consumer, name, position)

    async def delete_consumer(self, name: str) -> None:
        await self._dispatcher.run(_native.delete_consumer, name)

    async def partitions(self) -> list[Partition]:
        return await self._dispatcher.run(_requests.partitions)

    async def _send(self, records: "_native._Entries", shard: int | None) -> asyncio.Future[int]:
        call, future = await self._dispatcher.begin(
            _native.begin_append, records, _requests.shard_number(shard)
        )
        unflushed[self._connection] = call
        return future


async def connect(url: str | None = None, *, timeout: float = 30) -> Client:
    """A Client that has found its cluster. Raises UnavailableError if no node is there."""
    client = Client(url, timeout=timeout)
    await run(client._connection.open)
    return client
