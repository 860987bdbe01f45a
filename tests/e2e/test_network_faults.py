"""The log goes on when connections fall silent."""

import json
import re
import subprocess

import pytest
from harness import PATIENCE, json_lines, wait_until
from proxy import ANYONE


def test_an_isolated_leader_is_replaced_and_rejoins(new_cluster, new_workload):
    cluster = new_cluster(proxy=True)
    load = new_workload(cluster)
    old = cluster.leader()
    cluster.proxy.isolate(old)
    load.wait_for_progress()
    new = cluster.leader(among=cluster.others(old))
    cluster.proxy.heal()
    # Now there is no majority without the old leader.
    cluster.kill(new)
    load.check()


def test_clients_resume_exactly_after_half_open_connections(new_cluster, new_workload):
    cluster = new_cluster(proxy=True)
    load = new_workload(cluster)
    assert cluster.proxy.sever(load.producers[0]) > 0
    assert cluster.proxy.sever(load.subscriber) > 0
    load.wait_for_progress()
    # A node gives a silent reader a minute, which is too long to wait for here.
    wait_until(lambda: cluster.proxy.unnoticed(load.producers[0]) == 0)
    load.check()


@pytest.mark.parametrize("policy", ["mask", "replace"])
@pytest.mark.parametrize("cut", ["only sends", "only receives", "one link"])
def test_a_lasting_partition_is_worked_around_once(new_cluster, new_workload, policy, cut):
    cluster = new_cluster(proxy=True, policy=policy)
    load = new_workload(cluster)
    victim = 0 if cut == "one link" else cluster.leader()
    for other in [1] if cut == "one link" else cluster.others(victim):
        cluster.proxy.block(*((other, victim) if cut == "only sends" else (victim, other)))

    def upheavals():
        return len(re.findall("leads the ordering layer from|sealing", cluster.log()))

    def comes_to_rest():
        before = upheavals()
        for _ in range(50):
            load.wait_for_progress()
        return upheavals() == before

    wait_until(comes_to_rest)
    cluster.proxy.heal()
    load.check()


def test_an_isolated_leader_cannot_remove_its_peers(new_cluster):
    cluster = new_cluster(nodes=5, config="repair_delay = 1ms")
    site, leader = cluster.site, cluster.leader()
    others = cluster.others(leader)
    alone = ("--url", f"127.0.0.1:{site.port + leader}", "--timeout", "1s")
    site.append("t", b"one\n")
    before = site.status()["layout_version"]
    cluster.kill(*others)
    wait_until(lambda: "is down" in cluster.log())
    assert "majority" in site.error_of("node", "demote", others[0], *alone)
    assert (
        json.loads(site.run("status", "--json", *alone, status=1).stdout)["layout_version"]
        == before
    )

    cluster.start(*others)
    assert site.read("t") == b"one\n"
    assert all(node["votes"] for node in site.status()["nodes"])


def test_a_leader_that_was_paused_and_replaced_gives_no_stale_answer(new_cluster):
    cluster = new_cluster(proxy=True)
    site, leader = cluster.site, cluster.leader()
    site.append("t", b"old\n")
    cluster.pause(leader)
    cluster.proxy.partition([leader], cluster.others(leader))
    site.append("t", b"new\n")
    cluster.resume(leader)
    assert site.read("t", "--url", f"127.0.0.1:{site.port + leader}") == b"old\nnew\n"


def test_a_reader_does_not_pass_a_shard_that_it_cannot_hear(new_cluster):
    cluster = new_cluster(
        nodes=5,
        policy="replace",
        node_config=dict.fromkeys((3, 4), "roles = {storage}"),
        config="shard 0 { servers = {0, 1} }\nshard 1 { servers = {3, 4} }",
    )
    site = cluster.site
    for shard, line in [(0, b"a\n"), (1, b"late\n"), (0, b"b\n")]:
        site.append("t", line, "--shard", shard)
    cluster.pause(3, 4)
    follower = cluster.client("read", "t", "--follow", "--timeout", "100ms")
    result = site.run("read", "t", "--timeout", "3s", status=1)
    assert result.stdout in (b"", b"a\n")
    assert b"shard 1" in result.stderr
    assert follower.out.read_bytes() in (b"", b"a\n")
    cluster.resume(3)
    wait_until(lambda: follower.out.read_bytes() == b"a\nlate\nb\n")


@pytest.mark.parametrize("lost", ["batches", "replies"])
def test_appends_in_flight_to_a_server_that_dies_land_once(new_cluster, lost):
    cluster = new_cluster(proxy=True)
    site = cluster.site
    producer = cluster.client("append", "t", "--json", stdin=subprocess.PIPE)

    def send(number):
        producer.stdin.write(b"%d\n" % number)
        producer.stdin.flush()

    send(1)
    wait_until(lambda: producer.out.stat().st_size > 0)
    cluster.proxy.block(*((producer, ANYONE) if lost == "batches" else (ANYONE, producer)))
    for number in range(2, 7):
        send(number)
    if lost == "replies":
        wait_until(lambda: site.status()["tail"] >= 2)
    for node in cluster.nodes:
        cluster.restart(node)
    cluster.proxy.heal()
    producer.stdin.close()
    assert producer.wait(PATIENCE) == 0
    assert site.read("t") == b"1\n2\n3\n4\n5\n6\n"
    assert [ack["position"] for ack in json_lines(producer.out.read_bytes())] == [1, 2, 3, 4, 5, 6]
