"""Nothing acknowledged is lost to a power cut, or to a disk that fails."""

import signal

import pytest
from harness import wait_until


@pytest.mark.parametrize("skip_syncs", [False, True])
def test_only_syncs_carry_a_record_through_a_power_cut(new_cluster, skip_syncs):
    cluster = new_cluster(nodes=1, shim=True)
    cluster.site.append("t", b"first\n")
    cluster.faults(0).skip_syncs = skip_syncs
    assert cluster.site.append("t", b"second\n") == [2]
    cluster.power_cut()
    cluster.start()
    assert cluster.site.read() == (b"first\n" if skip_syncs else b"first\nsecond\n")


def test_the_workload_notices_lost_records(new_cluster, new_workload):
    cluster = new_cluster(nodes=1, shim=True)
    load = new_workload(cluster)
    cluster.faults(0).skip_syncs = True
    load.wait_for_progress()
    cluster.power_cut()
    cluster.start()
    with pytest.raises(AssertionError, match="lost|ended|another log"):
        load.check()


@pytest.mark.parametrize("nodes", [1, 3])
def test_power_cuts_of_all_nodes_under_load(new_cluster, new_workload, nodes):
    cluster = new_cluster(nodes=nodes, shim=True)
    load = new_workload(cluster)
    for seed in (None, 1, 2):
        cluster.power_cut(seed=seed)
        cluster.start()
        load.wait_for_progress()
    load.check()


@pytest.mark.parametrize("nodes", [1, 3])
def test_torn_tails(new_cluster, new_workload, nodes):
    cluster = new_cluster(nodes=nodes, shim=True)
    load = new_workload(cluster, rate=400)
    for seed in range(8):
        # Each dies between a write and its sync, unless the others' deaths leave it idle.
        for node in cluster.nodes:
            cluster.faults(node).die_at_sync = 1 + seed % 4
        wait_until(lambda: sum(p.poll() is None for p in cluster.processes.values()) <= nodes // 2)
        cluster.power_cut(seed=seed)
        for node in cluster.nodes:
            cluster.faults(node).die_at_sync = 0
        cluster.start()
        load.wait_for_progress()
    load.check()


def test_a_power_cut_at_each_sync_of_a_start(new_cluster):
    cluster = new_cluster(nodes=1, shim=True)
    cluster.site.append("t", b"kept\n")
    cluster.power_cut()
    for nth in range(1, 100):
        cluster.faults(0).die_at_sync = nth
        cluster.start(wait=False)
        node = cluster.processes[0]
        wait_until(lambda n=node: n.poll() is not None or "listening" in n.err.read_text())
        cluster.power_cut(seed=nth)
        assert node.returncode == -signal.SIGKILL, node.err.read_text()
        if "listening" in node.err.read_text():
            break
    cluster.faults(0).die_at_sync = 0
    cluster.start()
    assert cluster.site.append("t", b"new\n") == [2]
    assert cluster.site.read("t") == b"kept\nnew\n"


@pytest.mark.parametrize("fault", ["fail_write", "fail_sync"])
def test_a_node_stops_when_its_disk_fails_and_the_rest_go_on(new_cluster, new_workload, fault):
    cluster = new_cluster(shim=True)
    load = new_workload(cluster)
    for node in cluster.nodes:
        setattr(cluster.faults(node), fault, node + 1)
        status, log = cluster.wait_for_exit(node)
        assert status == 1
        assert "Input/output error" in log
        load.wait_for_progress()
        cluster.power_cut(node, seed=node)
        cluster.start(node)
        load.wait_for_progress()
    load.check()
