"""Finds which process holds a loopback connection, through /proc."""

import contextlib
import os
from pathlib import Path


def socket_inode(local_port, remote_port):
    """None if that end has been closed."""
    # The table is not a snapshot: a read can miss a row while others come and go.
    for _ in range(3):
        for row in Path("/proc/net/tcp").read_text().splitlines():
            if f":{local_port:04X} " not in row:
                continue
            _, local, remote, *_, inode = row.split()[:10]
            ports = int(local[-4:], 16), int(remote[-4:], 16)
            if ports == (local_port, remote_port) and inode != "0":
                return int(inode)
    return None


def holds_socket(pid, inode):
    with contextlib.suppress(OSError):
        for descriptor in os.listdir(f"/proc/{pid}/fd"):
            with contextlib.suppress(OSError):
                if os.readlink(f"/proc/{pid}/fd/{descriptor}") == f"socket:[{inode}]":
                    return True
    return False
