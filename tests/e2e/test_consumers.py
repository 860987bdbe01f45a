"""Named consumers go on where they left off, one member at a time, and can hold the log."""

import signal
import subprocess

import pytest
from harness import PATIENCE, json_lines, wait_until


def consumers(site):
    return {c["name"]: c for c in json_lines(site.run("consumer", "list", "--json").stdout)}


def await_position(site, position):
    wait_until(lambda: consumers(site).get("c", {}).get("position") == position)


def follow(site):
    return site.spawn("read", "t", "--consumer", "c", "--follow")


def await_lines(member, text):
    wait_until(lambda: len(member.out.read_bytes()) >= len(text) or member.poll() is not None)
    assert member.out.read_bytes() == text, member.err.read_text()


@pytest.fixture
def members(cluster):
    """An active member that has committed one record, and a standby."""
    cluster.append("t", b"1\n")
    active = follow(cluster)
    await_position(cluster, 2)
    standby = follow(cluster)
    return active, cluster.await_output(standby, standby.err, "standing by")


def test_a_consumer_goes_on_where_it_left_off(cluster):
    cluster.append("t", b"1\n2\n3\n4\n5\n")
    assert cluster.read("t", "--consumer", "c", "--from", 2, "--limit", 2) == b"2\n3\n"
    assert cluster.read("t", "--consumer", "c", "--limit", 0) == b""
    assert cluster.read("t", "--consumer", "c", "--from", 1) == b"4\n5\n"
    assert cluster.read("t", "--consumer", "other", "--limit", 1) == b"1\n"
    cluster.stop_dev()
    cluster.dev()
    cluster.append("t", b"6\n")
    assert cluster.read("t", "--consumer", "c") == b"6\n"
    assert cluster.read("t", "--consumer", "c") == b""
    assert 'is for the topic "t"' in cluster.error_of("read", "u", "--consumer", "c")


def test_a_standby_takes_over_from_a_member_that_is_killed(cluster, members):
    active, standby = members
    active.kill()
    active.wait()
    cluster.append("t", b"2\n")
    await_lines(standby, b"2\n")
    assert active.out.read_bytes() == b"1\n"


def test_a_member_that_was_frozen_stands_by_when_it_wakes(cluster, members):
    frozen, standby = members
    frozen.send_signal(signal.SIGSTOP)
    cluster.await_output(standby, standby.err, "taking over")
    frozen.send_signal(signal.SIGCONT)
    cluster.await_output(frozen, frozen.err, "standing by")
    cluster.append("t", b"2\n")
    await_lines(standby, b"2\n")

    standby.terminate()
    assert standby.wait(PATIENCE) == 0
    cluster.append("t", b"3\n")
    await_lines(frozen, b"1\n3\n")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_commits_what_was_printed_and_lets_go(cluster, stop):
    text = b"".join(b"line %d\n" % i for i in range(300_000))
    cluster.run("append", "t", stdin=text)
    member = cluster.spawn("read", "t", "--consumer", "c", "--follow", stdout=subprocess.PIPE)
    first = member.stdout.readline()
    member.send_signal(stop)
    printed = first + member.stdout.read()
    assert member.wait(PATIENCE) == 0
    assert not consumers(cluster)["c"]["active"]
    assert printed + cluster.read("t", "--consumer", "c") == text


def test_without_follow_a_standby_reads_up_to_the_tail_as_it_takes_over(cluster):
    active = follow(cluster)
    await_position(cluster, 1)
    standby = cluster.spawn("read", "t", "--consumer", "c")
    cluster.await_output(standby, standby.err, "standing by")
    standby.send_signal(signal.SIGSTOP)
    active.terminate()
    assert active.wait(PATIENCE) == 0
    cluster.append("t", b"late\n")
    standby.send_signal(signal.SIGCONT)
    assert standby.wait(PATIENCE) == 0
    assert standby.out.read_bytes() == b"late\n"


def test_what_could_not_be_written_is_not_committed(cluster):
    cluster.append("t", b"1\n2\n")
    with open("/dev/full", "wb") as full:
        for options in ([], ["--follow"], ["--limit", 1]):
            member = cluster.spawn("read", "t", "--consumer", "c", *options, stdout=full)
            assert member.wait(PATIENCE) == 1
            assert "cannot write the output: No space left" in member.err.read_text()
    assert cluster.read("t", "--consumer", "c") == b"1\n2\n"


def test_a_follower_rides_through_an_outage(cluster):
    cluster.append("t", b"1\n")
    member = cluster.spawn("read", "t", "--consumer", "c", "--follow", "--timeout", "1s")
    await_position(cluster, 2)
    cluster.stop_dev()
    cluster.dev()
    cluster.append("t", b"2\n")
    await_lines(member, b"1\n2\n")
    await_position(cluster, 3)


def test_status_shows_the_lag(cluster):
    cluster.append("t", b"1\n2\n3\n")
    cluster.read("t", "--consumer", "c", "--hold", "--limit", 1)
    status = cluster.status()
    expected = {"name": "c", "kind": "consumer", "topic": "t", "holds": True}
    assert status["consumers"] == [expected | {"position": 2, "lag": 2, "active": False}]
    assert status["holds"] == []
    for command in (["status"], ["consumer", "list"]):
        row = cluster.run(*command).stdout.splitlines()[-1]
        assert row.split() == b"c consumer 2 2 no yes t".split()

    follow(cluster)
    await_position(cluster, 4)
    assert cluster.status()["consumers"] == [expected | {"position": 4, "lag": 0, "active": True}]


def test_a_trim_does_not_pass_a_hold(cluster):
    cluster.append("t", b"1\n2\n3\n")
    cluster.read("t", "--consumer", "billing", "--hold", "--limit", 1)
    for topic in ([], ["t"]):
        assert '"billing"' in cluster.error_of("trim", *topic, "--before", 3)
    cluster.run("trim", "other", "--before", 3)
    cluster.run("trim", "--before", 2)

    cluster.run("consumer", "release", "billing")
    cluster.run("trim", "--before", 3)
    assert "the first position left is 3" in cluster.error_of("read", "t", "--consumer", "billing")
    cluster.run("consumer", "seek", "billing", 3)
    assert cluster.read("t", "--consumer", "billing") == b"3\n"


def test_seek_moves_a_running_consumer_and_delete_forgets_it(cluster):
    cluster.append("t", b"1\n2\n")
    member = follow(cluster)
    await_position(cluster, 3)
    cluster.run("consumer", "seek", "c", 2)
    await_lines(member, b"1\n2\n2\n")
    member.terminate()
    assert member.wait(PATIENCE) == 0

    assert "no position 9" in cluster.error_of("consumer", "seek", "c", 9)
    cluster.run("consumer", "delete", "c")
    assert consumers(cluster) == {}
    for arguments in (["seek", "c", 1], ["delete", "c"], ["release", "c"]):
        assert "there is no" in cluster.error_of("consumer", *arguments)
    assert cluster.read("t", "--consumer", "c") == b"1\n2\n"
