"""Partitions split, move, checkpoint and rebuild, by command and unaided, and lose nothing."""

import contextlib
import os
import pty
import re
import shutil

import pytest
from archive import MIB, await_release
from driver import Driver, event
from event_model import Model, without_log_positions
from event_workload import EventWorkload
from harness import PATIENCE, flip, wait_until
from partitions import (
    LITTLE_MEMORY,
    NO_BALANCING,
    await_ready,
    bulky_events,
    move,
    partition_of,
    partitions,
)


class Store:
    """Has one of each thing that a store keeps, and knows what it should hold."""

    def __init__(self, site, name="s"):
        self.site, self.name = site, name
        self.client, self.model = Driver(site.spawn), Model()
        self.keyed = {"events": [event("First", "lot:1")], "key": "once"}
        self.client.append(name, **self.keyed)
        self.model.extend(self.keyed["events"])
        site.run("events", "append", name, "--upstream", "source=7")
        site.run("events", "save", name, "aggregate", 1, "state")

    def grow(self, size):
        events = bulky_events(size, f"{self.name} {len(self.model)}")
        self.client.append(self.name, events)
        self.model.extend(events)

    def check(self):
        by_type = {"query": {"items": [{"types": ["First"]}]}}
        for selection in ({}, {"stream": "lot:1", "backwards": True}, by_type):
            found = without_log_positions(self.client.read(self.name, **selection))
            assert found == self.model.read(len(self.model), **selection)
        assert self.client.append(self.name, **self.keyed) == 1
        assert self.site.run("events", "upstream", self.name, "source").stdout == b"7\n"
        assert self.site.run("events", "load", self.name, "aggregate").stdout == b"state"
        version = self.model.version("lot:1", len(self.model))
        self.model.extend(more := [event("Checked", "lot:1")])
        assert self.client.append(self.name, more, expect={"lot:1": version}) == len(self.model)


def stranger_to(cluster, name):
    """A node that has none of the name's partition."""
    await_ready(cluster.site)
    partition = partition_of(cluster.site, name)
    return next(n for n in cluster.nodes if n not in (partition["owner"], partition["standby"]))


def ranges(site):
    return [(each["low"], each["high"]) for each in partitions(site)]


@pytest.mark.parametrize("nodes", [1, 3])
def test_splits_moves_and_merges_under_load_fail_no_request(new_cluster, nodes):
    site = new_cluster(nodes=nodes, config=NO_BALANCING).site
    with EventWorkload(site, ["a", "m", "z"]) as workload:
        for turn in range(3):
            for name in ("m", "z"):
                site.run("partition", "split", "events", name)
                [moved] = site.answer("partition", "move", "events", name, (turn + 1) % nodes)
                assert (moved["low"], moved["owner"]) == (name, (turn + 1) % nodes)
                workload.wait_for_progress()
            assert ranges(site) == [("", "m"), ("m", "z"), ("z", "")]
            site.run("partition", "move", "events", "a", (turn + 2) % nodes)
            for name in ("m", "z"):
                site.run("partition", "merge", "events", name)
            assert ranges(site) == [("", "")]
        workload.wait_for_progress()
    assert (partitions(site)[0]["standby"] is None) == (nodes == 1)


def test_two_busy_stores_end_up_on_different_servers_unaided(site):
    site.dev("--split-load", 10)
    with EventWorkload(site, ["left", "right"], patient=1) as workload:
        workload.wait_for_progress()

        def are_apart():
            return len({each["owner"] for each in partitions(site) if each["load"] > 0}) == 2

        wait_until(are_apart, period=0.1)
        assert ranges(site) == [("", "right"), ("right", "")]
        workload.wait_for_progress()


def test_a_large_partition_splits_unaided(site):
    site.dev("--split-size", "3M", "--partition-memory", "16M", "--split-load", 10**9)
    stores = [Store(site, name) for name in "abcd"]
    for store in stores * 2:
        store.grow(MIB)
    wait_until(lambda: len(partitions(site)) > 1, period=0.1)
    assert {low for low, _ in ranges(site)} <= {"", "b", "c", "d"}
    for store in stores:
        store.check()


def test_checkpoints_replace_each_other_and_new_servers_restore_from_them(new_cluster):
    cluster = new_cluster(config=NO_BALANCING + LITTLE_MEMORY + "split_size = 16M\n")
    site = cluster.site
    store = Store(site)

    def first_of_checkpoints():
        return site.records("$checkpoints", "--limit", 1)[0]["position"]

    def restore_on_a_new_server():
        node = stranger_to(cluster, "s")
        cluster.kill(node)
        shutil.rmtree(cluster.directory(node) / "partitions", ignore_errors=True)
        cluster.start(node)
        move(site, "s", node)
        assert "from its checkpoint" in cluster.processes[node].err.read_text()
        store.check()

    site.append("plain", b"before\n")
    for _ in range(3):
        store.grow(MIB)
    old = wait_until(lambda: partition_of(site, "s")["checkpoint"], period=0.1)
    oldest_record = first_of_checkpoints()
    for _ in range(6):
        store.grow(MIB)
    wait_until(lambda: partition_of(site, "s")["checkpoint"] > old, period=0.1)
    wait_until(lambda: first_of_checkpoints() > oldest_record, period=0.1)
    site.append("plain", b"after\n")

    def assert_no_gaps():
        whole = site.run("read")
        assert (whole.stderr, whole.stdout.count(b"\n")) == (b"", len(store.model) + 2)

    assert_no_gaps()
    store.grow(MIB // 8)
    restore_on_a_new_server()
    site.run("topic", "archive")
    restore_on_a_new_server()
    assert_no_gaps()


def test_a_lone_node_rebuilds_its_deleted_or_damaged_partitions_from_the_log(new_cluster):
    cluster = new_cluster(nodes=1, config=LITTLE_MEMORY)
    directory = cluster.directory(0) / "partitions"
    store = Store(cluster.site)

    def survives(damage):
        cluster.kill()
        damage()
        cluster.start()
        store.check()

    def flip_a_bit_in_each(pattern):
        for file in directory.glob(pattern):
            if size := file.stat().st_size:
                flip(file, size // 2)

    def has_met_damage():
        for _ in range(5):
            store.grow(MIB)
        survives(lambda: flip_a_bit_in_each("*.sst"))
        return "will be rebuilt" in cluster.log()

    # Until the note of what the files hold is flushed too, a restart does not even read them.
    wait_until(has_met_damage)
    survives(lambda: flip_a_bit_in_each("MANIFEST-*"))
    survives(lambda: shutil.rmtree(directory))


def drain_on_a_terminal(site, node):
    """Returns the progress that it showed."""
    screen, terminal = pty.openpty()
    assert site.spawn("node", "drain", node, stderr=terminal).wait(PATIENCE) == 0
    os.close(terminal)
    shown = b""
    with open(screen, "rb", buffering=0) as output, contextlib.suppress(OSError):
        while more := output.read(4096):
            shown += more
    return shown.decode()


def test_a_drained_owner_gives_up_its_partitions_and_fails_no_request(new_cluster):
    cluster = new_cluster(nodes=4, config=NO_BALANCING)
    site = cluster.site
    # Each takes several steps to move, so the drain is seen with some of them left.
    for name in "bcdefghm":
        site.run("partition", "split", "events", name)
    with EventWorkload(site, ["a", "z"], patient=2) as workload:
        workload.wait_for_progress()
        owner = partition_of(site, "z")["owner"]
        assert re.search(r"still has .* [1-9] partitions?,", drain_on_a_terminal(site, owner))
        for each in partitions(site):
            assert owner not in (each["owner"], each["standby"], each["target"])
        cluster.kill(owner)
        workload.wait_for_progress()


def test_a_node_gets_back_the_space_of_a_partition_that_has_left_it(new_cluster):
    cluster = new_cluster(config=NO_BALANCING + LITTLE_MEMORY)
    store = Store(cluster.site)
    store.grow(4 * MIB)
    await_ready(cluster.site)
    leaver = partition_of(cluster.site, "s")["standby"]

    def stored_bytes():
        with contextlib.suppress(FileNotFoundError):
            tables = (cluster.directory(leaver) / "partitions").glob("*.sst")
            return sum(table.stat().st_size for table in tables)
        return MIB

    wait_until(lambda: stored_bytes() > MIB)
    move(cluster.site, "s", stranger_to(cluster, "s"))
    wait_until(lambda: stored_bytes() < MIB // 8)
    store.check()


def test_a_trim_of_the_whole_log_leaves_events_alone(new_cluster):
    cluster = new_cluster(config=NO_BALANCING)
    site = cluster.site
    store = Store(site)
    for _ in range(3):
        site.append("plain", b"doomed\n")
        store.grow(MIB // 8)
    site.run("trim", "--before", site.status()["tail"] + 1)
    assert site.read("plain") == b""
    assert site.records("events/") == site.records("events/s") != []
    store.check()
    move(site, "s", stranger_to(cluster, "s"))
    store.check()

    site.run("topic", "archive")
    await_release(site)
    site.run("trim", "--before", site.status()["tail"] + 1)
    store.check()
    cluster.kill()
    for node in cluster.nodes:
        shutil.rmtree(cluster.directory(node) / "partitions")
    cluster.start()
    store.check()


def test_users_cannot_change_the_topic_of_a_store(cluster):
    store = Store(cluster)
    for topic in ("events/s", "events/new", "$events/s"):
        assert "reserved" in cluster.error_of("append", topic, stdin=b"2 Forged\tdata\n")
        answer = store.client.attempt("records", events=[event("plain"), event(topic)])
        assert (answer["status"], "reserved" in answer["error"]) == ("invalid", True)
    for command in (
        ("trim", "events/s", "--before", 2),
        ("topic", "delete", "events/s"),
        ("topic", "drop", "events/s", 1),
        ("topic", "set", "events/s", "--retain-age", "1s"),
    ):
        assert "reserved" in cluster.error_of(*command)
    assert cluster.read("plain") == b""
    assert len(cluster.records("events/s")) == 1
    store.check()


def test_the_partition_commands(cluster):
    assert cluster.answer("partition", "list") == []
    assert b"tables" not in cluster.run("status").stdout
    cluster.run("partition", "split", "events", "shop")
    cluster.run("partition", "move", "tags", "", 2)
    await_ready(cluster)
    listed = cluster.answer("partition", "list")
    assert [(each["table"], each["low"], each["high"]) for each in listed] == [
        ("events", "", "shop"),
        ("events", "shop", ""),
        ("tags", "", ""),
    ]
    keys = "table low high owner standby target owner_ready standby_ready load bytes checkpoint"
    assert list(listed[2]) == keys.split()
    assert (listed[2]["owner"], listed[2]["target"], listed[2]["checkpoint"]) == (2, None, 0)
    rows = [line.split() for line in cluster.run("partition", "list").stdout.decode().splitlines()]
    assert [row[:3] for row in rows[:3]] == [
        ["TABLE", "LOW", "HIGH"],
        ["events", "-", "shop"],
        ["events", "shop", "-"],
    ]
    assert b"tables  events in 2 partitions, tags in 1 partition\n" in cluster.run("status").stdout
    assert cluster.status()["partitions"] == 3

    for status, complaint, *args in [
        (3, "already", "split", "events", "shop"),
        (3, "none is below", "merge", "events", "a"),
        (1, 'the tables are "events" and "tags"', "split", "blobs", "a"),
        (1, "there is no node 9", "move", "events", "a", 9),
        (1, "limit", "split", "events", "x" * 256),
        (2, "a node's number", "move", "events", "a", "two"),
        (2, "give the name", "split", "events"),
    ]:
        assert complaint in cluster.error_of("partition", *args, status=status)
