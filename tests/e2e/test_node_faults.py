"""The log goes on when a node dies, freezes, or has the wrong time."""

import contextlib
import resource
import socket
import time
from datetime import datetime

import pytest
from harness import wait_until

DAY = 24 * 3600


@pytest.mark.parametrize(("fault", "cure"), [("kill", "start"), ("pause", "resume")])
def test_losing_each_node_in_turn(new_cluster, new_workload, fault, cure):
    cluster = new_cluster(policy="mask")
    load = new_workload(cluster)
    for node in cluster.nodes:
        getattr(cluster, fault)(node)
        load.wait_for_progress()
        getattr(cluster, cure)(node)
        load.wait_for_progress()
    load.check()


@pytest.mark.parametrize("victim", ["leader", "follower"])
def test_a_clock_that_jumps_by_a_year(new_cluster, new_workload, victim):
    began = time.time()
    cluster = new_cluster(shim=True)
    load = new_workload(cluster)

    def jumps_cause_no_election():
        leader = cluster.leader()
        elections = cluster.log().count("leads the ordering layer")
        assert elections > 0
        node = leader if victim == "leader" else cluster.others(leader)[0]
        for days in (365, -365, 0):
            cluster.faults(node).clock_offset_s = days * DAY
            for _ in range(5):
                load.wait_for_progress()
        return cluster.log().count("leads the ordering layer") == elections

    # A busy machine can cause an election too, but not every time.
    assert any(jumps_cause_no_election() for _ in range(3))
    for record in load.check():
        assert began - DAY < datetime.fromisoformat(record["time"]).timestamp() < began + DAY


def test_a_node_short_of_file_descriptors_refuses_connections_and_goes_on(site):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, 200))

    node = site.spawn("serve", "--data", site.data, "--port", site.port, preexec_fn=limit)
    site.await_output(node, node.err, "listening")
    with contextlib.ExitStack() as stack:
        for _ in range(150):
            last = stack.enter_context(socket.create_connection(("127.0.0.1", site.port)))
        assert b"limit of 100 connections" in last.recv(4096)
    wait_until(lambda: site.run("append", "t", stdin=b"one", status=None).returncode == 0)
