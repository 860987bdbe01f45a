"""Finds which process holds a loopback connection."""

import contextlib
import os
import socket
import struct

NETLINK_SOCK_DIAG, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST = 4, 20, 1
ALL_STATES = NO_COOKIE = 0xFFFFFFFF
HEADER = struct.Struct("=IHHII")
INODE_OFFSET = HEADER.size + 68


def socket_inode(local_port, remote_port):
    """None if that end has been closed.

    It asks the kernel for the one socket, as in sock_diag(7). Reading /proc/net/tcp can hold the
    proxy up for longer than a node waits for its peers.
    """
    loopback = socket.inet_aton("127.0.0.1").ljust(16, b"\0")
    request = (
        struct.pack("=BBxxI", socket.AF_INET, socket.IPPROTO_TCP, ALL_STATES)
        + struct.pack("!HH", local_port, remote_port)
        + 2 * loopback
        + struct.pack("=III", 0, NO_COOKIE, NO_COOKIE)
    )
    header = HEADER.pack(HEADER.size + len(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_SOCK_DIAG) as kernel:
        kernel.send(header + request)
        reply = kernel.recv(4096)
    if HEADER.unpack_from(reply)[1] != SOCK_DIAG_BY_FAMILY:
        return None
    return struct.unpack_from("=I", reply, INODE_OFFSET)[0] or None


def holds_socket(pid, inode):
    with contextlib.suppress(OSError):
        for descriptor in os.listdir(f"/proc/{pid}/fd"):
            with contextlib.suppress(OSError):
                if os.readlink(f"/proc/{pid}/fd/{descriptor}") == f"socket:[{inode}]":
                    return True
    return False
