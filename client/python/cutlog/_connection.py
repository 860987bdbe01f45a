"""A client's handle: opened when first needed, and again after a fork."""

import atexit
import contextlib
import math
import os
import threading
import weakref
from typing import Protocol

from cutlog import _native, _workers
from cutlog.errors import ClosedError, InvalidError
from cutlog.values import Pending

_MILLISECONDS_MAX = 2**32 - 1


class OpenReader(Protocol):
    def shut(self) -> None: ...
    def forget_job(self) -> None: ...


class Connection:
    def __init__(self, url: str | None, timeout: float) -> None:
        if not isinstance(timeout, int | float):
            raise TypeError(f"the timeout must be in seconds, not {type(timeout).__name__}")
        if not timeout > 0:
            raise InvalidError("the timeout must be above 0")
        self.url = (os.environ.get("CUTLOG_URL") or None) if url is None else url
        self.timeout = timeout
        self.is_closed = False
        self.forget_handle()
        _connections.add(self)

    def __reduce__(self) -> tuple[type["Connection"], tuple[str | None, float]]:
        return Connection, (self.url, self.timeout)

    def forget_handle(self) -> None:
        self.handle: _native.Handle | None = None
        self.readers: weakref.WeakKeyDictionary[OpenReader, None] = weakref.WeakKeyDictionary()
        self._lock = threading.Lock()

    def open(self) -> _native.Handle:
        """Waits for the cluster, so it belongs in a worker."""
        with self._lock:
            handle = self.handle
            if not handle and not self.is_closed:
                timeout_ms = math.ceil(min(self.timeout * 1000, _MILLISECONDS_MAX))
                self.handle = handle = _native.Handle(self.url, timeout_ms)
                if self.is_closed:
                    self.handle = None
            if not handle or self.is_closed:
                raise ClosedError("the client is closed")
            return handle

    def get(self) -> _native.Handle:
        return self.handle or _workers.run(self.open)

    def flush(self) -> None:
        """Waits for the cluster, so it belongs in a worker."""
        last = unflushed.get(self)
        try:
            if handle := self.handle:
                _native.flush(handle)
        finally:
            if unflushed.get(self) is last:
                unflushed.pop(self, None)

    def close(self) -> None:
        """Waits for pipelined appends, and for consumers to resign."""
        self.is_closed = True
        try:
            # A copy that no other thread can change meanwhile.
            for reference in self.readers.keyrefs():
                if reader := reference():
                    reader.shut()
            if self in unflushed:
                self.flush()
        except ClosedError:
            pass  # Another thread was first.
        finally:
            unflushed.pop(self, None)
            handle, self.handle = self.handle, None
            if handle:
                handle.close()


_connections: weakref.WeakSet[Connection] = weakref.WeakSet()

unflushed: dict[Connection, Pending] = {}
"""The last pipelined append of each that has any, which closing and the exit wait for."""


def _after_fork() -> None:
    unflushed.clear()
    for connection in _connections:
        for reader in connection.readers:
            reader.forget_job()  # Its worker is not in this process.
        connection.forget_handle()


def _at_exit() -> None:
    """Leaves the clients open, for any exit handler that runs later."""
    with contextlib.ExitStack() as stack:
        for connection in list(unflushed):
            stack.callback(_workers.run, connection.flush)


os.register_at_fork(after_in_child=_after_fork)
atexit.register(_at_exit)
