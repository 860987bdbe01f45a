"""Nodes and shards come and go under load, and each record still lands once and in order."""

import contextlib
import json
import shlex
import shutil
import subprocess
import threading

import pytest
from harness import PATIENCE, run, wait_until
from membership import add_node, start, wipe

POLICIES = ["mask", "finalize", "replace"]


@contextlib.contextmanager
def traffic(site, *append_options):
    """A producer and a subscriber. Yields a function that waits until more has passed through."""
    follower = site.spawn("read", "t", "--follow")
    producer = site.spawn("append", "t", *append_options, stdin=subprocess.PIPE)
    stop = threading.Event()
    sent = bytearray()

    def feed():
        while not stop.wait(0.005):
            lines = b"".join(b"%d %d\n" % (len(sent), i) for i in range(20))
            sent.extend(lines)
            producer.stdin.write(lines)
            producer.stdin.flush()
        producer.stdin.close()

    def await_progress():
        size = len(sent)
        wait_until(lambda: follower.out.stat().st_size > size or has_failed())
        assert not has_failed(), producer.err.read_text() + follower.err.read_text()

    def has_failed():
        return producer.poll() or follower.poll()

    feeder = threading.Thread(target=feed)
    feeder.start()
    try:
        await_progress()
        yield await_progress
        await_progress()
    finally:
        stop.set()
        feeder.join()

    assert producer.wait(PATIENCE) == 0, producer.err.read_text()
    assert site.read("t") == sent
    wait_until(lambda: follower.out.stat().st_size >= len(sent))
    assert follower.out.read_bytes() == sent


def nodes(site):
    return {node["id"]: node for node in site.status()["nodes"]}


def voters(site):
    return sorted(number for number, node in nodes(site).items() if node["votes"])


def open_shards(site):
    shards = site.answer("shard", "list")
    return {s["shard"]: sorted(s["servers"]) for s in shards if s["state"] == "open"}


def run_printed(site, output):
    """Runs the one `cutlog node replace` command that the output offers."""
    [line] = [line for line in output.splitlines() if line.startswith("  cutlog node replace")]
    return json.loads(run(*shlex.split(line)[1:], "--json").stdout)


def await_all_copies(site):
    copies = 3 if site.status()["policy"] == "mask" else 2
    wait_until(lambda: all(s["copies"] == copies for s in site.answer("shard", "list")))
    assert site.status()["shards_lacking_copies"] == 0


@pytest.mark.parametrize("policy", POLICIES)
def test_shards_are_added_and_finalized(site, policy):
    site.dev("--policy", policy)
    servers = [2, 1, 0] if policy == "mask" else [2, 1]
    with traffic(site, "--shard", 0) as await_progress:
        closed, successor = site.answer("shard", "finalize", 0)
        assert (closed["state"], successor["state"]) == ("closed", "open")
        assert successor["first"] == closed["last"] + 1
        await_progress()
        [added] = site.answer("shard", "add", "--servers", ",".join(map(str, servers)))
        assert added["servers"] == servers
        [chosen] = site.answer("shard", "add")
        await_progress()
        for shard in (successor, added):
            assert len(site.answer("shard", "finalize", shard["shard"])) == 1
            await_progress()
    assert list(open_shards(site)) == [chosen["shard"]]
    assert site.status()["shards"] == 1
    assert b"closed" in site.run("shard", "list").stdout


@pytest.mark.parametrize("policy", POLICIES)
def test_every_founder_is_exchanged_for_a_new_node(site, policy):
    site.dev("--policy", policy)
    with traffic(site) as await_progress:
        for old in range(3):
            start(site, add_node(site, old + 3, "--roles", "storage,ordering"))
            assert site.answer("node", "remove", old) == [{"id": old, "state": "removed"}]
            site.await_output(site.supervisor, site.supervisor.out, f"node {old} has stopped")
            await_progress()
    assert list(nodes(site)) == voters(site) == [3, 4, 5]
    assert "removed from the cluster" in site.supervisor.err.read_text()


def test_a_drain_can_be_waited_for_and_cancelled(site):
    site.dev("--policy", "replace", "--nodes", 4)
    with traffic(site, "--shard", 1) as await_progress:
        assert site.answer("node", "drain", 3, "--no-wait") == [{"id": 3, "state": "draining"}]
        assert site.run("node", "drain", 3).stdout == b"node 3 is drained\n"
        assert nodes(site)[3]["draining"]
        assert all(3 not in shard["servers"] for shard in site.answer("shard", "list"))
        assert "draining" in site.error_of("shard", "add", "--servers", "0,3")
        await_progress()
        site.run("node", "drain", 3, "--cancel")
        assert not nodes(site)[3]["draining"]
        assert 3 in site.answer("shard", "add")[0]["servers"]


def test_a_drain_waits_for_a_node_that_can_take_over(cluster):
    cluster.append("t", b"kept\n")
    spare = add_node(cluster, 3, "--roles", "storage,ordering")
    assert "another node is down" in cluster.error_of("node", "remove", 0, "--timeout", "1s")
    assert voters(cluster) == [0, 1, 2]
    start(cluster, spare)
    cluster.run("node", "remove", 0)
    assert cluster.read() == b"kept\n"


def test_votes_move_between_nodes(cluster):
    with traffic(cluster) as await_progress:
        added = add_node(cluster, 3)
        assert "node 3 is down" in cluster.error_of("node", "promote", 3)
        assert voters(cluster) == [0, 1, 2]
        start(cluster, added)
        cluster.run("node", "promote", 3)
        assert voters(cluster) == [0, 1, 2, 3]
        leader = wait_until(lambda: [n for n in nodes(cluster).values() if n["leader"]])[0]["id"]
        cluster.run("node", "demote", leader)
        assert voters(cluster) == [number for number in range(4) if number != leader]
        await_progress()
        cluster.kill_nodes(voters(cluster)[0])


def test_a_dead_node_is_removed_and_does_not_come_back(site):
    site.dev("--policy", "finalize", "--nodes", 4)
    with traffic(site, "--shard", 1):
        site.kill_nodes(3)
        site.run("node", "remove", 3)
    assert list(nodes(site)) == [0, 1, 2]
    await_all_copies(site)
    for _ in range(2):
        assert (
            b"removed from the cluster" in site.run("serve", "--data", site.data / "node-3").stderr
        )


def test_copies_are_made_elsewhere_after_the_repair_delay(site):
    site.dev("--nodes", 4, "--repair-delay", "500ms")
    with traffic(site):
        site.kill_nodes(1)
        wait_until(lambda: all(1 not in s["servers"] for s in site.answer("shard", "list")))
    await_all_copies(site)
    site.stop_dev()
    site.dev()
    assert "repair_delay = 500ms" in (site.data / "cutlog.conf").read_text()


@pytest.mark.parametrize("policy", POLICIES)
def test_each_disk_is_lost_in_turn(site, policy):
    site.dev("--policy", policy)
    with traffic(site) as await_progress:
        for number in range(3):
            wipe(site, number)
            serve = ("serve", "--config", site.data / "cutlog.conf", "--node", number)
            assert run_printed(site, site.error_of(*serve))["id"] == number
            site.restart_node(number)
            wait_until(lambda: voters(site) == [0, 1, 2])
            await_all_copies(site)
            await_progress()


def test_a_replacement_elsewhere_retires_the_old_directory(site):
    config = site.directory / "cutlog.conf"
    config.write_text(
        "".join(f'node {i} {{ address = "127.0.0.1:{site.port + i}" }}\n' for i in range(3))
    )
    run("init", "--config", config)
    for number in range(3):
        site.serve("--data", site.directory / f"node-{number}")
    with traffic(site):
        site.kill_nodes(2)
        assert "not an empty directory" in site.error_of("node", "replace", 2)
        address, directory = f"127.0.0.1:{site.port + 5}", site.directory / "new disk"
        [new] = site.answer("node", "replace", 2, "--data", directory, "--address", address)
        start(site, new)
        await_all_copies(site)
        assert b"replaced" in site.run("serve", "--data", site.directory / "node-2").stderr
    node = nodes(site)[2]
    assert (node["up"], node["address"], node["data"]) == (True, address, str(directory.resolve()))


def test_a_wiped_node_waits_for_the_one_that_has_the_data(cluster):
    cluster.kill_nodes(2)
    cluster.append("t", b"only on 0 and 1\n")
    cluster.kill_nodes(0, 1)
    shutil.rmtree(cluster.data / "node-1")
    cluster.restart_node(2)

    serve = ("serve", "--config", cluster.data / "cutlog.conf", "--node", 1)
    assert "cannot rejoin" in cluster.error_of(*serve)
    assert "majority" in cluster.error_of("node", "replace", 1, "--timeout", "1s")
    assert "majority" in cluster.error_of("read", "--timeout", "1s")

    cluster.restart_node(0)
    start(cluster, *cluster.answer("node", "replace", 1))
    wait_until(lambda: voters(cluster) == [0, 1, 2])
    await_all_copies(cluster)
    cluster.kill_nodes(0)
    assert cluster.read() == b"only on 0 and 1\n"


def test_dev_reopens_a_cluster_that_has_changed(cluster):
    cluster.append("t", b"kept\n")
    added = start(cluster, add_node(cluster, 3, "--roles", "storage,ordering"))
    cluster.run("node", "remove", 0)
    cluster.stop_dev()
    added.kill()
    added.wait()
    shutil.rmtree(cluster.data / "node-1")

    cluster.dev()
    assert {n: node["up"] for n, node in nodes(cluster).items()} == {1: False, 2: True, 3: True}
    assert run_printed(cluster, cluster.supervisor.out.read_text())["id"] == 1
    cluster.stop_dev()
    shutil.rmtree(cluster.data / "node-0")

    cluster.dev()
    assert "replace" not in cluster.supervisor.out.read_text()
    assert all(node["up"] for node in nodes(cluster).values())
    assert cluster.read() == b"kept\n"


def test_a_cluster_of_one_grows_and_moves_its_port(site):
    first = site.serve("--data", site.data / "node-0", "--port", site.port + 5)
    first.kill()
    first.wait()
    site.serve("--data", site.data / "node-0", "--port", site.port)
    with traffic(site):
        start(site, add_node(site, 1, "--roles", "storage,ordering"))
        site.run("node", "remove", 0)
    assert list(nodes(site)) == [1]


def test_shards_are_spread_over_fault_domains(site):
    config = site.directory / "cutlog.conf"
    config.write_text(
        "policy = replace\n"
        + "".join(
            f'node {i} {{ address = "127.0.0.1:{site.port + i}" domain = {domain} }}\n'
            for i, domain in enumerate("aabb")
        )
    )
    run("init", "--config", config)
    for number in range(4):
        site.serve("--config", config, "--node", number)
    assert open_shards(site) == {0: [0, 2], 1: [1, 3]}
    with traffic(site, "--shard", 0) as await_progress:
        start(site, add_node(site, 4, "--domain", "a"))
        site.run("shard", "add")
        site.kill_nodes(2)
        await_progress()
        site.run("node", "remove", 2)
    domains = {number: node["domain"] for number, node in nodes(site).items()}
    assert domains == {0: "a", 1: "a", 3: "b", 4: "a"}
    for shard in site.answer("shard", "list"):
        assert sorted(domains[server] for server in shard["servers"]) == ["a", "b"]


def test_what_would_be_unsafe_or_makes_no_sense_is_refused(cluster):
    cluster.append("t", b"kept\n")
    new, free = cluster.directory / "new", f"127.0.0.1:{cluster.port + 3}"
    for arguments, message in [
        ("node drain 0", "fewer than the 3 storage nodes"),
        ("node remove 0", "fewer than the 3 storage nodes"),
        ("node demote 0", "fewer than the 3 ordering nodes"),
        ("node remove 7", "there is no node 7"),
        (f"node replace 0 --data {new}", "node 0 is up"),
        (f"node add localhost:{cluster.port} --data {new}", "node 0 has the address"),
        (f"node add {free} --data {cluster.directory}", "not an empty directory"),
        (f"node add {free} --data {cluster.data}/cutlog.conf/x", "Not a directory"),
        ("shard add --servers 0,1", "has 3 servers, not 2"),
        ("shard add --servers 0,1,1", "node 1 is listed twice"),
        ("shard add --servers 0,1,7", "there is no node 7"),
        ("shard add --aggregator 0", "aggregator must have that role"),
        ("shard finalize 5", "there is no shard 5"),
    ]:
        assert message in cluster.error_of(*arguments.split()), arguments
    assert list(nodes(cluster)) == voters(cluster) == [0, 1, 2]
    assert open_shards(cluster) == {0: [0, 1, 2]}

    cluster.run("shard", "finalize", 0)
    assert "already finalized" in cluster.error_of("shard", "finalize", 0)
    cluster.kill_nodes(2)
    wait_until(lambda: cluster.shards()[0]["copies"] == 2)
    assert "needs 3 storage nodes that are up" in cluster.error_of("shard", "add")
    assert cluster.read() == b"kept\n"


def test_a_port_moves_only_a_cluster_of_one(cluster):
    cluster.kill_nodes(2)
    message = cluster.error_of(
        "serve", "--data", cluster.data / "node-2", "--port", cluster.port + 9
    )
    assert "moves only a cluster of one" in message
