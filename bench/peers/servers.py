"""Three server processes on loopback, and their data."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from suite import Setting

HOST = "127.0.0.1"
NODES = range(3)
START_SECONDS = 60


def client_port(setting: Setting, node: int) -> int:
    return setting.port + 50 + node


def cluster_port(setting: Setting, node: int) -> int:
    return setting.port + 60 + node


@dataclass
class Servers:
    data: Path
    addresses: list[str]
    pids: list[int]


@contextmanager
def running(command: Sequence[object], **options: object) -> Iterator[subprocess.Popen[str]]:
    """The data is of no value afterwards, so the process is simply killed, even if we are."""
    words = ["setpriv", "--pdeathsig", "KILL", *map(str, command)]
    with subprocess.Popen(words, text=True, **options) as process:  # type: ignore[call-overload]
        try:
            yield process
        finally:
            process.kill()


def await_port(process: subprocess.Popen[str], port: int) -> None:
    deadline = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex((HOST, port)) == 0:
                return
        time.sleep(0.02)
    raise RuntimeError(f"no server came to listen on port {port}")


@contextmanager
def three_servers(
    setting: Setting, command: Callable[[int, Path], Sequence[object]]
) -> Iterator[Servers]:
    """Runs command(node, its empty directory) for each node. Shows their logs on any failure."""
    data = setting.directory / "peer"
    ports = [client_port(setting, node) for node in NODES]
    for port in ports:
        socket.create_server((HOST, port)).close()  # Never load a server that is not ours.
    with ExitStack() as stack:
        stack.callback(os.sync)
        stack.callback(shutil.rmtree, data, ignore_errors=True)
        processes = []
        for node in NODES:
            (home := data / str(node)).mkdir(parents=True)
            log = stack.enter_context((data / f"{node}.log").open("w"))
            server = running(command(node, home), cwd=home, stdout=log, stderr=log)
            processes.append(stack.enter_context(server))
        try:
            for process, port in zip(processes, ports, strict=True):
                await_port(process, port)
            yield Servers(data, [f"{HOST}:{port}" for port in ports], [p.pid for p in processes])
        except Exception:
            for path in sorted(data.glob("*.log")):
                print(f"Node {path.stem}:\n{path.read_text()[-2000:]}", file=sys.stderr)
            raise
