"""Disks that fill, and histories that grow. The shim gives each node a small disk."""

import re
from pathlib import Path

import pytest
from harness import wait_until

MIB = 1 << 20
LINE = b"x" * 1023 + b"\n"


def with_disks_of(new_cluster, size, **options):
    cluster = new_cluster(shim=True, start=False, **options)
    for node in cluster.nodes:
        cluster.faults(node).disk_bytes = size
    cluster.start()
    return cluster


def fill(site):
    """Returns how many lines were stored before the refusal."""
    result = site.run("append", "t", "--json", stdin=LINE * 40000, status=1)
    assert "was not stored: the disk is full" in result.stderr.decode()
    return len(result.stdout.splitlines())


def take_all_the_space(cluster):
    """Of node 0, which must be dead or paused, so that its files hold still."""
    files = [file for file in cluster.directory(0).rglob("*") if file.is_file()]
    cluster.faults(0).disk_bytes = sum(-(-f.stat().st_size // 4096) * 4096 for f in files)


def can_append(site):
    return site.run("append", "t", stdin=b"more\n", status=None).returncode == 0


@pytest.mark.parametrize(("nodes", "policy"), [(1, None), (3, "mask"), (3, "finalize")])
def test_a_full_disk_refuses_appends_while_reads_and_trims_go_on(new_cluster, nodes, policy):
    cluster = with_disks_of(new_cluster, 24 * MIB, nodes=nodes, policy=policy)
    site = cluster.site
    stored = fill(site)
    assert stored > 10000
    cluster.restart()
    assert site.read("t") == LINE * stored
    assert "the disk is full" in site.error_of("append", "t", stdin=LINE)

    site.run("trim", "--before", stored)
    wait_until(lambda: can_append(site))
    assert site.read("t") == LINE + b"more\n"


@pytest.mark.parametrize("restarts", [False, True])
def test_another_program_takes_all_the_space(new_cluster, restarts):
    cluster = with_disks_of(new_cluster, 64 * MIB, nodes=1)
    site = cluster.site
    site.append("t", LINE * 100)
    (cluster.kill if restarts else cluster.pause)()
    take_all_the_space(cluster)
    (cluster.start if restarts else cluster.resume)()
    stored = 100 + fill(site)
    site.run("trim", "--before", 51)
    assert site.read("t") == LINE * (stored - 50)

    cluster.faults(0).disk_bytes = 64 * MIB
    wait_until(lambda: can_append(site))


def test_a_trim_commits_when_another_program_takes_what_a_full_log_had_left(new_cluster):
    cluster = with_disks_of(new_cluster, 24 * MIB, nodes=1)
    site = cluster.site
    stored = fill(site)
    cluster.pause()
    take_all_the_space(cluster)
    cluster.resume()
    site.run("trim", "--before", stored)
    wait_until(lambda: can_append(site))
    assert site.read("t") == LINE + b"more\n"


def test_one_full_disk_stops_nobody(new_cluster):
    cluster = new_cluster(shim=True, start=False, policy="replace")
    cluster.faults(0).disk_bytes = 24 * MIB
    cluster.start()
    assert len(cluster.site.append("t", LINE * 40000)) == 40000
    assert cluster.site.read("t") == LINE * 40000
    wait_until(lambda: cluster.site.status()["nodes"][0]["full"])


def test_a_restart_reads_what_came_since_the_checkpoint_and_not_the_history(new_cluster):
    # A node that starts on a small disk makes a checkpoint after a quarter of it.
    cluster = with_disks_of(new_cluster, 16 * MIB, nodes=1)
    cluster.faults(0).disk_bytes = 1024 * MIB
    cluster.site.run("append", "t", stdin=LINE * 100 * 1024)
    cluster.restart()
    counters = Path(f"/proc/{cluster.processes[0].pid}/io").read_text()
    assert int(re.search(r"rchar: (\d+)", counters)[1]) < 25 * MIB
    assert cluster.site.status()["tail"] == 100 * 1024
