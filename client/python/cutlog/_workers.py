"""Threads for the library's calls that have no asynchronous form.

Such a call cannot be interrupted, but a wait for the thread that makes it can. They are daemons,
unlike those of concurrent.futures, so that an abandoned call does not delay the exit.
"""

import contextlib
import os
import sys
import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Generic, TypeVar, TypeVarTuple

if TYPE_CHECKING:
    from asyncio import Future

T = TypeVar("T")
Args = TypeVarTuple("Args")

_IDLE_SECONDS = 10
_SIGNAL_SECONDS = 0.1  # How soon a wait sees a signal that went to another thread.

_Inbox = SimpleQueue[Callable[[Callable[[], None]], None]]
_idle: list[_Inbox] = []
os.register_at_fork(after_in_child=_idle.clear)


def _work(inbox: _Inbox) -> None:
    while True:
        try:
            inbox.get(timeout=_IDLE_SECONDS)(lambda: _idle.append(inbox))
        except Empty:
            with contextlib.suppress(ValueError):  # A job is on its way.
                _idle.remove(inbox)
                return


def _idle_inbox() -> _Inbox | None:
    """None if the interpreter is too near its end for threads."""
    if sys.is_finalizing():
        return None
    try:
        return _idle.pop()
    except IndexError:
        inbox = _Inbox()
    try:
        threading.Thread(target=_work, args=(inbox,), name="cutlog", daemon=True).start()
    except RuntimeError:
        return None
    return inbox


def _wake(future: "Future[None]") -> None:
    if not future.done():
        future.set_result(None)


class Job(Generic[T]):
    """A call in a worker. A wait for it may be given up, and taken up again."""

    _value: T

    def __init__(self, function: Callable[[*Args], T], *args: *Args) -> None:
        self.is_done = False
        self._error: BaseException | None = None
        self._waiters: list[Future[None]] = []
        self._running = threading.Lock()
        self._running.acquire()
        if inbox := _idle_inbox():
            inbox.put(lambda become_idle: self._run(lambda: function(*args), become_idle))
        else:
            self._run(lambda: function(*args), lambda: None)

    def _run(self, function: Callable[[], T], become_idle: Callable[[], None]) -> None:
        try:
            self._value = function()
        except BaseException as error:
            self._error = error
        become_idle()
        self.is_done = True
        self._running.release()
        for waiter in self._waiters:
            with contextlib.suppress(RuntimeError):  # Its loop is closed.
                waiter.get_loop().call_soon_threadsafe(_wake, waiter)

    def wait(self) -> None:
        while not self.is_done:
            self._running.acquire(timeout=_SIGNAL_SECONDS)

    def notify(self, waiter: "Future[None]") -> None:
        self._waiters.append(waiter)
        if self.is_done:
            _wake(waiter)

    def result(self) -> T:
        self.wait()
        if self._error:
            raise self._error
        return self._value


def hears_signals() -> bool:
    return threading.get_ident() == threading.main_thread().ident


def run(function: Callable[[*Args], T], *args: *Args) -> T:
    return Job(function, *args).result() if hears_signals() else function(*args)
