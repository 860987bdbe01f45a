"""Racing writers, a stale owner, a full disk, and readers that are killed or cut off."""

import os
import random
import signal
import subprocess

import pytest
from archive import KIB, MIB
from driver import Driver, event
from event_model import Model, without_log_positions
from event_workload import IMPATIENCE, EventWorkload
from harness import BUILD, PATIENCE, json_lines, wait_until
from partitions import (
    NO_BALANCING,
    await_new_owner,
    await_ready,
    bulky_events,
    move,
    partition_of,
)


def test_one_of_20_racing_appends_wins_and_its_retries_get_the_first_answer(new_cluster):
    cluster = new_cluster(config=NO_BALANCING)
    site = cluster.site
    writers = [Driver(site.spawn) for _ in range(20)]
    writers[0].append("s", [event("Opened", "seat")])
    requests = [
        {"events": [event("Booked", "seat", data=str(n))], "expect": {"seat": 1}, "key": f"key{n}"}
        for n in range(20)
    ]
    for writer in writers:
        writer.read("s")  # So that each is connected when the race begins.
    for writer, request in zip(writers, requests, strict=True):
        writer.send("append", store="s", **request)
    statuses = [writer.receive()["status"] for writer in writers]
    assert sorted(statuses) == ["conflict"] * 19 + ["ok"]
    winner, loser = (requests[statuses.index(status)] for status in ("ok", "conflict"))
    writers[0].append("s", [event("Later")])

    def retry():
        client = Driver(site.spawn)
        assert client.append("s", **winner) == 2
        assert client.attempt("append", store="s", **loser)["status"] == "conflict"
        assert [each["data"] for each in client.read("s")] == ["", winner["events"][0]["data"], ""]

    for writer in writers:
        writer.process.kill()
    owner = partition_of(site, "s")["owner"]
    cluster.kill(owner)
    retry()
    assert partition_of(site, "s")["owner"] != owner
    cluster.restart()
    retry()


@pytest.mark.parametrize("leads", [False, True])
def test_a_paused_owner_that_was_replaced_gives_no_stale_answer(new_cluster, leads):
    cluster = new_cluster(proxy=True, config=NO_BALANCING)
    site = cluster.site
    site.run("events", "append", "s", "--type", "First", "--tag", "x")
    leader = cluster.leader()
    old = leader if leads else cluster.others(leader)[0]
    move(site, "s", old)
    # It would wrongly refuse the second and accept the third, which holds up all behind it.
    calls = [
        ("read", {}),
        ("append", {"events": [event("Ahead")], "expect": {"x": 2}}),
        ("append", {"events": [event("Stale", "x")], "expect": {"x": 1}}),
    ]
    # These hear nothing of the new owner, and neither does the old one.
    stale = [Driver(cluster.client, 2 * IMPATIENCE) for _ in calls]
    for client in stale:
        wait_until(lambda c=client: c.attempt("read", store="s")["status"] == "ok")
    cluster.proxy.partition([client.process for client in stale], cluster.others(old))
    cluster.pause(old)
    cluster.proxy.partition([old], cluster.others(old))
    # By a new client: an append that reached the old owner would hold its reads back.
    await_new_owner(site, "s", old)
    fresh = Driver(site.spawn)
    assert fresh.append("s", [event("Second", "x")]) == 2

    cluster.resume(old)
    for client, (call, request) in zip(stale, calls, strict=True):
        assert client.attempt(call, store="s", **request)["status"] in ("unavailable", "unknown")

    cluster.proxy.heal()
    move(site, "s", old)
    assert [each["type"] for each in fresh.read("s", stream="x")] == ["First", "Second"]


# With five, the log still has room when the partition's servers have none.
@pytest.mark.parametrize("nodes", [1, 3, 5])
def test_a_full_disk_refuses_events_while_reads_go_on(new_cluster, nodes):
    cluster = new_cluster(nodes=nodes, shim=True, start=False, config="partition_memory = 16M")
    for node in cluster.nodes:
        cluster.faults(node).disk_bytes = 24 * MIB
    cluster.start()
    client, model = Driver(cluster.site.spawn), Model()

    def append_more():
        """The key settles one that is in doubt, as a call is that had to be sent again."""
        events = bulky_events(512 * KIB, len(model))
        answer = client.attempt("append", store="s", events=events, key=str(len(model)))
        if answer["status"] == "ok":
            model.extend(events)
        else:
            assert "the disk is full" in answer["error"]
        return answer["status"]

    def fill_and_read():
        wait_until(lambda: append_more() == "full", period=0)
        assert without_log_positions(client.read("s")) == model.events

    fill_and_read()
    assert len(model) > 0
    cluster.restart()
    fill_and_read()

    for node in cluster.nodes:
        cluster.faults(node).disk_bytes = 1024 * MIB
    wait_until(lambda: append_more() == "ok", period=0.1)
    assert without_log_positions(client.read("s")) == model.events


def test_an_owner_that_fills_up_hands_over_and_no_append_fails(new_cluster):
    cluster = new_cluster(shim=True, start=False, config=NO_BALANCING)
    cluster.faults(0).disk_bytes = 24 * MIB
    cluster.start()
    client, model = Driver(cluster.site.spawn), Model()
    model.extend([event("First")])
    client.append("s", [event("First")])
    move(cluster.site, "s", 0)
    await_ready(cluster.site)
    for seed in range(40):
        events = bulky_events(512 * KIB, seed)
        client.append("s", events)
        model.extend(events)
    assert partition_of(cluster.site, "s")["owner"] != 0
    assert without_log_positions(client.read("s")) == model.events


def test_followers_miss_and_repeat_nothing_across_failovers(new_cluster):
    cluster = new_cluster(config=NO_BALANCING)
    site = cluster.site
    selections = {
        (): {},
        ("--type", "Paid", "--from", 3): {"query": {"items": [{"types": ["Paid"]}]}, "start": 3},
        ("--stream", "account:1", "--from", 2): {"stream": "account:1", "start": 2},
    }

    def follow():
        command = ("events", "read", "s", "--follow", "--json")
        return [(site.spawn(*command, *args), selection) for args, selection in selections.items()]

    followers = follow()
    with EventWorkload(site, ["s"], patient=2) as workload:
        workload.wait_for_progress(20)
        followers += follow()
        for victim in (lambda: partition_of(site, "s")["owner"], cluster.leader):
            await_ready(site)
            node = victim()
            cluster.kill(node)
            await_new_owner(site, "s", node)
            workload.wait_for_progress(20)
            cluster.start(node)
    for follower, selection in followers:
        expected = workload.reader.read("s", **selection)
        wait_until(lambda f=follower, e=expected: f.out.read_bytes().count(b"\n") >= len(e))
        assert json_lines(follower.out.read_bytes()) == expected


def test_a_projection_of_a_store_that_is_killed_200_times_equals_a_fresh_replay(cluster):
    def project(target, *args, **options):
        program = BUILD / "tests" / "projection"
        return cluster.spawn("source", target, *args, program=program, **options)

    chance = random.Random(1)
    client, totals, total = Driver(cluster.spawn), Model(), 0
    last_words = set()
    # This one sleeps through it all, and then goes on from where it was.
    sleeper = project("killed", "--follow")
    client.append("source", [event("Viewed")])
    cluster.await_output(sleeper, sleeper.out, "appended")
    sleeper.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, sleeper.pid, os.WSTOPPED | os.WNOWAIT)
    with EventWorkload(cluster, ["neighbour"], patient=1):
        for life in range(200):
            projection = project("killed", "--follow", stdout=subprocess.PIPE)
            types = chance.choices(["Paid", "Viewed"], k=2)
            events = [event(type_, f"life:{life}", data=str(life)) for type_ in types]
            head = client.append("source", events)
            for _ in range(types.count("Paid")):
                total += life
                totals.extend([event("Total", f"life:{life}", data=str(total))])
            # Two more events make at least four more lines.
            lines = [projection.stdout.readline() for _ in range(chance.randint(1, 4))]
            assert all(lines), projection.err.read_text()
            projection.kill()
            last_words.add([*lines, *projection.stdout][-1])
            projection.wait(PATIENCE)
            projection.stdout.close()
    assert {b"appending\n", b"appended\n"} <= last_words
    sleeper.send_signal(signal.SIGCONT)
    cluster.await_output(sleeper, sleeper.out, "refused")

    for target in ("killed", "fresh"):
        projection = project(target)
        assert projection.wait(PATIENCE) == 0, projection.err.read_text()
        assert without_log_positions(client.read(target)) == totals.events
        assert cluster.answer("events", "upstream", target, "source") == [{"position": head}]
