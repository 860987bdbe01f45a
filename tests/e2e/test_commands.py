"""What each command does with good input."""

import base64
import json
import os
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
from harness import PATIENCE, json_lines, run, wait_until

MIB = 1 << 20


def test_lines_become_records(cluster):
    assert cluster.append("t", b"unix\nwindows\r\n\n\r\nin\rside\nnul\0\nlast") == list(range(1, 8))
    assert [r["data"] for r in cluster.records()] == [
        "unix",
        "windows",
        "",
        "",
        "in\rside",
        "nul\0",
        "last",
    ]
    assert cluster.append("t", b"") == []


def test_whole_input_and_binary_data(cluster):
    data = bytes(range(256)) * (4 * MIB // 256)
    assert cluster.append("t", data, "--whole", "--tag", "a", "--tag", 'é"') == [1]
    assert cluster.append("t", b"", "--whole") == [2]
    big, empty = cluster.records()
    assert base64.b64decode(big["data_base64"]) == data
    assert list(big) == ["position", "time", "topic", "tags", "data_base64"]
    assert big["tags"] == ["a", 'é"']
    assert empty["data"] == ""
    assert abs(datetime.fromisoformat(big["time"]) - datetime.now(UTC)) < timedelta(minutes=5)


def test_lines_are_sent_as_they_arrive(cluster):
    follower = cluster.spawn("read", "not-yet", "--follow")
    producer = cluster.spawn("append", "not-yet", "--json", stdin=subprocess.PIPE)
    producer.stdin.write(b"one\ntw")
    producer.stdin.flush()
    wait_until(lambda: follower.out.read_bytes() == b"one\n")
    wait_until(lambda: producer.out.read_bytes() == b'{"position":1}\n')
    producer.stdin.write(b"o\n")
    producer.stdin.close()
    assert producer.wait(PATIENCE) == 0
    wait_until(lambda: follower.out.read_bytes() == b"one\ntwo\n")


def test_a_follower_ends_with_its_pipe(cluster):
    cluster.append("t", b"one\n")
    follower = cluster.spawn("read", "--follow", stdout=subprocess.PIPE)
    assert follower.stdout.readline() == b"one\n"
    follower.stdout.close()
    assert follower.wait(PATIENCE) == 0


def test_many_gaps_are_summed_up(cluster):
    for _ in range(8):
        cluster.append("gone", b"1\n2\n")
        cluster.append("kept", b"k\n")
    cluster.run("trim", "gone", "--before", 25)
    result = cluster.run("read")
    assert result.stdout == b"k\n" * 8
    assert result.stderr.count(b"gap:") == 5
    assert b"16 trimmed positions in 8 gaps" in result.stderr


def test_read_filters(cluster):
    cluster.append("a", b"1\n2\n", "--tag", "x")
    cluster.append("b", b"3\n", "--tag", "x", "--tag", "y")
    cluster.append("a", b"4\n")
    records = cluster.records()
    middle = records[2]["time"]
    assert cluster.read("a") == b"1\n2\n4\n"
    assert cluster.read("--from", 2, "--limit", 2) == b"2\n3\n"
    assert cluster.read("--tag", "x") == b"1\n2\n3\n"
    assert cluster.read("--tag", "x", "--tag", "y") == b"3\n"
    assert cluster.records("--since", middle) == [r for r in records if r["time"] >= middle]
    assert cluster.records("--until", middle, "--follow") == [
        r for r in records if r["time"] < middle
    ]
    assert cluster.read("--since", "1h", "--system") == b"1\n2\n3\n4\n"
    for nothing in (
        ["none"],
        ["--from", 99],
        ["--limit", 0],
        ["--until", "1970-01-01"],
        ["--since", "2200-01-01"],
    ):
        assert cluster.read(*nothing) == b""


def test_trims_survive_a_restart(cluster):
    cluster.append("a", b"1\n2\n")
    cluster.append("b", b"3\n4\n")
    cluster.append("a", b"5\n")
    cluster.run("trim", "--before", 2)
    cluster.run("trim", "b", "--before", 4)
    assert "the last position is 5" in cluster.error_of("trim", "--before", 7)
    for _ in range(2):
        assert "the first position left is 2" in cluster.error_of("read", "--from", 1)
        assert "the first position left is 4" in cluster.error_of("read", "b", "--from", 3)
        assert cluster.read("b") == b"4\n"
        whole = cluster.run("read")
        assert whole.stdout == b"2\n4\n5\n"
        assert b"positions 3 to 3 are trimmed" in whole.stderr
        cluster.stop_dev()
        cluster.dev()
    assert cluster.append("a", b"6\n") == [6]


def test_readers_that_stall_do_not_hold_up_another(site):
    site.url = f"127.0.0.1:{site.port}"
    site.serve("--data", site.data, "--port", site.port)
    text = (b"x" * (4 * MIB - 1) + b"\n") * 12
    site.run("append", "t", stdin=text)
    stalled = [site.spawn("read", stdout=subprocess.PIPE) for _ in range(40)]
    for reader in stalled:
        assert reader.stdout.read(1) == b"x"
    assert site.read() == text
    assert stalled[0].stdout.read() == text[1:]


def test_status(cluster):
    cluster.append("t", b"a\nb\n")
    status = json.loads(run("--url", cluster.url, "status", "--json").stdout)
    assert status["tail"] == 2
    assert sum(node["leader"] for node in status["nodes"]) == 1
    for i, node in enumerate(status["nodes"]):
        assert (node["id"], node["up"], node["http"]) == (i, True, None)
        assert node["address"] == f"127.0.0.1:{cluster.port + i}"
        assert node["data"] == str((cluster.data / f"node-{i}").resolve())
        assert (node["votes"], node["full"], node["draining"]) == (True, False, False)
        assert node["domain"] is None
    assert (status["policy"], status["failures"], status["shards"]) == ("mask", 1, 1)
    assert status["layout_version"] >= 1
    assert status["shard_list"] == json_lines(cluster.run("shard", "list", "--json").stdout)
    assert (status["shards_lacking_copies"], status["shards_being_repaired"]) == (0, 0)


def test_a_node_keeps_its_port_and_can_listen_elsewhere(site):
    for options, port in [
        (["--port", site.port + 1], site.port + 1),
        (["--listen", f"localhost:{site.port + 2}"], site.port + 2),
        ([], site.port + 1),
    ]:
        node = site.serve("--data", site.data, *options)
        assert f"listening on 127.0.0.1:{port}," in node.err.read_text()
        node.terminate()
        assert node.wait(PATIENCE) == 0


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--in-flight", 1],
        ["--in-flight", 50, "--retain", "10K"],
        ["--producers", 30, "--threads", 2, "--in-flight", 1],
    ],
)
def test_bench_counts_what_is_in_the_log(cluster, options):
    cluster.append("mine", b"kept\n")
    result = json.loads(
        cluster.run("bench", "append", "--seconds", 0.2, "--size", 8, "--json", *options).stdout
    )
    assert cluster.status()["tail"] == 1 + result["records"]
    assert result["records_per_s"] == pytest.approx(result["records"] / result["seconds"])
    assert result["bytes_per_s"] == pytest.approx(8 * result["records_per_s"])
    assert 0 < result["p50_us"] <= result["p99_us"]
    assert cluster.read("mine") == b"kept\n"


def test_bench_at_an_impossible_rate_still_ends(cluster):
    options = ("--rate", 10**9, "--size", 0, "--seconds", 0.1, "--retain", "1M", "--json")
    assert json.loads(cluster.run("bench", "append", *options).stdout)["records"] < 10**8


def test_bench_at_a_rate_sends_all_that_is_due_and_times_a_follower(cluster):
    options = ("--rate", 1000, "--follow", "--warm-up", 0.1, "--seconds", 0.2, "--json")
    result = json.loads(cluster.run("bench", "append", *options).stdout)
    assert (result["records"], cluster.status()["tail"]) == (200, 300)
    assert 0 < result["delivery_p50_us"] <= result["delivery_p99_us"]


@pytest.mark.parametrize(
    ("policy", "fault"),
    [
        ("mask", "kill"),
        ("replace", "freeze"),
        ("mask", "add-shard"),
        ("finalize", "finalize-shard"),
    ],
)
def test_bench_failover_reports_each_case_and_cleans_up(tmp_path, policy, fault):
    arguments = ("bench", "failover", "--policy", policy, "--fault", fault, "--json")
    cases = json_lines(run(*arguments, env={**os.environ, "TMPDIR": str(tmp_path)}).stdout)
    has_victim = fault in ("kill", "freeze")
    assert {case["node"] for case in cases} == ({0, 1, 2} if has_victim else {None})
    assert any(case["was_leader"] for case in cases) == has_victim
    for case in cases:
        assert (case["policy"], case["fault"]) == (policy, fault)
        assert case["pause_ms"] > 0
    assert list(tmp_path.iterdir()) == []


def test_an_interrupted_bench_failover_cleans_up(site, monkeypatch):
    site.data.mkdir()
    monkeypatch.setenv("TMPDIR", str(site.data))
    bench = site.spawn("bench", "failover", "--fault", "freeze")
    site.await_output(bench, bench.out, "freeze")
    bench.terminate()
    assert bench.wait(PATIENCE) == 1
    assert list(site.data.iterdir()) == []


def test_every_command_has_help_with_examples():
    overview = run("--help").stdout.decode()
    listing = overview.partition("Commands:\n")[2].partition("\n\n")[0]
    commands = [line.strip().partition("  ")[0].split() for line in listing.splitlines()]
    assert ["dev"] in commands
    assert ["node", "add"] in commands
    assert "Example" in overview
    for command in commands:
        assert b"Example" in run(*command, "--help").stdout
        assert " ".join(command).encode() in run(command[0], "--help").stdout
