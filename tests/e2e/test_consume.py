"""A program built on cutlog_consume applies each record once, whatever happens to it."""

import random
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

from harness import BUILD, PATIENCE, wait_until


def count_tags(site, consumer, file, *args, **options):
    path = site.directory / file
    return site.spawn("t", consumer, path, *args, program=BUILD / "count_tags", **options)


def state(site, file):
    return (site.directory / file).read_text()


def catch_up(site, consumer, file):
    member = count_tags(site, consumer, file)
    assert member.wait(PATIENCE) == 0, member.err.read_text()
    return state(site, file)


def await_report(site, member, text):
    site.await_output(member, member.out, text)


def committed(site, consumer):
    listed = site.answer("consumer", "list")
    return next(each["position"] for each in listed if each["name"] == consumer)


def test_the_corners_through_the_library(site):
    site.dev("--shards", 2)
    site.run_program("tests/consume_test")


def test_a_projection_that_is_killed_200_times_equals_a_fresh_replay(cluster):
    writers = [
        cluster.spawn("append", topic, "--tag", "all", "--tag", tag, stdin=subprocess.PIPE)
        for topic, tag in [("t", "a"), ("t", "b"), ("other", "c")]
    ]
    lines = count()

    def feed():
        for writer in writers:
            writer.stdin.write(b"record\n" * 50)
            writer.stdin.flush()
        next(lines)

    def kill_again_and_again(name):
        chance = random.Random(name)
        for _ in range(50):
            member = count_tags(cluster, name, name, "--follow", stdout=subprocess.PIPE)
            assert member.stdout.readline().startswith(b"position"), member.err.read_text()
            # The moment of the kill is what varies: before, in or after a checkpoint.
            kill_at = time.monotonic() + chance.uniform(0, 0.05)
            wait_until(lambda kill_at=kill_at: feed() or time.monotonic() > kill_at)
            member.kill()
            assert member.wait() == -signal.SIGKILL, member.err.read_text()
            position = committed(cluster, name)
            assert position <= int(state(cluster, name).split()[1])
            # A seek frees the claim, which saves waiting for the dead member's lease.
            cluster.run("consumer", "seek", name, position)

    names = ["w", "x", "y", "z"]
    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(kill_again_and_again, names))
    for writer in writers:
        writer.stdin.close()
        assert writer.wait(PATIENCE) == 0

    fresh = catch_up(cluster, "fresh", "fresh")
    assert f"\n{next(lines) * 100} 3:all\n" in fresh
    assert [catch_up(cluster, name, name) for name in names] == [fresh] * len(names)
    cluster.run("topic", "archive", "t")
    assert catch_up(cluster, "w", "from-extents") == fresh


def test_a_standby_takes_over_from_its_own_state_and_the_deposed_stands_by(cluster):
    cluster.append("t", b"1\n2\n", "--tag", "a")
    first = count_tags(cluster, "c", "first", "--follow")
    await_report(cluster, first, "position 3, lag 0")
    second = count_tags(cluster, "c", "second", "--follow")
    await_report(cluster, second, "standing by")

    first.send_signal(signal.SIGSTOP)
    await_report(cluster, second, "position 3, lag 0")
    cluster.append("t", b"3\n", "--tag", "a")
    await_report(cluster, second, "position 4, lag 0")
    first.send_signal(signal.SIGCONT)
    await_report(cluster, first, "standing by")

    second.terminate()
    assert second.wait(PATIENCE) == 0
    cluster.append("t", b"4\n", "--tag", "a")
    await_report(cluster, first, "position 5, lag 0")
    assert state(cluster, "second") == "position 4\n3 1:a\n"
    wait_until(lambda: state(cluster, "first") == "position 5\n4 1:a\n")


def test_a_standby_stops_when_asked(cluster):
    await_report(cluster, count_tags(cluster, "c", "first", "--follow"), "lag 0")
    standby = count_tags(cluster, "c", "second", "--follow")
    await_report(cluster, standby, "standing by")
    standby.terminate()
    assert standby.wait(PATIENCE) == 0
    assert not (cluster.directory / "second").exists()


def test_the_lag_is_reported_and_the_hold_passes_other_topics(cluster):
    cluster.append("t", b"1\n2\n3\n", "--tag", "a")
    member = count_tags(cluster, "c", "counts", "--follow")
    await_report(cluster, member, "position 4, lag 0")
    assert member.out.read_text().startswith("position 1, lag 3\n")
    cluster.append("other", b"4\n5\n")
    wait_until(lambda: committed(cluster, "c") == 6)
    assert state(cluster, "counts") == "position 6\n3 1:a\n"
    cluster.run("trim", "--before", 6)


def test_a_seek_neither_repeats_nor_skips_for_a_program_with_a_checkpoint(cluster):
    cluster.append("t", b"1\n2\n", "--tag", "a")
    catch_up(cluster, "c", "counts")
    cluster.run("consumer", "seek", "c", 1)
    assert catch_up(cluster, "c", "counts") == "position 3\n2 1:a\n"
    cluster.append("t", b"3\n4\n", "--tag", "a")
    cluster.run("consumer", "seek", "c", 5)
    assert catch_up(cluster, "c", "counts") == "position 5\n4 1:a\n"


def test_a_lost_state_is_an_error_once_the_log_is_trimmed(cluster):
    cluster.append("t", b"1\n2\n3\n", "--tag", "a")
    catch_up(cluster, "c", "counts")
    cluster.run("trim", "--before", 3)
    member = count_tags(cluster, "c", "lost", "--follow")
    assert member.wait(PATIENCE) == 1
    assert "has no checkpoint" in member.err.read_text()
    assert "the first position left is 3" in member.err.read_text()
    assert committed(cluster, "c") == 4
    assert catch_up(cluster, "new", "new") == "position 4\n1 1:a\n"


def test_a_follower_rides_through_an_outage(cluster):
    cluster.append("t", b"1\n", "--tag", "a")
    member = count_tags(cluster, "c", "counts", "--follow")
    await_report(cluster, member, "position 2, lag 0")
    cluster.stop_dev()
    cluster.dev()
    cluster.append("t", b"2\n", "--tag", "a")
    wait_until(lambda: committed(cluster, "c") == 3)
    assert state(cluster, "counts") == "position 3\n2 1:a\n"
