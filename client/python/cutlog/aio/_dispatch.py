"""Brings the outcomes of the library's calls to an event loop.

A call that is cancelled before it starts is never sent. One that has started runs to its end, and
its outcome is dropped.
"""

import asyncio
import contextlib
import itertools
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, TypeVarTuple

from cutlog import _native
from cutlog._connection import Connection, unflushed
from cutlog._workers import Job
from cutlog.errors import ClosedError, Error, InvalidError, UnknownOutcomeError

if TYPE_CHECKING:
    from cutlog._native import Call

T = TypeVar("T")
Args = TypeVarTuple("Args")

_tokens = itertools.count(1)
_BEGIN_APPEND: object = _native.begin_append


async def finish(job: Job[Any]) -> None:
    if not job.is_done:
        waiter = asyncio.get_running_loop().create_future()
        job.notify(waiter)
        await waiter


async def run(function: Callable[[*Args], T], *args: *Args) -> T:
    job = Job(function, *args)
    await finish(job)
    return job.result()


class _Attachment:
    """All that belongs to one loop in one process."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self.pid = os.getpid()
        self.handle: _native.Handle | None = None
        self.bell = -1
        self.calls: dict[int, tuple[Call[Any], asyncio.Future[Any], bool]] = {}
        self.queue = asyncio.Lock()  # It is fair, so calls start in the order made.
        self.queued = 0
        self.progressed = asyncio.Event()
        self.has_failed = False

    def listen(self, handle: _native.Handle) -> None:
        self.bell = handle.bell()
        self.loop.add_reader(self.bell, self.deliver, handle)
        self.handle = handle

    def deliver(self, handle: _native.Handle) -> None:
        for token in handle.take_finished():
            if not (entry := self.calls.pop(token, None)):
                continue  # An earlier loop's.
            call, future, appends_records = entry
            try:
                result = call.result()
            except Error as error:
                self.has_failed |= appends_records
                if not future.done():
                    future.set_exception(error)
                    future.exception()  # A pipelined append's is for flush() to report.
            else:
                if not future.done():
                    future.set_result(result)
        self.progressed.set()

    def detach(self) -> None:
        if self.handle and self.pid == os.getpid() and not self.loop.is_closed():
            self.loop.remove_reader(self.bell)
        self.handle = None

    def abandon(self) -> None:
        self.detach()
        for _, future, _ in self.calls.values():
            if not future.done():
                future.set_exception(UnknownOutcomeError("the client was closed during the call"))
                future.exception()
        self.calls.clear()


class Dispatcher:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._attachment: _Attachment | None = None

    def __reduce__(self) -> tuple[type["Dispatcher"], tuple[Connection]]:
        return Dispatcher, (self.connection,)

    async def run(self, function: Callable[[_native.Handle, *Args], T], *args: *Args) -> T:
        """For the calls that have no asynchronous form."""
        return await run(lambda: function(self.connection.open(), *args))

    async def begin(
        self, function: "Callable[[_native.Handle, int, *Args], Call[T]]", *args: *Args
    ) -> "tuple[Call[T], asyncio.Future[T]]":
        here = self._attach()
        handle = here.handle
        if not handle or here.queued or here.has_failed or handle.is_full():
            handle = await self._wait_for_turn(here)
        if self.connection.is_closed:
            raise ClosedError("the client is closed")
        token = next(_tokens)
        call = function(handle, token, *args)
        future = here.loop.create_future()
        here.calls[token] = call, future, function is _BEGIN_APPEND
        return call, future

    async def call(
        self, function: "Callable[[_native.Handle, int, *Args], Call[T]]", *args: *Args
    ) -> T:
        _, future = await self.begin(function, *args)
        return await future

    async def close(self, waits: bool) -> None:
        """If it waits, that is for the calls that are still awaited, and pipelined appends."""
        here = self._attach()
        self.connection.is_closed = True
        here.progressed.set()
        try:
            awaited = [future for _, future, _ in here.calls.values() if not future.done()]
            if not waits:
                unflushed.pop(self.connection, None)
            elif awaited:
                await asyncio.wait(awaited)
        finally:
            here.abandon()
            closing = Job(self.connection.close)
        await finish(closing)
        closing.result()

    def _attach(self) -> _Attachment:
        loop = asyncio.get_running_loop()
        if here := self._attachment:
            if here.pid == os.getpid():
                if here.loop is loop:
                    return here
                if here.loop.is_running():
                    raise InvalidError("another event loop is using this client")
            here.detach()
        self._attachment = here = _Attachment(loop)
        here.has_failed = self.connection.handle is not None  # Perhaps, in the last loop.
        return here

    async def _wait_for_turn(self, here: _Attachment) -> _native.Handle:
        here.queued += 1
        try:
            async with here.queue:
                handle = here.handle
                if not handle:
                    handle = await run(self.connection.open)
                if self.connection.is_closed:
                    raise ClosedError("the client is closed")
                if not here.handle:
                    here.listen(handle)
                if here.has_failed:
                    await self._resume_appends(here)
                while not self.connection.is_closed and handle.is_full():
                    here.progressed.clear()
                    await here.progressed.wait()
                return handle
        finally:
            here.queued -= 1

    async def _resume_appends(self, here: _Attachment) -> None:
        """Awaited appends are pipelined too, so after a failure the library wants a flush."""
        if self.connection not in unflushed:
            with contextlib.suppress(Error):
                await run(self.connection.flush)
        here.has_failed = False
