"""Nothing is lost, repeated or reordered when nodes are killed."""

import filecmp
import itertools
import os
import shlex
import shutil
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest
from harness import PATIENCE, wait_until


def numbered(first, end):
    return b"".join(b"line %d\n" % i for i in range(first, end))


def journals(site, node):
    return sorted((site.data / f"node-{node}").glob("storage-*.journal"))


def write_real_text(path, size):
    """This machine's package log, and then its C headers, repeated."""
    headers = sorted(header for header in Path("/usr/include").rglob("*.h") if header.is_file())
    with path.open("wb") as out:
        for source in itertools.chain(Path("/var/log").glob("dpkg.log"), itertools.cycle(headers)):
            out.write(source.read_bytes().replace(b"\r", b"") + b"\n")
            if out.tell() >= size:
                return


def test_the_main_job_on_real_text(cluster, pytestconfig):
    text = cluster.directory / "text"
    write_real_text(text, pytestconfig.getoption("--text-mb") * 1_000_000)
    follower = cluster.spawn("read", "text", "--follow")
    cluster.run("append", "text", text)
    wait_until(lambda: follower.out.stat().st_size >= text.stat().st_size)

    cluster.kill_nodes()
    cluster.stop_dev()
    cluster.dev()
    reader = cluster.spawn("read", "text")
    assert reader.wait(PATIENCE) == 0
    assert filecmp.cmp(reader.out, text, shallow=False)
    assert filecmp.cmp(follower.out, text, shallow=False)

    cluster.append("text", b"after")
    wait_until(lambda: follower.out.stat().st_size == text.stat().st_size + len(b"after\n"))


def test_a_busy_producer_and_follower_ride_through_kills(cluster):
    follower = cluster.spawn("read", "--follow")
    producer = cluster.spawn("append", "t", stdin=subprocess.PIPE)
    stop = threading.Event()
    sent = 0

    def feed():
        nonlocal sent
        while not stop.wait(0.001):
            producer.stdin.write(numbered(sent, sent + 500))
            sent += 500
        producer.stdin.close()

    def await_progress():
        tail = cluster.status()["tail"]
        wait_until(lambda: cluster.status()["tail"] > tail)

    feeder = threading.Thread(target=feed)
    feeder.start()
    try:
        for victims in [(0,), (1,), (2,), (0, 1, 2), (0, 1, 2)]:
            await_progress()
            cluster.kill_nodes(*victims)
            if len(victims) == 1:
                await_progress()
            for node in victims:
                cluster.restart_node(node)
        await_progress()
    finally:
        stop.set()
        feeder.join()

    assert producer.wait(PATIENCE) == 0, producer.err.read_text()
    expected = numbered(0, sent)
    assert cluster.read() == expected
    wait_until(lambda: follower.out.stat().st_size >= len(expected))
    assert follower.out.read_bytes() == expected


def test_time_spent_suspended_is_not_a_timeout(cluster):
    cluster.append("t", b"first\n")
    producer = cluster.spawn("append", "t", "--timeout", "5s", stdin=subprocess.PIPE)
    producer.stdin.write(b"second\n")
    producer.stdin.flush()
    wait_until(lambda: cluster.status()["tail"] == 2)
    nodes = [node["pid"] for node in cluster.status()["nodes"]]
    for pid in nodes:
        os.kill(pid, signal.SIGSTOP)
    # More than a pipe holds, so some is in flight by the time that this returns.
    producer.stdin.write(numbered(0, 100_000))
    producer.send_signal(signal.SIGSTOP)
    time.sleep(5.2)  # The pause is what is tested.
    producer.send_signal(signal.SIGCONT)
    for pid in nodes:
        os.kill(pid, signal.SIGCONT)
    producer.stdin.close()
    assert producer.wait(PATIENCE) == 0, producer.err.read_text()
    assert cluster.read() == b"first\nsecond\n" + numbered(0, 100_000)


def test_dev_prints_a_command_that_restarts_a_killed_node(site):
    site.data = site.directory / "it's here"
    site.dev()
    site.kill_nodes(1)
    site.await_output(site.supervisor, site.supervisor.out, "node-1")
    node = site.status()["nodes"][1]
    assert (node["up"], node["pid"]) == (False, None)

    command = shlex.split(site.supervisor.out.read_text().splitlines()[-1])
    process = site.serve(*command[2:])
    assert site.status()["nodes"][1]["pid"] == process.pid


def test_a_node_that_was_down_gets_its_copies(cluster):
    cluster.kill_nodes(2)
    cluster.append("t", numbered(0, 50_000))
    cluster.restart_node(2)
    wait_until(lambda: any(b"line 49999" in file.read_bytes() for file in journals(cluster, 2)))


def test_a_cluster_of_one_needs_no_configuration_and_rebuilds_its_index(site):
    site.url = f"localhost:{site.port}"
    node = site.serve("--data", site.data, "--port", site.port)
    site.append("first", b"kept\n")
    site.run("append", "bulk", stdin=(b"x" * 999_999 + b"\n") * 150)
    last = site.append("last", b"kept too\n")[0]
    site.run("trim", "bulk", "--before", last)
    # The trim frees the second file, though the first must stay.
    wait_until(lambda: not (site.data / "storage-0000000002.journal").exists())
    before = site.records()
    assert [record["data"] for record in before] == ["kept", "kept too"]

    node.terminate()
    assert node.wait(PATIENCE) == 0
    shutil.rmtree(site.data / "index")
    node = site.serve("--data", site.data, "--port", site.port)
    assert "rebuilding" in node.err.read_text()
    assert site.records() == before
    assert site.read("first") == b"kept\n"


def holder(site, node):
    """The journal file that has a good copy of the record that the tests damage."""
    return next((file for file in journals(site, node) if b"precious" in file.read_bytes()), None)


def store_precious(site):
    for line in (b"first\n", b"precious\n", b"last\n"):
        site.append("t", line)
    wait_until(lambda: all(holder(site, node) for node in range(3)))


def damage(site, node):
    file = holder(site, node)
    with file.open("r+b") as journal:
        journal.seek(file.read_bytes().index(b"precious"))
        journal.write(b"q")


def test_a_damaged_record_is_read_from_another_copy(cluster):
    store_precious(cluster)
    damage(cluster, 0)
    damage(cluster, 1)
    for _ in range(10):
        assert cluster.read() == b"first\nprecious\nlast\n"


def test_a_node_with_a_damaged_record_starts_and_is_mended(cluster):
    store_precious(cluster)
    for node in range(3):
        cluster.kill_nodes(node)
        damage(cluster, node)
        cluster.restart_node(node)
        wait_until(lambda n=node: holder(cluster, n))
    assert cluster.read() == b"first\nprecious\nlast\n"


@pytest.mark.parametrize("restarts", [False, True])
def test_a_record_with_no_good_copy_is_named(cluster, restarts):
    store_precious(cluster)
    if restarts:
        cluster.stop_dev()
    for node in range(3):
        damage(cluster, node)
    if restarts:
        cluster.dev()
    # A server may still have it in memory, for a moment.
    result = wait_until(lambda: (r := cluster.run("read", status=None)).returncode == 1 and r)
    assert result.stdout == b"first\n"
    assert b"positions 2 to 2" in result.stderr
    assert cluster.append("t", b"more\n") == [4]
    assert cluster.read("--from", 3) == b"last\nmore\n"


def test_a_wiped_node_does_not_rejoin(cluster):
    cluster.append("t", b"kept\n")
    cluster.kill_nodes(0)
    directory = cluster.data / "node-0"
    serve = ("serve", "--config", cluster.data / "cutlog.conf", "--node", 0)
    (directory / "paxos.checkpoint").unlink()
    error = cluster.error_of(*serve)
    assert "paxos.checkpoint" in error
    assert "cutlog node replace 0 --data" in error
    shutil.rmtree(directory)
    directory.mkdir()
    assert "cannot rejoin" in cluster.error_of(*serve)
    assert "not an empty directory" in cluster.error_of(
        "init", "--config", cluster.data / "cutlog.conf"
    )
    assert cluster.read() == b"kept\n"


def test_without_a_majority_calls_fail_and_say_so(cluster):
    cluster.append("t", b"kept\n")
    cluster.kill_nodes(0, 1)
    assert "majority" in cluster.error_of("read", "--timeout", "200ms")
    assert "stored nothing" in cluster.error_of("append", "t", "--timeout", "200ms", stdin=b"x\n")
    status = cluster.run("status", "--timeout", "200ms", status=1)
    assert status.stdout.count(b"down") == 2
