"""etcd: its servers and its tuning."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from suite import Setting

from peers.driver import GO_MEMORY, Driver, Tuning, driving_in_go
from peers.install import go_driver, go_program, go_version
from peers.loads import Load
from peers.servers import HOST, NODES, client_port, cluster_port, three_servers
from peers.system import Flow, Product, Result, System

SERVER = "go.etcd.io/etcd/server/v3"
SYSTEM = System("etcd", "etcd", "synced on 2 of 3", syncs=True)

OPTIONS = [
    "--max-txn-ops=10000",
    f"--max-request-bytes={10 << 20}",
    f"--quota-backend-bytes={8 << 30}",
    "--log-level=error",
]
SUSTAINED_OPTIONS = [
    # By default compaction passes at most 100,000 keys a second, which is less than is appended.
    "--compaction-batch-limit=10000",
    "--compaction-sleep-interval=1ms",
    # These count entries, each here up to 1 MB. The defaults keep 5 GB in memory and 10 on disk.
    "--snapshot-count=1000",
    "--snapshot-catchup-entries=500",
    # A request times out after twice this and 5 s, and a large delete holds all others up.
    "--election-timeout=10000",
]
# Every key is indexed in memory, and each compaction visits them all.
RETAINED_MAX = 250_000_000

TUNING: Tuning = {
    "append-128": {"lanes": 4, "batch": 1000, "memory_gib": 2},
    "append-4k": {"lanes": 8, "batch": 250, "memory_gib": 4},
    "read-128": {"lanes": 4, "batch": 10_000},
    "read-4k": {"lanes": 2, "batch": 250},
    "steady": {"lanes": 2, "batch": 1000, "memory_gib": 1},
    "single": {"lanes": 1, "batch": 1},
    "shared": {"lanes": 2, "batch": 500},
    "separate": {"lanes": 1, "batch": 1},
}


def install() -> str:
    go_driver()
    go_program("etcd", SERVER)
    return f"etcd {go_version(SERVER)} with its own client"


@contextmanager
def start(setting: Setting, *options: str) -> Iterator[Driver]:
    members = [f"http://{HOST}:{cluster_port(setting, node)}" for node in NODES]

    def command(node: int, home: Path) -> list[object]:
        clients = f"http://{HOST}:{client_port(setting, node)}"
        return [
            *("env", *GO_MEMORY, go_program("etcd", SERVER), *OPTIONS, *options),
            f"--name={node}",
            f"--data-dir={home}/data",
            f"--listen-client-urls={clients}",
            f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={members[node]}",
            f"--initial-advertise-peer-urls={members[node]}",
            "--initial-cluster=" + ",".join(f"{other}={members[other]}" for other in NODES),
        ]

    with three_servers(setting, command) as servers, driving_in_go(servers, "etcd") as driver:
        yield driver


def measure(
    setting: Setting, _: list[System], loads: list[Load]
) -> Iterator[tuple[System, str, Result]]:
    for load in loads:
        with start(setting) as driver:
            for name, result in driver.measure(load, TUNING):
                yield SYSTEM, name, result


@contextmanager
def sustain(setting: Setting, _: System, load: Load) -> Iterator[Flow]:
    tuning = {**TUNING[load.name], "trim_period": 5}
    retained = min(setting.retained, RETAINED_MAX)
    with (
        start(setting, *SUSTAINED_OPTIONS) as driver,
        driver.sustain(load, tuning, setting.seconds, retained) as flow,
    ):
        yield flow


PRODUCT = Product([SYSTEM], install, measure, sustain)
