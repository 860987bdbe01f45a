"""The suites that measure cutlog alone."""

import itertools
import json
import os
import subprocess
import time
from pathlib import Path

from cluster import CUTLOG, Cluster, dev_cluster
from suite import MB, Figures, Setting

TEXT_BYTES = 1_000_000_000


def write_text(path: Path, size: int) -> None:
    headers = sorted(header for header in Path("/usr/include").rglob("*.h") if header.is_file())
    with path.open("wb") as out:
        for header in itertools.cycle(headers):
            if out.write(header.read_bytes()) and out.tell() >= size:
                break
    os.sync()


def text(setting: Setting) -> Figures:
    path = setting.directory / "text"
    if not path.exists():
        write_text(path, TEXT_BYTES)
    size = path.stat().st_size
    with dev_cluster(setting.directory, setting.port) as cluster:
        seconds = cluster.run("append", "text", path)
        lines = cluster.json("status")["tail"]
        yield "file of text, append: MB/s", size / seconds / MB
        yield "file of text, append: M lines/s", lines / seconds / 1e6
        yield "file of text, read: MB/s", size / cluster.run("read", "text") / MB
        limit = 2_000_000
        seconds = cluster.run("read", "text", "--json", "--limit", limit)
        yield "file of text, read --json: M lines/s", limit / seconds / 1e6


def calls(setting: Setting) -> Figures:
    with dev_cluster(setting.directory, setting.port) as cluster:
        yield from cluster.calls().items()


def idle_figures(cluster: Cluster, name: str) -> Figures:
    settle, watch = 6, 5
    time.sleep(settle)
    before = cluster.cpu_seconds()
    time.sleep(watch)
    used = max(
        after - earlier for after, earlier in zip(cluster.cpu_seconds(), before, strict=True)
    )
    yield f"{name}: % of a core, busiest node", 100 * used / watch
    yield f"{name}: MiB, largest node", cluster.largest_mib("VmRSS")


def idle(setting: Setting) -> Figures:
    with dev_cluster(setting.directory, setting.port) as cluster:
        yield from idle_figures(cluster, "idle, new")
        cluster.json("bench", "append", "--seconds", 3, "--retain", "1G")
        cluster.run("read", "bench")
        yield from idle_figures(cluster, "idle, after load")


def failover(setting: Setting) -> Figures:
    environment = {**os.environ, "TMPDIR": str(setting.directory)}
    command = [CUTLOG, "bench", "failover", "--json"]
    for line in subprocess.check_output(command, env=environment, text=True).splitlines():
        case = json.loads(line)
        victim = " leader" if case["was_leader"] else " follower"
        fault = case["fault"] + ("" if case["node"] is None else victim)
        yield f"{case['policy']}, {fault}: pause in ms", case["pause_ms"]


def soak(setting: Setting) -> Figures:
    """Full load must not be mistaken for a failure."""
    with dev_cluster(setting.directory, setting.port) as cluster:
        before = len(cluster.log.read_text())
        for size in (128, 4096):
            result = cluster.json(
                "bench", "append", "--size", size, "--seconds", 300, "--retain", "2G"
            )
            yield f"soak, {size} B: MB/s", result["bytes_per_s"] / MB
        log = cluster.log.read_text()[before:]
        yield "soak: seals", log.count("seal")
        yield "soak: elections", log.count("leads the ordering layer from")
        yield "soak: peak MiB of a node", cluster.largest_mib("VmHWM")
