"""Valkey streams: a primary, two replicas, and the tuning."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from suite import Setting

from peers.driver import Driver, Tuning, driving_in_go
from peers.install import PEERS, go_driver, go_version, run, tool
from peers.loads import Load
from peers.servers import HOST, client_port, three_servers
from peers.system import Flow, Product, Result, System

VERSION = "9.1.0"
PREFIX = PEERS / f"valkey-{VERSION}"
SERVER = PREFIX / "bin/valkey-server"
SYSTEM = System("valkey", "Valkey streams, syncing", "synced on 2 of 3", syncs=True)

CONFIG = f"""
bind {HOST}
appendonly yes
appendfsync always
save ""
auto-aof-rewrite-percentage 0
client-output-buffer-limit replica 0 0 0
repl-diskless-sync-delay 0
"""

TUNING: Tuning = {
    # The server reads 16 KiB from each connection between syncs, so many make a sync go further.
    "append-128": {"lanes": 16, "batch": 1000, "memory_gib": 2},
    "append-4k": {"lanes": 64, "batch": 16, "memory_gib": 6},
    "read-128": {"lanes": 2, "batch": 5000},
    "read-4k": {"lanes": 2, "batch": 500},
    "steady": {"lanes": 2, "batch": 1000},
    "single": {"lanes": 1, "batch": 1},
    "shared": {"lanes": 10, "batch": 100},
    "separate": {"lanes": 1, "batch": 1},
}
# Three copies are in memory, and a rewrite's fork may double each.
RETAINED_MAX = 1_000_000_000


def install() -> str:
    go_driver()
    if not SERVER.exists():
        micromamba = tool("micromamba", "to fetch Valkey from conda-forge")
        run(
            micromamba,
            "create",
            "-y",
            "-p",
            PREFIX,
            "-c",
            "conda-forge",
            f"valkey-server={VERSION}",
        )
    return f"Valkey {VERSION} with valkey-go {go_version('github.com/valkey-io/valkey-go')}"


@contextmanager
def start(setting: Setting, *options: object) -> Iterator[Driver]:
    def command(node: int, home: Path) -> list[object]:
        (home / "valkey.conf").write_text(CONFIG)
        role = ["--replicaof", HOST, client_port(setting, 0)] if node > 0 else []
        return [SERVER, "valkey.conf", "--port", client_port(setting, node), *role, *options]

    with three_servers(setting, command) as servers, driving_in_go(servers, "valkey") as driver:
        yield driver


def measure(
    setting: Setting, _: list[System], loads: list[Load]
) -> Iterator[tuple[System, str, Result]]:
    with start(setting) as driver:
        for load in loads:
            for name, result in driver.measure(load, TUNING):
                yield SYSTEM, name, result


@contextmanager
def sustain(setting: Setting, _: System, load: Load) -> Iterator[Flow]:
    # Only a rewrite frees the disk. It is put off until the file is as large as the others' logs.
    rewriting = (
        *("--auto-aof-rewrite-percentage", 100, "--auto-aof-rewrite-min-size", setting.retained),
        *("--rdbcompression", "no"),
    )
    tuning = {**TUNING[load.name], "trim_period": 0.1}
    retained = min(setting.retained, RETAINED_MAX)
    with (
        start(setting, *rewriting) as driver,
        driver.sustain(load, tuning, setting.seconds, retained) as flow,
    ):
        yield flow


PRODUCT = Product([SYSTEM], install, measure, sustain)
