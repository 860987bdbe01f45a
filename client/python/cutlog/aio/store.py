"""The asyncio client's event stores."""

from collections.abc import Iterable, Mapping

from cutlog import _native, _requests
from cutlog._feed import Feed
from cutlog.aio._dispatch import Dispatcher
from cutlog.aio.readers import EventReader
from cutlog.values import Condition, Data, Event, Query, Snapshot


class EventStore:
    """Get one from Client.store(). cutlog.EventStore explains the arguments."""

    def __init__(self, dispatcher: Dispatcher, name: str) -> None:
        self._dispatcher = dispatcher
        self.name = name

    async def append(
        self,
        events: Event | Iterable[Event],
        condition: Condition | None = None,
        *,
        expected: Mapping[str, int] | None = None,
        idempotency_key: str | None = None,
        upstream: _requests.Upstream | None = None,
    ) -> int:
        """Stores all the events or, with ConflictError, none. Returns the store's new head."""
        query, after = _requests.condition(condition)
        return await self._dispatcher.call(
            _native.begin_event_append,
            self.name,
            _requests.events(events),
            query,
            after,
            expected,
            idempotency_key,
            *_requests.upstream(upstream),
        )

    async def read(
        self,
        query: Query = (),
        *,
        start: int | None = None,
        limit: int | None = None,
        backwards: bool = False,
    ) -> EventReader:
        """The events that match, from the number `start`, up to today's head."""
        return await self._read(query, None, _requests.bounds(start, limit, backwards), False)

    async def read_stream(
        self,
        stream: str,
        *,
        start: int | None = None,
        limit: int | None = None,
        backwards: bool = False,
    ) -> EventReader:
        """The events that have the stream's name as a tag, from the version `start`."""
        stream = _requests.required(stream, "a stream")
        return await self._read((), stream, _requests.bounds(start, limit, backwards), False)

    async def subscribe(self, query: Query = (), *, start: int = 0) -> EventReader:
        """A read that then waits for new events, through any outage."""
        return await self._read(query, None, (start, 0, False), True)

    async def subscribe_to_stream(self, stream: str, *, start: int = 0) -> EventReader:
        return await self._read((), _requests.required(stream, "a stream"), (start, 0, False), True)

    async def head(self) -> int:
        """The number of the last event, or 0."""
        return (await self.read(limit=0)).head

    async def version(self, stream: str) -> int:
        """How many events the stream has."""
        last = await (await self.read_stream(stream, limit=1, backwards=True)).all()
        return last[0].version if last else 0

    async def upstream_position(self, name: str) -> int | None:
        """The last position that an append recorded for the upstream."""
        return await self._dispatcher.run(_requests.upstream_position, self.name, name)

    async def save_snapshot(self, name: str, number: int, data: Data) -> None:
        """Keeps an aggregate's state as of an event, unless the name has a later snapshot."""
        await self._dispatcher.run(_native.save_aggregate, self.name, name, number, data)

    async def load_snapshot(self, name: str) -> Snapshot | None:
        return await self._dispatcher.run(_requests.load_snapshot, self.name, name)

    async def _read(
        self, query: Query, stream: str | None, bounds: tuple[int, int, bool], follow: bool
    ) -> EventReader:
        head, first, cursor = await self._dispatcher.call(
            _native.begin_event_read, self.name, _requests.items(query), stream, *bounds, follow
        )
        return EventReader(Feed(self._dispatcher.connection, cursor, first, follows=follow), head)
