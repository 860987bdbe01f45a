"""A network that can be partitioned: a TCP proxy in front of each node."""

import asyncio
import contextlib
import socket
import struct
import threading

from socket_owner import holds_socket, socket_inode

HOST = "127.0.0.1"
ANYONE = "anyone"
_UNNAMED, _GONE = "unnamed", "gone"


class _Link:
    """One connection, as the socket to its dialler and the socket to its node."""

    def __init__(self, near, ports, node):
        self.near, self.far, self.ports, self.node = near, socket.socket(), ports, node
        self.dialler = None
        self.open_ends = 2
        self.is_severed = False
        self.lossy_ends = set()
        self.far.setblocking(False)
        for end in (self.near, self.far):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def close(self):
        for end in (self.near, self.far):
            if self.open_ends or self.lossy_ends:
                end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            end.close()


class Proxy:
    """A *party* is a node's number, a client's process, or ANYONE. Rules add up until `heal`.

    Blocked bytes and closes are silently discarded or, with `hold`, wait for `heal`. Dialling
    always succeeds: a node that is down shows as a connection that closes at once.
    """

    def __init__(self):
        self._parties = {}  # By process.
        self._naming = threading.Lock()
        self._rules = []
        self._links = {}  # To the task that serves each.
        self._listeners = []
        self._healed = asyncio.Event()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def block(self, source, target, hold=False):
        """Stops what `source` sends to `target`, whichever of them dialled."""
        self._rules = [*self._rules, (source, target, hold)]

    def partition(self, side, other_side, hold=False):
        """Blocks both directions between each party of one list and each of the other."""
        for one in side:
            for other in other_side:
                self.block(one, other, hold)
                self.block(other, one, hold)

    def isolate(self, party, hold=False):
        self.partition([party], [ANYONE], hold)

    def sever(self, party):
        """Leaves its present connections half open, while new ones work. Returns how many."""

        async def sever():
            links = [link for link in self._links if party in (link.node, self._dialler(link))]
            for link in links:
                link.is_severed = True
            return len(links)

        return self._call(sever())

    def unnoticed(self, party):
        """How many ends of its severed connections are still open, on either side."""
        links = [link for link in list(self._links) if party in (link.node, link.dialler)]
        return sum(link.open_ends for link in links if link.is_severed)

    def heal(self):
        """Lifts every rule, delivers what was held, and resets connections that lost anything."""

        async def heal():
            self._rules = []
            self._healed.set()
            self._healed = asyncio.Event()
            await _cancel(t for k, t in self._links.items() if k.lossy_ends or k.is_severed)

        self._call(heal())

    def route(self, node, port, real_port):
        """Listens on `port` for a node that listens on `real_port`."""
        listener = socket.create_server((HOST, port))
        listener.setblocking(False)
        self._listeners.append(listener)
        self._loop.call_soon_threadsafe(
            self._loop.add_reader, listener, self._accept, listener, node, real_port
        )

    def adopt(self, spawn, node=None):
        """Returns the process that `spawn()` starts, now known as that node or else as itself."""
        with self._naming:
            process = spawn()
            self._parties[process] = process if node is None else node
        return process

    def close(self):
        async def close():
            for listener in self._listeners:
                self._loop.remove_reader(listener)
                listener.close()
            await _cancel(self._links.values())

        self._call(close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def _dialler(self, link):
        """Looked up only once a fault needs it, because that takes milliseconds."""
        if link.dialler is None:
            inode = socket_inode(*link.ports)
            with self._naming:
                for process, party in self._parties.items():
                    if process.returncode is None and holds_socket(process.pid, inode):
                        link.dialler = party
                        return party
            link.dialler = _UNNAMED if inode and socket_inode(*link.ports) else _GONE
        return link.dialler

    def _holds(self, link, source):
        """For each rule that blocks what comes from that socket, whether it holds the bytes."""
        if not self._rules or self._dialler(link) == link.node:
            return []
        ends = (link.dialler, link.node) if source is link.near else (link.node, link.dialler)
        # One who hung up before being identified might be anybody, so must not slip through.
        return [
            hold
            for *parties, hold in self._rules
            if all(p in (ANYONE, end) or end == _GONE for p, end in zip(parties, ends, strict=True))
        ]

    def _accept(self, listener, node, real_port):
        with contextlib.suppress(BlockingIOError, ConnectionError):
            near, (_, port) = listener.accept()
            near.setblocking(False)
            link = _Link(near, (port, listener.getsockname()[1]), node)
            self._links[link] = self._loop.create_task(self._serve(link, real_port))

    async def _serve(self, link, real_port):
        try:
            # If this fails, so does the first read, and that is passed on like any close.
            with contextlib.suppress(OSError):
                await self._loop.sock_connect(link.far, (HOST, real_port))
            async with asyncio.TaskGroup() as pumps:
                pumps.create_task(self._pump(link, link.near, link.far))
                pumps.create_task(self._pump(link, link.far, link.near))
        finally:
            del self._links[link]
            link.close()

    async def _pump(self, link, source, target):
        while True:
            data = b""
            with contextlib.suppress(OSError):
                data = await self._loop.sock_recv(source, 1 << 18)
            while (holds := self._holds(link, source)) and all(holds):
                await self._healed.wait()
            if holds or link.is_severed:
                link.lossy_ends.add(source)
            if source not in link.lossy_ends:
                with contextlib.suppress(OSError):
                    if data:
                        await self._loop.sock_sendall(target, data)
                    else:
                        target.shutdown(socket.SHUT_WR)
            if not data:
                link.open_ends -= 1
                return
            # A read that finds data does not yield, and would starve the other links.
            await asyncio.sleep(0)


async def _cancel(tasks):
    tasks = list(tasks)
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
