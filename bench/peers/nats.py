"""NATS JetStream: its servers and its tuning."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from suite import Setting

from peers.driver import GO_MEMORY, Driver, Tuning, driving_in_go
from peers.install import go_driver, go_program, go_version
from peers.loads import Load
from peers.servers import HOST, NODES, client_port, cluster_port, three_servers
from peers.system import Flow, Product, Result, System

SERVER = "github.com/nats-io/nats-server/v2"
DEFAULT = System("nats", "NATS JetStream", "written on 2 of 3, not synced", syncs=False)
SYNCING = System("nats-sync", "NATS JetStream, syncing", "synced on 2 of 3", syncs=True)

FAST = {"publish": "fast", "flow": 500, "flows": 16}
TUNING: Tuning = {
    "append-128": FAST | {"lanes": 1, "batch": 50_000, "memory_gib": 2},
    "append-4k": FAST | {"lanes": 1, "batch": 4000, "flows": 4, "memory_gib": 5},
    "read-128": {"lanes": 1},
    "read-4k": {"lanes": 1},
    "steady": {"publish": "async", "lanes": 2, "batch": 1000, "memory_gib": 1},
    "single": {"publish": "sync", "lanes": 1, "batch": 1},
    "shared": FAST | {"lanes": 1, "batch": 1000},
    "separate": {"publish": "sync", "lanes": 1, "batch": 1},
}


def install() -> str:
    go_driver()
    go_program("nats-server", SERVER)
    return (
        f"nats-server {go_version(SERVER)} with nats.go {go_version('github.com/nats-io/nats.go')}"
    )


@contextmanager
def start(setting: Setting, system: System) -> Iterator[Driver]:
    def command(node: int, home: Path) -> list[object]:
        routes = [f"nats://{HOST}:{cluster_port(setting, other)}" for other in NODES]
        config = {
            "server_name": str(client_port(setting, node)),  # How the driver finds the leader.
            "listen": f"{HOST}:{client_port(setting, node)}",
            "jetstream": {"store_dir": str(home)}
            | ({"sync_interval": "always"} if system.syncs else {}),
            "cluster": {
                "name": "bench",
                "listen": f"{HOST}:{cluster_port(setting, node)}",
                "routes": routes,
            },
        }
        (home / "nats.conf").write_text(json.dumps(config, indent=1))
        return ["env", *GO_MEMORY, go_program("nats-server", SERVER), "--config", "nats.conf"]

    with three_servers(setting, command) as servers, driving_in_go(servers, "nats") as driver:
        yield driver


def measure(
    setting: Setting, systems: list[System], loads: list[Load]
) -> Iterator[tuple[System, str, Result]]:
    for system in systems:
        with start(setting, system) as driver:
            for load in loads:
                for name, result in driver.measure(load, TUNING):
                    yield system, name, result


@contextmanager
def sustain(setting: Setting, system: System, load: Load) -> Iterator[Flow]:
    with (
        start(setting, system) as driver,
        driver.sustain(load, TUNING[load.name], setting.seconds, setting.retained) as flow,
    ):
        yield flow


PRODUCT = Product([DEFAULT, SYNCING], install, measure, sustain)
