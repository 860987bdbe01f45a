"""Concurrent reads and conditional appends are linearizable, whatever happens to the nodes."""

import pytest
from archive import MIB
from driver import Driver
from event_workload import EventWorkload
from harness import wait_until
from partitions import (
    LITTLE_MEMORY,
    NO_BALANCING,
    await_new_owner,
    await_ready,
    bulky_events,
    move,
    partition_of,
    partitions,
)

STORES = ["a", "m", "z"]


def assert_every_outcome_occurred(workload):
    expected = {(kind, "ok") for kind in ("read", "append", "fail_if", "expect")}
    expected |= {("fail_if", "conflict"), ("expect", "conflict")}
    wait_until(lambda: expected <= set(workload.outcomes()), period=0.1)


def lose_for_a_while(cluster, workload, node, stop, start):
    """The stores go on without it, which shows that it was replaced in whatever it did."""
    stop(node)
    workload.wait_for_progress()
    wait_until(lambda: all(each["owner"] != node for each in partitions(cluster.site)))
    start(node)
    workload.wait_for_progress()


def freeze_until_an_unknown_append_lands(cluster, workload):
    def unknown():
        operations = workload.operations()
        return {
            op["request"]["events"][0]["data"] for op in operations if op["status"] == "unknown"
        }

    def has_landed():
        others, before = cluster.others(partition_of(cluster.site, "m")["owner"]), len(unknown())
        cluster.pause(*others)
        wait_until(lambda: len(unknown()) >= before + 2, period=0.05)
        cluster.resume(*others)
        workload.wait_for_progress()
        return unknown() & {e["data"] for store in STORES for e in workload.reader.read(store)}

    wait_until(has_landed)


def reshape(site, workload, change, name, lows):
    site.run("partition", change, "events", name)
    assert [each["low"] for each in partitions(site)] == lows
    workload.wait_for_progress()


@pytest.mark.parametrize("fault", ["kill", "pause"])
def test_histories_are_linearizable_through_faults_splits_merges_and_moves(new_cluster, fault):
    cluster = new_cluster(config=NO_BALANCING)
    site = cluster.site
    fault = (cluster.kill, cluster.start) if fault == "kill" else (cluster.pause, cluster.resume)
    with EventWorkload(site, STORES, patient=4, impatient=2) as workload:
        workload.wait_for_progress()
        reshape(site, workload, "split", "m", ["", "m"])
        lose_for_a_while(cluster, workload, partition_of(site, "m")["owner"], *fault)

        reshape(site, workload, "split", "z", ["", "m", "z"])
        for node, store in enumerate(STORES):
            move(site, store, node)
        lose_for_a_while(cluster, workload, cluster.leader(), *fault)

        await_ready(site)
        reshape(site, workload, "merge", "m", ["", "z"])
        freeze_until_an_unknown_append_lands(cluster, workload)
        cluster.restart()
        workload.wait_for_progress()
        assert_every_outcome_occurred(workload)
    assert any(status == "unknown" for _, status in workload.outcomes())


def begin(site, *change):
    """Returns at the first sign of it in the layout."""
    version = site.status()["layout_version"]
    command = site.spawn("partition", *change)
    wait_until(lambda: site.status()["layout_version"] > version or command.poll() is not None, 0)


def test_histories_are_linearizable_when_an_owner_dies_as_its_partition_changes(new_cluster):
    cluster = new_cluster(config=NO_BALANCING)
    site = cluster.site
    with EventWorkload(site, STORES) as workload:
        for change in ("split", "move", "merge"):
            workload.wait_for_progress()
            await_ready(site)
            owner = partition_of(site, "m")["owner"]
            target = cluster.others(owner)[:1] if change == "move" else []
            begin(site, change, "events", "m", *target)
            cluster.kill(owner)
            await_new_owner(site, "m", owner)
            cluster.start(owner)
        workload.wait_for_progress()


@pytest.mark.parametrize("nodes", [1, 3])
def test_a_power_cut_of_all_nodes_loses_no_acknowledged_event(new_cluster, nodes):
    cluster = new_cluster(nodes=nodes, shim=True, config=NO_BALANCING + LITTLE_MEMORY)
    client = Driver(cluster.site.spawn)
    with EventWorkload(cluster.site, STORES) as workload:
        for seed in (None, 1, 2):
            workload.wait_for_progress()
            # So that RocksDB has flushed some of what it holds, and is flushing more.
            bulk = bulky_events(5 * MIB // 2, str(seed))
            head = client.append("bulk", bulk)
            cluster.power_cut(seed=seed)
            cluster.start()
            kept = client.read("bulk", start=head - len(bulk) + 1)
            assert [each["data"] for each in kept] == [each["data"] for each in bulk]
        workload.wait_for_progress()
