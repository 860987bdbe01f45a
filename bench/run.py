"""Measures a local three-node cluster beside its disk. docs/performance.md has the method."""

import argparse
import itertools
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from cluster import BUILD, CUTLOG, Cluster, dev_cluster

MB = 1e6
TEXT_BYTES = 1_000_000_000
FREE_BYTES_NEEDED = 30e9

Figures = Iterator[tuple[str, float]]


@dataclass
class Setting:
    directory: Path
    port: int


def disk_rate(directory: Path) -> float:
    """The better of one and three writers, over written files: the highest bar that fio sets."""
    rates = []
    for writers in (1, 3):
        options = "--rw=write --bs=1M --size=1G --direct=1 --fdatasync=1 --overwrite=1 --unlink=1"
        options += f" --time_based --runtime=2 --numjobs={writers} --group_reporting"
        command = ["fio", "--name=disk", "--output-format=json", *options.split()]
        report = json.loads(subprocess.check_output(command, cwd=directory))
        rates.append(float(report["jobs"][0]["write"]["bw_bytes"]))
        os.sync()
    return max(rates)


def seconds_to_run(command: list[str]) -> float:
    start = time.monotonic()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.monotonic() - start


def append(cluster: Cluster, name: str, disk: float, *options: object) -> Figures:
    before = cluster.bytes_written()
    result = cluster.json("bench", "append", *options)
    written = [
        after - earlier for after, earlier in zip(cluster.bytes_written(), before, strict=True)
    ]
    # An append is acknowledged at two copies. A third that lagged would flatter the rate.
    copies = sum(min(size / (result["bytes_per_s"] * result["seconds"]), 1) for size in written)
    yield f"{name}: M records/s", result["records_per_s"] / 1e6
    yield f"{name}: MB/s", result["bytes_per_s"] / MB
    yield f"{name}: copies written", copies
    yield f"{name}: % of the disk's rate", 100 * copies * result["bytes_per_s"] / disk


def throughput(setting: Setting) -> Figures:
    disk = disk_rate(setting.directory)
    yield "disk, direct writes: MB/s", disk / MB
    for size in (128, 4096):
        with dev_cluster(setting.directory, setting.port) as cluster:
            steady = ("--size", size, "--retain", "1G")
            cluster.json("bench", "append", *steady, "--seconds", 3)
            yield from append(cluster, f"{size} B, steady", disk, *steady, "--seconds", 5)
            yield f"{size} B, steady: peak MiB of a node", cluster.largest_mib("VmHWM")
        with dev_cluster(setting.directory, setting.port) as cluster:
            yield from append(cluster, f"{size} B, growing", disk, "--size", size, "--seconds", 3)
            size_read = cluster.json("status")["tail"] * size
            yield (
                f"{size} B, read back: MB/s",
                size_read / seconds_to_run(cluster.command("read", "bench")) / MB,
            )


def write_text(path: Path) -> None:
    headers = sorted(header for header in Path("/usr/include").rglob("*.h") if header.is_file())
    with path.open("wb") as out:
        for header in itertools.cycle(headers):
            if out.write(header.read_bytes()) and out.tell() >= TEXT_BYTES:
                break
    os.sync()


def text(setting: Setting) -> Figures:
    path = setting.directory / "text"
    if not path.exists():
        write_text(path)
    size = path.stat().st_size
    with dev_cluster(setting.directory, setting.port) as cluster:
        seconds = seconds_to_run(cluster.command("append", "text", path))
        lines = cluster.json("status")["tail"]
        yield "file of text, append: MB/s", size / seconds / MB
        yield "file of text, append: M lines/s", lines / seconds / 1e6
        yield (
            "file of text, read: MB/s",
            size / seconds_to_run(cluster.command("read", "text")) / MB,
        )
        limit = 2_000_000
        seconds = seconds_to_run(cluster.command("read", "text", "--json", "--limit", limit))
        yield "file of text, read --json: M lines/s", limit / seconds / 1e6


def latency(setting: Setting) -> Figures:
    with dev_cluster(setting.directory, setting.port) as cluster:
        for in_flight in (1, 64, 1000):
            result = cluster.json("bench", "append", "--in-flight", in_flight, "--seconds", 2)
            for figure in ("records_per_s", "p50_us", "p99_us"):
                yield f"128 B, {in_flight} in flight: {figure}", result[figure]


def calls(setting: Setting) -> Figures:
    with dev_cluster(setting.directory, setting.port) as cluster:
        environment = {**os.environ, "CUTLOG_URL": cluster.url}
        output = subprocess.check_output([BUILD / "bench_calls"], env=environment, text=True)
        for line in output.splitlines():
            name, value = line.split("\t")
            yield name, float(value)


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
        seconds_to_run(cluster.command("read", "bench"))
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


SUITES: dict[str, Callable[[Setting], Figures]] = {
    suite.__name__: suite for suite in (throughput, text, latency, calls, idle, failover, soak)
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev.sh bench", description=__doc__)
    parser.add_argument("suite", nargs="?", choices=SUITES, help="default: all but soak")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--directory", type=Path, default=Path("build"), help="on the disk to test")
    parser.add_argument("--port", type=int, default=17700)
    args = parser.parse_args()
    if shutil.disk_usage(args.directory).free < FREE_BYTES_NEEDED:
        parser.error(f"{args.directory} needs {FREE_BYTES_NEEDED / 1e9:.0f} GB free")

    figures: dict[str, list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory(prefix="bench-", dir=args.directory) as directory:
        setting = Setting(Path(directory).resolve(), args.port)
        for number in range(args.rounds):
            print(f"round {number + 1} of {args.rounds}", flush=True)
            for suite in [args.suite] if args.suite else [s for s in SUITES if s != "soak"]:
                for name, value in SUITES[suite](setting):
                    figures[name].append(value)

    print(f"\n{'':46}{'median':>12}{'lowest':>12}{'highest':>12}")
    for name, values in figures.items():
        print(f"{name:46}{statistics.median(values):12.2f}{min(values):12.2f}{max(values):12.2f}")


if __name__ == "__main__":
    main()
