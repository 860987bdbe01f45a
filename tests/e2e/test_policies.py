"""Each policy, under the loss of any node."""

import subprocess

import pytest
from harness import BUILD, PATIENCE, wait_until


def open_shards(cluster):
    return [s for s in cluster.site.shards() if s["state"] == "open"]


@pytest.mark.parametrize("policy", ["finalize", "replace"])
@pytest.mark.parametrize("fault", ["kill", "pause"])
def test_a_shard_moves_away_from_each_of_its_servers(new_cluster, new_workload, policy, fault):
    cluster = new_cluster(policy=policy)
    load = new_workload(cluster, append_args=lambda p: ("--shard", 0) if p == 0 else ())
    for node in cluster.nodes:
        getattr(cluster, fault)(node)
        load.wait_for_progress()
        (shard,) = open_shards(cluster)
        assert node not in shard["servers"]
        (cluster.start if fault == "kill" else cluster.resume)(node)
    assert (shard["shard"] == 0) == (policy == "replace")
    load.check()


@pytest.mark.parametrize("policy", ["mask", "finalize", "replace"])
def test_two_of_five_are_lost_at_once(new_cluster, new_workload, policy):
    cluster = new_cluster(nodes=5, failures=2, policy=policy)
    load = new_workload(cluster)
    leader = cluster.leader()
    cluster.kill(leader, cluster.others(leader)[0])
    load.check()


@pytest.mark.parametrize("policy", ["mask", "finalize", "replace"])
def test_missing_copies_are_made_elsewhere(new_cluster, new_workload, policy):
    servers = "{3, 4, 0}" if policy == "mask" else "{3, 4}"
    cluster = new_cluster(
        nodes=6,
        policy=policy,
        node_config=dict.fromkeys((3, 4, 5), "roles = {storage}"),
        config=f"repair_delay = 100ms\nshard 0 {{ servers = {servers} }}",
    )
    load = new_workload(cluster)
    for node in (3, 4):
        cluster.kill(node)
        wait_until(lambda n=node: all(n not in s["servers"] for s in cluster.site.shards()))
    cluster.kill(0)
    load.check()


def test_with_no_server_to_spare_appends_are_refused_until_one_returns(new_cluster):
    roles = {**dict.fromkeys((0, 1, 2), "roles = {ordering}"), 3: "roles = {storage}"}
    cluster = new_cluster(nodes=5, policy="replace", node_config={**roles, 4: roles[3]})
    site = cluster.site
    site.append("t", b"one\n")
    cluster.kill(4)
    wait_until(lambda: "node 4 is down" in cluster.log())
    assert "was not stored" in site.error_of("append", "t", "--timeout", "500ms", stdin=b"no\n")
    cluster.start(4)
    site.append("t", b"two\n")
    assert site.read("t") == b"one\ntwo\n"


@pytest.mark.parametrize("fault", ["kill", "pause"])
def test_the_tree_is_routed_around_lost_aggregators(new_cluster, new_workload, fault):
    cluster = new_cluster(
        nodes=5,
        node_config={3: "roles = {aggregator}", 4: "roles = {aggregator} parent = 3"},
        config="shard 0 { servers = {0, 1, 2} aggregator = 4 }",
    )
    load = new_workload(cluster)
    for node in (3, 4):
        getattr(cluster, fault)(node)
        load.wait_for_progress()
    (cluster.start if fault == "kill" else cluster.resume)(4)
    load.check()


def test_a_producer_outlives_a_closed_shard_that_it_cannot_ask(new_cluster):
    cluster = new_cluster(
        nodes=5,
        policy="replace",
        node_config=dict.fromkeys((3, 4), "roles = {storage}"),
        config="shard 0 { servers = {3, 4} }",
    )
    program = subprocess.Popen(
        [BUILD / "tests" / "outage_test"],
        env=cluster.site.environment(),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    with program:
        assert any(line == b"appended\n" for line in program.stdout)
        cluster.pause(3, 4)
        program.communicate(timeout=PATIENCE)
    assert program.returncode == 0
