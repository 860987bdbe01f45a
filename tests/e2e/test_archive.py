"""Readers cannot tell whether a record is in the hot log or in an extent."""

import re
import subprocess

import pytest
from archive import (
    KIB,
    MIB,
    await_release,
    await_tidy,
    bytes_on_disk,
    codes,
    extents,
    noise,
    state,
    text,
    topics,
)
from harness import PATIENCE, wait_until


def queries(records):
    """`records` are those of topic "a". Its 2nd and 250th are in the middle of batches."""
    middle, early, late = records[249]["position"], records[100]["time"], records[400]["time"]
    return [
        ("--from", records[1]["position"]),
        ("--from", middle, "--limit", 1),
        ("a",),
        ("b",),
        ("no such topic",),
        ("a", "--from", middle),
        ("b", "--from", middle, "--limit", 7),
        ("--tag", "round:2"),
        ("a", "--tag", "round:3", "--tag", "both"),
        ("--since", late),
        ("--since", early, "--until", late),
        ("b", "--since", early, "--until", late),
        ("a", "--until", early),
        ("a", "--since", "2200-01-01"),
    ]


def without_archived_counts(site):
    return [t | {"archived_records": 0, "archived_bytes": 0} for t in topics(site).values()]


@pytest.mark.parametrize(
    ("nodes", "shards", "code"), [(1, 1, "1 copy"), (3, 3, "3 copies"), (6, 2, "RS(4,2)")]
)
def test_every_read_is_the_same_after_archiving(site, nodes, shards, code):
    site.dev("--nodes", nodes, "--shards", shards, "--no-archive", "--extent-size", "4M")
    site.run_program("tests/archive_test")
    for turn in range(6):
        tags = ("--tag", f"round:{turn}", "--tag", "both")
        site.append("a", text(99, f"a{turn}") + b"\n", "--shard", turn % shards, *tags)
        site.append("b", noise(30 * KIB, turn), "--shard", (turn + 1) % shards, *tags[:2])
    whole, listed, a = site.read("--json"), without_archived_counts(site), site.records("a")
    answers = {query: site.records(*query) for query in queries(a)}
    assert site.records("a", "--consumer", "c", "--limit", 150) == a[:150]
    assert extents(site) == []

    site.run("topic", "archive")
    assert codes(site) == {code}
    assert len(extents(site)) > 1
    site.run_program("tests/archive_test")
    assert site.read("--json") == whole
    assert without_archived_counts(site) == listed
    for query, answer in answers.items():
        assert site.records(*query) == answer, query

    [position] = site.append("a", b"hot\n")
    *archived, hot = site.records("a", "--consumer", "c")
    assert (archived, hot["position"]) == (a[150:], position)
    site.stop_dev()
    site.dev()
    assert site.records("a") == [*a, hot]


def test_readers_cross_between_the_hot_log_and_extents(site):
    site.dev("--no-archive", "--extent-size", "8M")
    # Much more than a reader holds in memory.
    first, second = (text(50000, label * 1000) for label in "ab")
    site.run("append", "t", stdin=first)
    overtaken = site.spawn("read", "t", stdout=subprocess.PIPE)
    start = overtaken.stdout.read(100)
    site.run("topic", "archive")

    follower = site.spawn("read", "t", "--follow", stdout=subprocess.PIPE)
    assert follower.stdout.read(100) == start
    assert start + overtaken.stdout.read() == first
    assert overtaken.wait(PATIENCE) == 0
    site.run("append", "t", stdin=second)
    archiver = site.spawn("topic", "archive")
    assert start + follower.stdout.read(len(first + second) - 100) == first + second
    site.append("t", b"live\n")
    assert follower.stdout.readline() == b"live\n"
    assert archiver.wait(PATIENCE) == 0


def test_archiving_goes_on_by_itself_under_load(new_cluster, new_workload):
    cluster = new_cluster(nodes=4, config="extent_size = 64K\narchive_delay = 10ms")
    site = cluster.site
    load = new_workload(cluster, rate=400)
    wait_until(lambda: state(site)["extents"] >= 10 and "RS(2,2)" in codes(site))
    late = site.spawn("read", "--follow", "--json")
    cluster.restart(cluster.leader())
    mark = site.status()["tail"]
    wait_until(lambda: state(site)["position"] > mark)
    load.check()
    whole = site.read("--json")
    wait_until(lambda: late.out.stat().st_size >= len(whole) or late.poll() is not None)
    assert late.out.read_bytes() == whole


def test_old_records_are_archived_and_finalized_shards_released(site):
    site.dev("--extent-age", "100ms", "--archive-delay", "10ms")
    lines = text(20000, "GET /index.html HTTP/1.1 200")
    site.run("append", "t", stdin=lines)
    closed, successor = site.answer("shard", "finalize", 0)
    wait_until(lambda: [shard["shard"] for shard in site.shards()] == [successor["shard"]])
    await_release(site)
    await_tidy(site)
    archive = state(site)
    assert (archive["position"], archive["lag"]) == (closed["last"] + 1, 0)
    assert archive["records_ever"] == 20000
    assert bytes_on_disk(site) < len(lines), "three compressed copies are less than one plain"
    assert site.read("t") == lines


def test_young_records_are_archived_only_on_demand(site):
    site.dev("--nodes", 1, "--extent-size", "64K", "--archive-delay", "1h")
    site.run("append", "t", stdin=noise(MIB))
    # Once retention has acted on a later record, the cluster has had its chance to archive.
    site.run("topic", "set", "brief", "--retain-age", "100ms")
    [tail] = site.append("brief", b"gone soon\n")
    wait_until(lambda: topics(site)["brief"]["records"] == 0)
    assert (state(site)["extents"], state(site)["lag"]) == (0, tail)
    [archive] = site.answer("topic", "archive", "t")
    assert (archive["position"], archive["lag"]) == (tail + 1, 0)


def whole_log(site):
    """The positions that a read gives, and those that it reports as gaps."""
    result = site.run("read", "--json")
    gaps = re.findall(rb"positions (\d+) to (\d+) are trimmed", result.stderr)
    assert b"more gaps" not in result.stderr
    return (
        [int(position) for position in re.findall(rb'"position":(\d+)', result.stdout)],
        [position for first, last in gaps for position in range(int(first), int(last) + 1)],
    )


def test_trims_and_drops_leave_the_same_gaps_before_and_after(site):
    site.dev("--no-archive")
    for topic in "abab":
        site.append(topic, text(10, topic))

    def check(first, gone, first_of_b):
        kept = [position for position in range(first, 41) if position not in gone]
        assert whole_log(site) == (kept, gone)
        for topic, parity in (("a", 0), ("b", 1)):
            own = [position for position in kept if (position - 1) // 10 % 2 == parity]
            assert [record["position"] for record in site.records(topic)] == own
            assert topics(site)[topic]["records"] == len(own)
        assert f"the first position left is {first}" in site.error_of("read", "--from", first - 1)
        assert f"left is {first_of_b}" in site.error_of("read", "b", "--from", first_of_b - 1)

    site.run("trim", "--before", 3)
    site.run("trim", "b", "--before", 14)
    site.run("topic", "drop", "a", 5, "29-32")
    check(3, [5, 11, 12, 13, 29, 30], 14)
    site.run("topic", "archive")
    check(3, [5, 11, 12, 13, 29, 30], 14)

    site.run("trim", "--before", 7)
    site.run("trim", "b", "--before", 16)
    site.run("topic", "drop", "b", "35-36")
    check(7, [11, 12, 13, 14, 15, 29, 30, 35, 36], 16)
    site.stop_dev()
    site.dev()
    check(7, [11, 12, 13, 14, 15, 29, 30, 35, 36], 16)


@pytest.mark.parametrize("how", ["trim", "drop"])
def test_a_mostly_dead_extent_is_rewritten_and_a_dead_one_deleted(site, how):
    site.dev("--extent-age", "1h", "--archive-delay", "50ms")
    site.append("kept", noise(50 * KIB, 1))
    *dead, last = site.append("t", noise(MIB))
    site.run("topic", "archive")
    before, kept, survivor = state(site), site.records("kept"), site.records("t", "--from", last)
    if how == "trim":
        site.run("trim", "t", "--before", last)
    else:
        site.run("topic", "drop", "t", f"{dead[0]}-{dead[-1]}")
    wait_until(lambda: state(site)["disk_bytes"] < before["disk_bytes"] / 4)
    await_tidy(site)
    assert site.records() == kept + survivor
    assert site.records("t") == survivor

    for topic in ("kept", "t"):
        site.run("topic", "delete", topic)
    wait_until(lambda: extents(site) == [])
    await_tidy(site)
    assert site.read() == b""


@pytest.mark.parametrize("how", ["trim", "drop"])
def test_a_few_large_records_are_reclaimed_while_other_topics_are_deleted(site, how):
    site.dev("--nodes", 1, "--archive-delay", "500ms")
    first, *_, last = site.append("t", noise(MIB).replace(b"\n", b"") + b"\n" + noise(4001))
    site.append("other", text(1000))
    site.append("t", text(1000))
    site.run("topic", "archive")
    before = state(site)["disk_bytes"]
    if how == "trim":
        site.run("trim", "t", "--before", last)
    else:
        site.run("topic", "drop", "t", first)

    def has_shrunk():
        [position] = site.append("passing", b"x\n")
        site.run("trim", f"new-{position}", "--before", position)
        return state(site)["disk_bytes"] < before / 4

    wait_until(has_shrunk)
    assert len(site.records("t")) == 1001


def test_small_neighbours_are_merged(site):
    site.dev("--extent-age", "1h", "--archive-delay", "50ms")
    for turn in range(8):
        site.append(f"t{turn % 3}", text(20, f"turn {turn}"))
        records = site.records()
        site.run("topic", "archive")
    wait_until(lambda: len(extents(site)) == 1)
    await_tidy(site)
    assert [(e["first"], e["last"]) for e in extents(site)] == [(1, 160)]
    assert site.records() == records
    assert site.records("t1") == [record for record in records if record["topic"] == "t1"]
