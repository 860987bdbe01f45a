"""What archiving saves and costs: disk, reads beside those of the hot log, and coding.

A figure is named TABLE/ROW/COLUMN. extents_report.py has the tables.
"""

import itertools
import os
import signal
import statistics
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from alone import write_text
from cluster import Cluster, dev_cluster, program_figures
from machine import bytes_fetched, disk_use, evict, guarded
from suite import MB, Figures, Setting

RANDOM_SIZES = {"128 B": 128, "4 KiB": 4096}
TEXT = "text"
KINDS_BY_NODES = {3: [*RANDOM_SIZES, TEXT], 6: [*RANDOM_SIZES, TEXT], 16: [*RANDOM_SIZES]}
READ_ON_NODES = (3, 6)
TOPIC = "records"
DEGRADED = ", 2 down"
TURNS = 3
# Nothing is archived until it is asked for, and nothing is repaired.
ON_DEMAND = ("--archive-delay", "1h", "--repair-delay", "1h")
RELEASE_SECONDS, RELEASE_SECONDS_MAX = 6, 30

SMALL_TOPICS_READ = 100


def write_random(path: Path, size: int, total: int) -> None:
    """Lines of random bytes, with 254 values of the 256."""
    lines = int(MB) // size
    no_line_ends = bytes.maketrans(b"\n\r", b"\x00\xff")
    with path.open("wb") as out:
        while out.tell() < total:
            chunk = bytearray(os.urandom(lines * (size + 1)).translate(no_line_ends))
            chunk[size :: size + 1] = b"\n" * lines
            out.write(chunk)
    os.sync()


def input_file(setting: Setting, kind: str) -> Path:
    path = setting.directory / f"extents, {kind}"
    if not path.exists():
        if kind == TEXT:
            write_text(path, setting.archived)
        else:
            write_random(path, RANDOM_SIZES[kind], setting.archived)
    return path


def await_release(cluster: Cluster, archived_at: float) -> None:
    """The hot log's files are deleted some seconds after archiving. One that stays is counted."""
    deadline, sizes = archived_at + RELEASE_SECONDS_MAX, list[int]()
    time.sleep(max(archived_at + RELEASE_SECONDS - time.monotonic(), 0))
    while time.monotonic() < deadline and (len(sizes) < 4 or sizes[-4] - sizes[-1] > MB):
        sizes.append(disk_use(cluster.data))
        time.sleep(0.4)
    os.sync()


def in_turns(
    row: str, clusters: dict[str, Cluster], measure: Callable[[Cluster], float]
) -> Figures:
    values: dict[str, list[float]] = {place: [] for place in clusters}
    for _, (place, cluster) in itertools.product(range(TURNS), clusters.items()):
        evict(cluster.data)
        values[place].append(measure(cluster))
    for place in clusters:
        yield f"{row}/{place}", statistics.median(values[place])


def worst_pair(cluster: Cluster) -> tuple[int, ...]:
    """The two of six nodes with the most of RS(4,2)'s data, of those that leave two voters."""
    nodes = cluster.json("status")["nodes"]
    held = [
        sum(piece.stat().st_size for piece in Path(node["data"]).rglob("extent-*-[0-3]"))
        for node in nodes
    ]
    pairs = itertools.combinations(range(len(nodes)), 2)
    allowed = (pair for pair in pairs if not all(nodes[node]["votes"] for node in pair))
    return max(allowed, key=lambda pair: sum(held[node] for node in pair))


def compare_reads(row: str, clusters: dict[str, Cluster], records: int, size: int) -> Figures:
    def read(cluster: Cluster) -> float:
        return size / MB / cluster.run("read", TOPIC)

    def read_one(cluster: Cluster) -> float:
        return cluster.calls("position", records)["read 1 position: us"] / 1000

    if (printed := clusters["extents"].bytes_printed("read", TOPIC)) != size + records:
        raise RuntimeError(f"{row}: read {printed} bytes from extents, of {size + records}")
    yield from in_turns(f"read/{row}", clusters, read)
    yield from in_turns(f"point/{row}", clusters, read_one)


def archive_and_read(setting: Setting, nodes: int, kind: str) -> Figures:
    row, path = f"{nodes} nodes, {kind}", input_file(setting, kind)
    with ExitStack() as stack:

        def start(place: str, port: int, *options: str) -> Cluster:
            (directory := setting.directory / place).mkdir(exist_ok=True)
            return stack.enter_context(dev_cluster(directory, port, "--nodes", nodes, *options))

        archived = start("extents", setting.port, *ON_DEMAND)
        empty = disk_use(archived.data)
        archived.run("append", TOPIC, path)
        records = archived.json("topic", "info", TOPIC)["records"]
        size = path.stat().st_size - records  # Without the line ends.
        yield f"disk/{row}/archiving", size / MB / archived.run("topic", "archive", TOPIC)
        archived_at, hot = time.monotonic(), None
        if nodes in READ_ON_NODES:
            hot = start("hot", setting.port + nodes, "--no-archive", *ON_DEMAND)
            hot.run("append", TOPIC, path)
        await_release(archived, archived_at)
        yield f"disk/{row}/directories", (disk_use(archived.data) - empty) / size
        yield f"disk/{row}/pieces", archived.json("status")["archive"]["disk_bytes"] / size
        if not hot:
            return
        clusters = {"hot": hot, "extents": archived}
        yield from compare_reads(row, clusters, records, size)
        if nodes == 6:
            for node, cluster in itertools.product(worst_pair(archived), clusters.values()):
                os.kill(cluster.pids[node], signal.SIGKILL)
            time.sleep(1)  # For an election.
            yield from compare_reads(row + DEGRADED, clusters, records, size)


def read_small_topics(cluster: Cluster, row: str, place: str) -> Figures:
    """The first read is apart, since it also loads whatever the nodes then keep in memory."""
    evict(cluster.data)
    for name, first, count in (("the first", 0, 1), ("each later one", 1, SMALL_TOPICS_READ)):
        before = bytes_fetched(cluster.pids)
        seconds = cluster.calls("small-topics", first, count)["seconds"]
        yield f"small/{row}, {name}/{place} ms", seconds * 1000 / count
        yield f"small/{row}, {name}/{place} MB", (bytes_fetched(cluster.pids) - before) / MB / count


def small_topics(setting: Setting, scale: int) -> Figures:
    """The topics that are read stay small, while the others grow by `scale`."""
    with dev_cluster(
        setting.directory, setting.port, *ON_DEMAND, "--extent-size", "256M"
    ) as cluster:
        row = f"{cluster.calls('many-topics', scale)['bytes'] / MB:,.0f} MB"
        yield from read_small_topics(cluster, row, "hot")
        cluster.run("topic", "archive", "topic/0")
        await_release(cluster, time.monotonic())
        yield from read_small_topics(cluster, row, "extents")


def measure(setting: Setting) -> Figures:
    for name, value in program_figures("bench_coding").items():
        yield f"coding/{name}", value
    with guarded(setting.directory):
        for nodes, kinds in KINDS_BY_NODES.items():
            for kind in kinds:
                print(f"Archiving on {nodes} nodes: {kind}", flush=True)
                yield from archive_and_read(setting, nodes, kind)
        for scale in (1, 10):
            yield from small_topics(setting, scale)
