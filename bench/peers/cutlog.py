"""cutlog under the same loads, with default settings, and its share of the disk's rate."""

import functools
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from cluster import CUTLOG, Cluster, dev_cluster
from machine import disk_rate
from suite import MB, Setting

from peers.loads import OVERRUN_SECONDS, SECONDS, WARM_UP_SECONDS, Load
from peers.servers import running
from peers.system import Flow, Product, Result, System, read_cold, with_steal

SYSTEM = System("cutlog", "cutlog", "synced on 2 of 3", syncs=True)
RETAIN = ("--retain", "1G")
# With the defaults, records would expire before they were archived.
ARCHIVE_DELAY = ("--archive-delay", "1s")
EXTENTS_RETAINED = 16


def install() -> str:
    return subprocess.check_output([CUTLOG, "--version"], text=True).strip()


def options(load: Load) -> list[object]:
    words: list[object] = ["--size", load.size, "--producers", load.clients]
    words += ["--in-flight", load.in_flight] if load.in_flight else []
    words += ["--rate", load.rate, "--follow"] if load.rate else []
    return [*words, "--warm-up", WARM_UP_SECONDS, "--seconds", SECONDS]


def append(cluster: Cluster, load: Load, *extra: str) -> Result:
    result = with_steal(lambda: cluster.json("bench", "append", *options(load), *extra))
    return {key: value for key, value in result.items() if key not in ("records", "seconds")}


def append_beside_disk(cluster: Cluster, load: Load, disk: float, *extra: str) -> Result:
    before, tail = cluster.bytes_written(), cluster.json("status")["tail"]
    result = append(cluster, load, *extra)
    written = [now - then for now, then in zip(cluster.bytes_written(), before, strict=True)]
    appended = (cluster.json("status")["tail"] - tail) * load.size
    # An append is acknowledged at two copies. A third that lagged would flatter the rate.
    copies = sum(min(size / appended, 1) for size in written)
    return result | {
        "copies": copies,
        "disk_percent": 100 * copies * result["bytes_per_s"] / disk,
        "disk_mb_per_s": disk / MB,
        "peak_mib": cluster.largest_mib("VmHWM"),
    }


def read_back(cluster: Cluster, load: Load) -> Result:
    """The timed read goes to /dev/null, so a second one counts the bytes."""
    records = cluster.json("status")["tail"]
    result = read_cold(
        cluster.data,
        cluster.pids,
        records * load.size,
        lambda: {"records_per_s": records / cluster.run("read", "bench")},
    )
    size = cluster.bytes_printed("read", "bench")
    if size != records * (load.size + len("\n")):
        raise RuntimeError(f"read {size} bytes for {records} records of {load.size}")
    return result


def measure(
    setting: Setting, _: list[System], loads: list[Load]
) -> Iterator[tuple[System, str, Result]]:
    disk = functools.cache(lambda: disk_rate(setting.directory))
    for load in loads:
        if not load.read_back:
            with dev_cluster(setting.directory, setting.port) as cluster:
                yield SYSTEM, load.name, append(cluster, load)
            continue
        rate = disk()
        with dev_cluster(setting.directory, setting.port) as cluster:
            yield SYSTEM, load.name, append_beside_disk(cluster, load, rate)
            yield SYSTEM, load.read_back, read_back(cluster, load)
        with dev_cluster(setting.directory, setting.port) as cluster:
            append(cluster, load, *RETAIN)  # So that files are being recycled.
            yield SYSTEM, f"{load.name}-retain", append_beside_disk(cluster, load, rate, *RETAIN)


@contextmanager
def sustain(setting: Setting, _: System, load: Load) -> Iterator[Flow]:
    extents = ("--extent-size", setting.retained // EXTENTS_RETAINED, *ARCHIVE_DELAY)
    with dev_cluster(setting.directory, setting.port, *extents) as cluster:
        cluster.run("topic", "set", "bench", "--retain-size", setting.retained)
        seconds = setting.seconds + OVERRUN_SECONDS
        command = cluster.command("bench", "append", "--size", load.size, "--seconds", seconds)
        with running(command, stdout=subprocess.DEVNULL) as producer:

            def progress() -> Result:
                status = cluster.json("status")
                if producer.poll() or not status["archive"]:
                    raise RuntimeError(
                        f"the load or the cluster failed:\n{cluster.log.read_text()}"
                    )
                peak = cluster.largest_mib("VmHWM")
                return {**status["archive"], "records": status["tail"], "peak_mib": peak}

            yield Flow(cluster.data, setting.retained, progress)


PRODUCT = Product([SYSTEM], install, measure, sustain)
