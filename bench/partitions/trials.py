"""Each trial has a new cluster. A figure is named PART/ROW/COLUMN."""

import itertools
import os
import signal
import time
from collections.abc import Callable
from typing import Any

from cluster import Cluster, build, dev_cluster, program_figures
from extents import ON_DEMAND
from machine import await_true, bytes_fetched, evict, guarded
from peers.system import Result
from suite import Figures, Setting

from partitions.load import MILLISECOND, Period, appending, now, wait

# The manager then splits and moves nothing for its load.
LEFT_IN_PLACE = ("--split-load", 10**15)
STORE, STORES, WRITERS = "store-", 8, 64
MIDDLE = f"{STORE}{STORES // 2}"
WARM_UP_SECONDS, OUTAGE_SECONDS, AFTERMATH_SECONDS, UNDISTURBED_SECONDS = 1, 3, 1, 3
UNDISTURBED = "Undisturbed"
TAGGINGS = {"none": "No tag", "shared": "One shared tag", "unique": "A tag for each record"}
TAG_READS = {"rare": "A tag's 10 records", "last": "A tag's last record, among the oldest"}
FLOODERS, SMALL_MEMORY = 3000, "16M"  # Nearly as many as a client's window holds.


def named(row: str, result: Result) -> Figures:
    return ((f"{row}/{column}", value) for column, value in result.items())


def partitions(cluster: Cluster) -> list[Any]:
    return [each for each in cluster.json_lines("partition", "list") if each["table"] == "events"]


def await_ready(cluster: Cluster) -> list[Any]:
    def is_ready(each: Any) -> bool:
        return bool(each["owner_ready"] and each["standby_ready"] and each["target"] is None)

    await_true("every owner and standby", lambda: all(map(is_ready, partitions(cluster))))
    return partitions(cluster)


def leader(cluster: Cluster) -> int:
    return next(int(node["id"]) for node in cluster.json("status")["nodes"] if node["leader"])


def lose_owner(setting: Setting, sent: signal.Signals, leads: bool) -> Result:
    with (
        dev_cluster(setting.directory, setting.port, *LEFT_IN_PLACE) as cluster,
        appending(cluster, STORE, STORES, WRITERS, setting.stored) as record,
    ):
        (partition,) = await_ready(cluster)
        if (partition["owner"] == leader(cluster)) != leads:
            node = leader(cluster) if leads else partition["standby"]
            cluster.run("partition", "move", "events", MIDDLE, node)
        time.sleep(WARM_UP_SECONDS)
        (partition,) = await_ready(cluster)
        if (partition["owner"] == leader(cluster)) != leads:
            raise RuntimeError("the owner or the leader changed before the trial")
        pid, start = cluster.pids[partition["owner"]], now()
        os.kill(pid, sent)
        signalled = now()
        try:
            time.sleep(OUTAGE_SECONDS)
            end = now()
            # A longer outage must be measured too, so this waits for the stores to answer.
            cluster.run("events", "head", MIDDLE)
            time.sleep(AFTERMATH_SECONDS / 4)
        finally:
            if sent == signal.SIGSTOP:
                os.kill(pid, signal.SIGKILL)
    # An answer to an earlier call may have been on its way already.
    first = min(c.answered_at for c in record.calls if c.sent_at > signalled and c.status == 0)
    return record.figures((start, end)) | {"outage": (first - start) / MILLISECOND}


def failover(setting: Setting) -> Figures:
    for sent, leads in itertools.product((signal.SIGKILL, signal.SIGSTOP), (False, True)):
        row = f"{sent.name}, owner {'is' if leads else 'is not'} the ordering leader"
        yield from named(row, lose_owner(setting, sent, leads))


def changes(setting: Setting) -> Figures:
    periods: dict[str, Period] = {}
    took: dict[str, float] = {}
    with (
        dev_cluster(setting.directory, setting.port, *LEFT_IN_PLACE) as cluster,
        appending(cluster, STORE, STORES, WRITERS, setting.stored) as record,
    ):

        def change(row: str, action: str, *node: int) -> list[Any]:
            """Its period takes in the new standby's catching up, and a little more."""
            start = now()
            took[f"{row}/seconds"] = cluster.run("partition", action, "events", MIDDLE, *node)
            found = await_ready(cluster)
            periods[row] = start, wait(AFTERMATH_SECONDS)[1]
            return found

        await_ready(cluster)
        time.sleep(WARM_UP_SECONDS)
        periods[UNDISTURBED] = wait(UNDISTURBED_SECONDS)
        _, upper = change("Split", "split")
        _, upper = change("Move to the standby", "move", upper["standby"])
        (stranger,) = set(range(len(cluster.pids))) - {upper["owner"], upper["standby"]}
        change("Move to a node with no copy", "move", stranger)
        (_,) = change("Merge", "merge")
    yield from took.items()
    for row, period in periods.items():
        yield from named(row, record.figures(period))


def spreading(setting: Setting) -> Figures:
    def are_apart() -> bool:
        found = partitions(cluster)
        homes = [[each for each in found if each["low"] <= f"{STORE}{i}"][-1] for i in range(2)]
        return len({home["owner"] for home in homes if home["owner_ready"]}) == 2

    with (
        dev_cluster(setting.directory, setting.port) as cluster,
        appending(cluster, STORE, 2, WRITERS) as record,
    ):
        start = now()
        await_true("the stores to be on different servers", are_apart, period=0.1)
        end = now()
    yield from named("Two busy stores", record.figures((start, end)))
    yield "Two busy stores/seconds", (end - start) / 1e9


def drive_tags(cluster: Cluster, *args: object) -> Result:
    return program_figures("bench_tags", *args, CUTLOG_URL=cluster.url)


def lookups(setting: Setting) -> Figures:
    for records in (setting.tagged // 10, setting.tagged):
        with dev_cluster(setting.directory, setting.port, *ON_DEMAND) as cluster:
            drive_tags(cluster, "fill", "mixed", records)
            for command, title in TAG_READS.items():
                evict(cluster.data)
                before = bytes_fetched(cluster.pids)
                cold = drive_tags(cluster, command, records)
                fetched = (bytes_fetched(cluster.pids) - before) / cold["reads"]
                warm = drive_tags(cluster, command, records)
                result = {"cold": cold["ms"], "disk": fetched / 1e3, "warm": warm["ms"]}
                result["network"] = warm["network"] / 1e3
                yield from named(f"{title}, in {records:,}", result)


def tagging(setting: Setting) -> Figures:
    for kind, row in TAGGINGS.items():
        with dev_cluster(setting.directory, setting.port, *ON_DEMAND) as cluster:
            yield from named(row, drive_tags(cluster, "fill", kind, setting.tagged))


def fairness(setting: Setting) -> Figures:
    options = (*LEFT_IN_PLACE, "--partition-memory", SMALL_MEMORY)
    with (
        dev_cluster(setting.directory, setting.port, *options) as cluster,
        appending(cluster, "light-", 1, 1) as light,
    ):
        (partition,) = await_ready(cluster)
        alone = wait(setting.case_seconds / 2)
        yield "Light client, alone/memory", cluster.largest_mib("VmHWM")
        with appending(cluster, "flood-", 1, FLOODERS) as flood:
            flooded = wait(setting.case_seconds)
        yield "Light client, flooded/memory", cluster.largest_mib("VmHWM")
        if [each["owner"] for each in partitions(cluster)] != [partition["owner"]]:
            raise RuntimeError("the two clients did not keep to one server")
    yield from named("Light client, alone", light.figures(alone))
    yield from named("Light client, flooded", light.figures(flooded))
    yield from named(f"The flood, {FLOODERS:,} in flight", flood.figures(flooded))


SHORT_PARTS = {"failover": failover, "changes": changes, "spreading": spreading}
LONG_PARTS = {"lookups": lookups, "tagging": tagging, "fairness": fairness}
PARTS: dict[str, Callable[[Setting], Figures]] = {**SHORT_PARTS, **LONG_PARTS}


def measure(setting: Setting) -> Figures:
    build("bench_load", "bench_tags")
    with guarded(setting.directory):
        for part in setting.parts:
            start = time.monotonic()
            for _ in range(setting.trials if part in SHORT_PARTS else setting.rounds):
                yield from ((f"{part}/{name}", value) for name, value in PARTS[part](setting))
            print(f"{part}: {time.monotonic() - start:.0f} s", flush=True)
