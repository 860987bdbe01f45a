"""The blocking client."""

from collections.abc import Iterable
from datetime import datetime
from typing import Self

from cutlog import _native, _requests
from cutlog._connection import Connection, unflushed
from cutlog._feed import Feed
from cutlog._workers import run
from cutlog.readers import Consumer, RecordReader
from cutlog.store import EventStore
from cutlog.values import Data, Partition, Pending, Record


class Client:
    """Any number of threads may share it, and it goes on working in a forked child.

    It connects when first used. `url` is "host:port[,host:port...]": by default $CUTLOG_URL, or
    else the nodes of `cutlog dev`. `timeout` is the seconds that a call waits without progress.
    """

    def __init__(self, url: str | None = None, *, timeout: float = 30) -> None:
        self._connection = Connection(url, timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is KeyboardInterrupt:
            unflushed.pop(self._connection, None)
        self.close()

    def close(self) -> None:
        """Ends its readers, and flushes any pipelined appends."""
        connection = self._connection
        if connection in unflushed:
            run(connection.close)
        else:
            connection.close()

    def store(self, name: str) -> EventStore:
        """An event store. It is empty until its first append."""
        return EventStore(self._connection, name)

    def append(
        self, topic: str, data: Data, tags: Iterable[str] = (), *, shard: int | None = None
    ) -> int:
        """Returns the record's position, once it is durable."""
        record = (topic, data, tags)
        return run(_native.append, self._connection.get(), [record], _requests.shard_number(shard))

    def append_batch(self, records: Iterable[Record], *, shard: int | None = None) -> int:
        """Appends them at adjacent positions, all or none, and returns the first."""
        handle = self._connection.get()
        return run(_native.append, handle, tuple(records), _requests.shard_number(shard))

    def send(
        self, topic: str, data: Data, tags: Iterable[str] = (), *, shard: int | None = None
    ) -> Pending:
        """A pipelined append, which waits only while too much is in flight.

        After one fails, so do all behind it, until flush() has raised the failure.
        """
        unflushed[self._connection] = pending = _native.begin_append(
            self._connection.get(), 0, ((topic, data, tags),), _requests.shard_number(shard)
        )
        return pending

    def send_batch(self, records: Iterable[Record], *, shard: int | None = None) -> Pending:
        """A pipelined append_batch()."""
        unflushed[self._connection] = pending = _native.begin_append(
            self._connection.get(), 0, records, _requests.shard_number(shard)
        )
        return pending

    def flush(self) -> None:
        """Waits for the pipelined appends so far, and raises the first failure among them."""
        run(self._connection.flush)

    def tail(self) -> int:
        """The last position, or 0."""
        return run(_native.tail, self._connection.get())

    def trim(self, topic: str | None, *, before: int) -> None:
        """Deletes the records below a position: of one topic or, with None, of all."""
        run(_native.trim, self._connection.get(), topic, before)

    def read(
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
        handle = self._connection.get()
        cursor = run(_requests.subscribe, handle, topic, tags, start, since, until, follow, system)
        return RecordReader(Feed(self._connection, cursor, follows=follow))

    def subscribe(
        self, topic: str | None = None, *, tags: Iterable[str] = (), start: int = 0
    ) -> RecordReader:
        """A read that follows."""
        return self.read(topic, tags=tags, start=start, follow=True)

    def read_at(self, positions: Iterable[int]) -> list[Record]:
        """The records at up to 65,536 positions, in the order given."""
        return run(_native.read_at, self._connection.get(), tuple(positions))

    def next_by_tag(self, tag: str, position: int, *, topic: str | None = None) -> Record | None:
        """The first record with the tag at or after the position."""
        return run(_requests.find_by_tag, self._connection.get(), topic, tag, position, False)

    def previous_by_tag(
        self, tag: str, position: int, *, topic: str | None = None
    ) -> Record | None:
        """The last record with the tag at or before the position."""
        return run(_requests.find_by_tag, self._connection.get(), topic, tag, position, True)

    def last_by_tag(self, tag: str, *, topic: str | None = None) -> Record | None:
        return self.previous_by_tag(tag, _requests.LAST, topic=topic)

    def consume(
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
        handle = self._connection.get()
        cursor = run(_requests.join, handle, name, topic, tags, start, follow, hold)
        return Consumer(Feed(self._connection, cursor, follows=follow, is_consumer=True))

    def seek_consumer(self, name: str, position: int) -> None:
        """Moves its position, and deposes its active member."""
        run(_native.seek_consumer, self._connection.get(), name, position)

    def delete_consumer(self, name: str) -> None:
        run(_native.delete_consumer, self._connection.get(), name)

    def partitions(self) -> list[Partition]:
        return run(_requests.partitions, self._connection.get())


def connect(url: str | None = None, *, timeout: float = 30) -> Client:
    """A Client that has found its cluster. Raises UnavailableError if no node is there."""
    client = Client(url, timeout=timeout)
    client._connection.get()
    return client
