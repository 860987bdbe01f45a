"""The log goes on when connections fall silent."""

from harness import wait_until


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
