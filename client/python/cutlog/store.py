"""The blocking client's event stores."""

from collections.abc import Iterable, Mapping

from cutlog import _native, _requests
from cutlog._connection import Connection
from cutlog._feed import Feed
from cutlog._workers import run
from cutlog.readers import EventReader
from cutlog.values import Condition, Data, Event, Query, Snapshot


class EventStore:
    """Get one from Client.store(). All of its calls are linearizable."""

    def __init__(self, connection: Connection, name: str) -> None:
        self._connection = connection
        self.name = name

    def append(
        self,
        events: Event | Iterable[Event],
        condition: Condition | None = None,
        *,
        expected: Mapping[str, int] | None = None,
        idempotency_key: str | None = None,
        upstream: _requests.Upstream | None = None,
    ) -> int:
        """Stores all the events or, with ConflictError, none. Returns the store's new head.

        `expected` has the version that each stream must be at. Once an append with the
        `idempotency_key` is stored, another gets its answer and stores nothing. `upstream` records
        a name and a position with the events, and must be beyond the last position of that name.
        """
        query, after = _requests.condition(condition)
        return _native.begin_event_append(
            self._connection.get(),
            0,
            self.name,
            _requests.events(events),
            query,
            after,
            expected,
            idempotency_key,
            *_requests.upstream(upstream),
        ).result()

    def read(
        self,
        query: Query = (),
        *,
        start: int | None = None,
        limit: int | None = None,
        backwards: bool = False,
    ) -> EventReader:
        """The events that match, from the number `start`, up to today's head."""
        return self._read(query, None, _requests.bounds(start, limit, backwards), False)

    def read_stream(
        self,
        stream: str,
        *,
        start: int | None = None,
        limit: int | None = None,
        backwards: bool = False,
    ) -> EventReader:
        """The events that have the stream's name as a tag, from the version `start`."""
        stream = _requests.required(stream, "a stream")
        return self._read((), stream, _requests.bounds(start, limit, backwards), False)

    def subscribe(self, query: Query = (), *, start: int = 0) -> EventReader:
        """A read that then waits for new events, through any outage."""
        return self._read(query, None, (start, 0, False), True)

    def subscribe_to_stream(self, stream: str, *, start: int = 0) -> EventReader:
        return self._read((), _requests.required(stream, "a stream"), (start, 0, False), True)

    def head(self) -> int:
        """The number of the last event, or 0."""
        return self.read(limit=0).head

    def version(self, stream: str) -> int:
        """How many events the stream has."""
        last = self.read_stream(stream, limit=1, backwards=True).all()
        return last[0].version if last else 0

    def upstream_position(self, name: str) -> int | None:
        """The last position that an append recorded for the upstream."""
        return run(_requests.upstream_position, self._connection.get(), self.name, name)

    def save_snapshot(self, name: str, number: int, data: Data) -> None:
        """Keeps an aggregate's state as of an event, unless the name has a later snapshot."""
        run(_native.save_aggregate, self._connection.get(), self.name, name, number, data)

    def load_snapshot(self, name: str) -> Snapshot | None:
        return run(_requests.load_snapshot, self._connection.get(), self.name, name)

    def _read(
        self, query: Query, stream: str | None, bounds: tuple[int, int, bool], follow: bool
    ) -> EventReader:
        head, first, cursor = _native.begin_event_read(
            self._connection.get(), 0, self.name, _requests.items(query), stream, *bounds, follow
        ).result()
        return EventReader(Feed(self._connection, cursor, first, follows=follow), head)
