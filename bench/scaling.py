"""What more shards cost: the ordering layer under emulated ones, and real storage servers."""

import json
import os
import statistics
import subprocess
from typing import Any

from cluster import CUTLOG, cluster_with_roles
from suite import Figures, Setting

POINT_SECONDS = 2
SWEEPS = {
    "shards": "shards=100,1000,3500,7000,10000,14000,20000,30000 --baseline",
    "writes": "writes=15,150,1500,15000,150000,1500000,15000000",
    "tree": "shards=2,8,16,32,48,64,96,128 --emulate servers --fan-out 2",
}
SWEPT_FIGURES = ("p50_us", "p99_us", "emulated_writes_per_s", "cpu_cores", "cpu_us_per_cut")
SHARD_COUNTS = (1, 2, 4, 8)
PACED_RATE = 100
VOTERS = COPIES = 3


def run_cuts(setting: Setting, *options: object) -> list[dict[str, Any]]:
    environment = {**os.environ, "TMPDIR": str(setting.directory)}
    command = [CUTLOG, "bench", "cuts", "--json", *map(str, options)]
    # A sweep may end beyond the point where the layer breaks.
    output = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=False).stdout
    points = [point for point in map(json.loads, output.splitlines()) if not point["error"]]
    if not points:
        raise RuntimeError(f"no figures from {' '.join(command)}")
    return points


def cuts(setting: Setting) -> Figures:
    for name, value in run_cuts(setting)[0].items():
        if isinstance(value, float):
            yield f"emulated, default setup: {name}", value


def sweeps(setting: Setting) -> Figures:
    """The tables and plots that are left are the last round's."""
    for name, options in SWEEPS.items():
        stem, swept = setting.output / f"cuts-{name}", options.partition("=")[0]
        files = ("--csv", stem.with_suffix(".csv"), "--svg", stem.with_suffix(".svg"))
        points = run_cuts(setting, "--seconds", POINT_SECONDS, *files, "--sweep", *options.split())
        for point in points:
            for figure in SWEPT_FIGURES:
                if point[figure] is not None:  # The sequencer makes no cuts.
                    yield f"{name} {point[swept]}, {point['system']}: {figure}", point[figure]


def shards(setting: Setting) -> Figures:
    """Each shard has three servers of its own, and one producer."""
    for count in SHARD_COUNTS:
        roles = ["ordering"] * VOTERS + ["storage"] * (COPIES * count)
        loads = {
            "128 B, paced": ("--rate", PACED_RATE * count, "--seconds", 3),
            "64 KiB, paced": ("--rate", PACED_RATE * count, "--seconds", 3, "--size", "64K"),
            "128 B, flat out": ("--seconds", 2),
        }
        with cluster_with_roles(setting.directory, setting.port, roles) as cluster:
            for name, options in loads.items():
                cluster.json("bench", "append", "--producers", count, *options, "--seconds", 1)
                before = cluster.cpu_seconds()
                result = cluster.json("bench", "append", "--producers", count, *options)
                used = [now - then for now, then in zip(cluster.cpu_seconds(), before, strict=True)]
                cost = statistics.mean(used[VOTERS:]) / (result["records"] / count)
                yield f"{name}, {count} shards: a server's ns a record", cost * 1e9
