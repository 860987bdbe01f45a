"""The proxy does what the fault tests rely on. This process plays both node 0 and its dialler."""

import os
import socket

import pytest
from harness import PATIENCE, free_ports, wait_until
from proxy import HOST, Proxy

NODE, DIALLER, STRANGER = 0, 1, 2


class ThisProcess:
    pid, returncode = os.getpid(), None


@pytest.fixture
def wire():
    proxy, port = Proxy(), free_ports()
    proxy.route(NODE, port, port + 1)
    proxy.adopt(ThisProcess, DIALLER)
    with (
        socket.create_server((HOST, port + 1)) as listener,
        socket.create_connection((HOST, port), PATIENCE) as dialler,
        listener.accept()[0] as node,
    ):
        node.settimeout(PATIENCE)
        yield proxy, dialler, node
    proxy.close()


def passes(source, target):
    source.send(b"x")
    return target.recv(1) == b"x"


def test_a_block_is_for_one_party_and_direction_and_healing_resets(wire):
    proxy, dialler, node = wire
    proxy.isolate(STRANGER)
    assert passes(dialler, node)
    proxy.block(DIALLER, NODE)
    dialler.send(b"lost")
    # The second trip starts after the proxy has seen those bytes.
    assert passes(node, dialler)
    assert passes(node, dialler)
    proxy.heal()
    for end in (node, dialler):
        with pytest.raises(ConnectionResetError):
            end.recv(1)


def test_held_bytes_arrive_on_healing(wire):
    proxy, dialler, node = wire
    proxy.block(NODE, DIALLER, hold=True)
    node.send(b"held")
    assert passes(dialler, node)
    assert passes(dialler, node)
    dialler.setblocking(False)
    with pytest.raises(BlockingIOError):
        dialler.recv(4)
    dialler.settimeout(PATIENCE)
    proxy.heal()
    assert dialler.recv(4) == b"held"


def test_a_severed_connection_hides_a_close(wire):
    proxy, dialler, node = wire
    assert proxy.sever(DIALLER) == 1
    dialler.close()
    wait_until(lambda: proxy.unnoticed(DIALLER) == 1)
    node.setblocking(False)
    with pytest.raises(BlockingIOError):
        node.recv(1)
