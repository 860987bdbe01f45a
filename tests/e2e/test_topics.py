"""`cutlog topic`: what it shows, snapshots, and retention."""

import pytest
from archive import (
    KIB,
    MIB,
    await_tidy,
    contents,
    extents,
    noise,
    piece_files,
    state,
    text,
    topics,
)
from harness import wait_until

YEAR = 365 * 24 * 3600


@pytest.fixture
def lone(site):
    site.dev("--nodes", 1, "--no-archive")
    return site


def test_list_and_info_count_hot_and_archived_records(cluster):
    assert topics(cluster) == {}
    cluster.append("b", noise(2 * MIB))
    old = cluster.append("a", b"1\n2\n")
    assert b"1 extent up to position" in cluster.run("topic", "archive", "a").stdout
    new = cluster.append("a", b"3\n")
    cluster.run("topic", "set", "empty", "--retain-age", "36h", "--retain-size", "1.5G")

    listed, records = topics(cluster), cluster.records("a")
    assert list(listed) == ["a", "b", "empty"]
    [a] = cluster.answer("topic", "info", "a")
    assert a == listed["a"]
    assert (a["records"], a["archived_records"], a["first"], a["last"]) == (3, 2, old[0], new[0])
    assert (a["oldest"], a["newest"]) == (records[0]["time"], records[-1]["time"])
    assert 0 < a["archived_bytes"] < a["bytes"]
    assert (listed["empty"]["first"], listed["empty"]["newest"]) == (None, None)

    _, _, b, empty = cluster.run("topic", "list").stdout.decode().splitlines()
    assert b.count("2.0 MiB") == 2
    assert "1d12h, 1.5 GiB" in empty
    assert f"last      position {new[0]}, at" in cluster.run("topic", "info", "a").stdout.decode()
    assert (state(cluster)["position"], state(cluster)["lag"]) == (new[0], 1)
    assert b"of disk; lag 1\n" in cluster.run("status").stdout
    [extent] = extents(cluster)
    assert (extent["first"], extent["last"], extent["missing"]) == (1, old[-1], [])
    assert b"3 copies" in cluster.run("extent", "list").stdout


def test_a_name_cannot_speak_to_the_terminal(lone):
    name = "a\x1b[2J\nb"
    lone.append(name, b"1\n")
    assert list(topics(lone)) == [name]
    for command in (["list"], ["info", name], ["snapshot", name, name]):
        assert b"a?[2J?b" in lone.run("topic", *command).stdout
    assert "a?[2J?bc" in lone.error_of("topic", "info", name + "c")


@pytest.mark.parametrize(
    "arguments",
    [
        "info",
        "info a b",
        "set t",
        "set t --retain-age 5",
        "set t --retain-age 1M",
        "set t --retain-size 0",
        "archive a b",
        "snapshot t",
        "delete",
        "drop t",
        "drop t 0",
        "drop t 9-5",
        "drop t 5-",
        "drop t 1-2-3",
        "drop t 1-18446744073709551615",
    ],
)
def test_wrong_usage(site, arguments):
    assert "--help" in site.error_of("topic", *arguments.split(), status=2)


def test_what_makes_no_sense_is_refused(lone):
    lone.append("t", b"1\n2\n")
    lone.run("topic", "snapshot", "t", "s")
    for arguments, message in [
        ("topic info nothing", 'there is no topic "nothing"'),
        ("topic delete nothing", 'there is no topic "nothing"'),
        ("topic drop nothing 1", 'there is no topic "nothing"'),
        ("topic snapshot t nothing new", 'there is no topic "nothing"'),
        ("topic delete snapshots/nothing", 'there is no snapshot "snapshots/nothing"'),
        ("topic delete s", 'but there is "snapshots/s"'),
        ("topic snapshot t snapshots/s", "snapshots/s"),
        (f"topic snapshot t {'x' * 250}", "255"),
        (f"topic snapshot {'t ' * 65} new", "64"),
        ("topic drop t 1", "snapshot"),
        ("topic drop snapshots/s 1", "snapshot"),
        ("topic set snapshots/s --retain-age 1s", "snapshot"),
        ("topic set $system --retain-age 1s", "reserved"),
        ("trim snapshots/s --before 2", "snapshot"),
        ("append snapshots/s", "snapshot"),
        ("read snapshots/s --consumer c", "snapshot"),
        ("read snapshots/nothing", "snapshots/nothing"),
    ]:
        assert message in lone.error_of(*arguments.split(), stdin=b"x\n"), arguments
    assert list(topics(lone)) == ["snapshots/s", "t"]
    assert lone.read("t") == lone.read("snapshots/s") == b"1\n2\n"


def test_a_deleted_topic_loses_its_retention_and_can_start_anew(lone):
    lone.append("t", b"1\n2\n")
    lone.append("other", b"3\n")
    lone.run("topic", "set", "t", "--retain-age", "1d")
    lone.run("read", "t", "--consumer", "c", "--hold", "--limit", 1)
    for arguments in (["delete", "t"], ["drop", "t", 2]):
        assert '"c"' in lone.error_of("topic", *arguments)
    lone.run("consumer", "release", "c")
    assert lone.answer("topic", "delete", "t") == [{"topic": "t", "deleted": True}]
    assert list(topics(lone)) == ["other"]
    lone.append("t", b"4\n")
    assert lone.read() == b"3\n4\n"
    assert topics(lone)["t"]["retain_age_ms"] is None


def test_snapshots_copy_nothing_and_outlive_their_topics(site):
    site.dev("--no-archive", "--archive-delay", "50ms")
    for turn in range(2):
        site.append("a", noise(100 * KIB, turn), "--tag", f"turn:{turn}")
        site.append("b", text(50, f"b{turn}"))
    site.run("trim", "b", "--before", site.records("b")[10]["position"])
    site.run("topic", "archive")
    await_tidy(site)
    a, b = site.records("a"), site.records("b")
    files, tail = {file: contents(file) for file in piece_files(site)}, site.status()["tail"]

    assert site.run("topic", "snapshot", "a", "one").stdout == b"snapshots/one\n"
    assert site.answer("topic", "snapshot", "b", "a", "snapshots/two") == [
        {"topic": "snapshots/two"}
    ]
    site.run("topic", "snapshot", "snapshots/one", "snapshots/two", "three")
    assert {file: contents(file) for file in piece_files(site)} == files
    assert site.status()["tail"] == tail

    [late] = site.append("a", text(1, "too late"))
    site.run("topic", "delete", "b")
    site.run("trim", "--before", late + 1)
    assert site.read() == b""
    for name, records in {"one": a, "two": b + a, "three": a + b + a}.items():
        assert site.records(f"snapshots/{name}") == records
        [info] = site.answer("topic", "info", f"snapshots/{name}")
        assert (info["snapshot"], info["records"]) == (True, len(records))
    assert site.records("snapshots/one", "--from", a[5]["position"]) == a[5:]
    assert site.records("snapshots/two", "--tag", "turn:1") == a[len(a) // 2 :]

    for name in ("one", "two"):
        site.run("topic", "delete", f"snapshots/{name}")
    site.stop_dev()
    site.dev()
    assert site.records("snapshots/three") == a + b + a
    site.run("topic", "delete", "snapshots/three")
    wait_until(lambda: not piece_files(site))
    assert topics(site) == {}


def test_a_snapshot_of_hot_records_survives_a_trim(lone):
    lone.append("t", text(100))
    records = lone.records("t")
    lone.run("topic", "snapshot", "t", "s")
    lone.run("trim", "--before", 101)
    assert lone.records("snapshots/s") == records
    lone.run("topic", "archive")
    assert lone.records("snapshots/s") == records


def test_a_limit_that_is_not_given_stays(lone):
    def limits_after(*options):
        lone.run("topic", "set", "t", *options)
        [info] = lone.answer("topic", "info", "t")
        return info["retain_age_ms"], info["retain_bytes"]

    assert limits_after("--retain-age", "2h") == (7_200_000, None)
    assert limits_after("--retain-size", "1M") == (7_200_000, MIB)
    assert limits_after("--retain-age", "none") == (None, MIB)
    assert lone.answer("topic", "set", "t", "--retain-size", "none") == [
        {"topic": "t", "retain_bytes": None}
    ]
    assert topics(lone) == {}


def count(site, topic):
    return topics(site)[topic]["records"]


@pytest.mark.parametrize("limit", [("--retain-age", "200ms"), ("--retain-size", "20K")])
def test_retention_trims_extents_and_the_hot_log_up_to_a_hold(cluster, limit):
    cluster.append("other", text(5))
    archived = cluster.append("t", noise(200 * KIB))
    cluster.run("topic", "archive")
    positions = archived + cluster.append("t", noise(200 * KIB, 1))
    # A size limit trims between batches, so the newest records get one each.
    for seed in range(2, 10):
        positions += cluster.append("t", noise(4001, seed))
    records = cluster.records("t")
    cluster.run("read", "t", "--consumer", "c", "--hold", "--limit", 10)
    cluster.run("topic", "set", "t", *limit)

    for held in (10, len(archived) + 10):
        cluster.run("consumer", "seek", "c", positions[held])
        wait_until(lambda h=held: count(cluster, "t") <= len(records) - h)
        assert cluster.records("t") == records[held:]

    cluster.run("consumer", "release", "c")
    if limit[0] == "--retain-age":
        wait_until(lambda: count(cluster, "t") == 0)
    else:
        # A little more than the limit, as that falls within a record.
        wait_until(lambda: topics(cluster)["t"]["bytes"] <= 25 * KIB)
        left = cluster.records("t")
        assert len(left) >= 5
        assert left == records[-len(left) :]
        assert "$retention" in [consumer["name"] for consumer in cluster.status()["consumers"]]
    assert cluster.read("other") == text(5)


def test_dropped_records_do_not_count_towards_a_size_limit(lone):
    lone.run("topic", "set", "t", "--retain-size", "1M")
    lone.run("topic", "set", "witness", "--retain-size", "1")
    lone.append("t", noise(400 * KIB))
    kept = lone.records("t")

    def await_count():
        for _ in range(2):
            lone.append("witness", b"x\n")
        wait_until(lambda: count(lone, "witness") == 1)

    for seed in (1, 2, 3):
        first, *_, last = lone.append("t", noise(550 * KIB, seed))
        await_count()
        await_count()
        lone.run("topic", "drop", "t", f"{first}-{last}")
    assert lone.records("t") == kept
    for seed in (4, 5, 6):
        lone.append("t", noise(400 * KIB, seed))
    wait_until(lambda: topics(lone)["t"]["first"] > kept[-1]["position"])


@pytest.mark.parametrize("nodes", [1, 3])
def test_a_clock_that_jumps_by_a_year_deletes_nothing_early(new_cluster, nodes):
    cluster = new_cluster(nodes=nodes, shim=True)
    site = cluster.site
    site.append("brief", b"gone soon\n")
    site.append("t", text(10))
    site.run("topic", "archive")
    site.append("t", text(10))
    leader = cluster.leader()
    site.run("topic", "set", "t", "--retain-age", "1d")
    cluster.faults(leader).clock_offset_s = YEAR
    site.append("t", text(10))
    # Its going shows that retention has run since the jump.
    site.run("topic", "set", "brief", "--retain-age", "100ms")
    wait_until(lambda: count(site, "brief") == 0)
    assert site.read("t") == text(10) * 3
