"""Reads by tag give what a scan gives, and cost much less."""

import random

from archive import MIB
from driver import Driver, event
from harness import wait_until
from partitions import NO_BALANCING, await_new_owner, await_ready, bytes_read, partition_of

TOPICS = ["orders", "payments"]
TAGS = ["common", "k", "k:1", "rare", "z"]


def append_at_random(client, chance, count):
    def record():
        tags = chance.choices([*TAGS, "filler"], [40, 4, 1, 0.2, 2, 50], k=chance.randrange(4))
        return event(chance.choice(TOPICS), *tags, data=str(chance.random()))

    for _ in range(count // 500):
        client.call("records", events=[record() for _ in range(500)])


def select(scan, topic, *tags):
    return [r for r in scan if topic in (None, r["topic"]) and set(tags) <= set(r["tags"])]


def assert_finds_agree(client, chance, scan, topic, tag):
    def find(**where):
        answer = client.attempt("find", topic=topic, tag=tag, **where)
        assert answer["status"] in ("ok", "not found"), answer
        return answer.get("position")

    positions = [record["position"] for record in select(scan, topic, tag)]
    assert find(backwards=True) == max(positions, default=None)
    hit = chance.choice(positions or [1])
    for start in (1, hit - 1, hit, hit + 1, chance.randint(1, scan[-1]["position"] + 5)):
        assert find(start=start) == min((p for p in positions if p >= start), default=None)
        previous = max((p for p in positions if p <= start), default=None)
        assert find(start=start, backwards=True) == previous


def assert_tags_agree_with_a_scan(site, client, chance):
    scan = site.records()
    for tags in (["common"], ["k"], ["rare"], ["z", "common"], ["unused"]):
        topic = chance.choice([None, *TOPICS])
        args = [*filter(None, [topic]), *(word for tag in tags for word in ("--tag", tag))]
        expected = select(scan, topic, *tags)
        assert site.records(*args) == expected
        start = chance.choice(select(scan, topic)[-2000:])["position"]
        later = [record for record in expected if record["position"] >= start]
        assert site.records(*args, "--from", start, "--limit", 300) == later[:300]
        earlier = [record for record in reversed(expected) if record["position"] <= start]
        assert site.records(*args, "--backwards", "--from", start, "--limit", 5) == earlier[:5]
    for tag in (*TAGS, "unused"):
        assert_finds_agree(client, chance, scan, chance.choice([None, *TOPICS]), tag)


def test_reads_by_tag_equal_a_scan_whatever_happens_to_the_log_and_the_index(new_cluster):
    cluster = new_cluster(config=NO_BALANCING)
    site = cluster.site
    client, chance = Driver(site.spawn), random.Random(1)

    def check(more):
        append_at_random(client, chance, more)
        assert_tags_agree_with_a_scan(site, client, chance)

    append_at_random(client, chance, 5000)
    await_ready(site, "tags")
    check(more=0)
    site.run("topic", "archive")
    check(more=1000)
    site.run("partition", "split", "tags", "k:1")
    check(more=500)
    site.run("trim", "orders", "--before", 3000)
    site.run("trim", "--before", 1000)
    site.run("topic", "drop", "payments", "4000-4999")
    check(more=0)

    await_ready(site, "tags")
    owner = partition_of(site, "rare", "tags")["owner"]
    cluster.kill(owner)
    check(more=500)
    await_new_owner(site, "rare", owner, "tags")
    check(more=500)


def test_a_read_of_a_rare_tag_does_not_scan(new_cluster):
    cluster = new_cluster(nodes=1)
    site = cluster.site
    chance, rare = random.Random(2), []
    for number in range(4):
        lines = b"".join(chance.randbytes(500).hex().encode() + b"\n" for _ in range(5000))
        site.run("append", "t", "--tag", "common", stdin=lines)
        rare.append(b"rare %d\n" % number)
        site.append("t", rare[-1], "--tag", "rare", "--tag", "common")
    site.run("append", "t", "--tag", "common", stdin=lines)

    def cost(expected, *args):
        before = bytes_read(cluster.processes[0])
        found = site.read("t", *args)
        assert expected is None or found == expected
        return bytes_read(cluster.processes[0]) - before

    def costs_little(expected, *args):
        # A read scans what the index has not reached, and all if the index is slow to answer.
        wait_until(lambda: cost(expected, *args) < 6 * MIB)

    for _ in ("in the hot log", "in extents"):
        cluster.restart()  # So that no record is in memory.
        await_ready(site, "tags")
        costs_little(b"".join(rare), "--tag", "rare")
        costs_little(b"".join(rare), "--tag", "common", "--tag", "rare")
        costs_little(rare[0], "--tag", "rare", "--backwards", "--from", 10000)
        costs_little(b"", "--tag", "unused")
        assert cost(None, "--tag", "common") > 20 * MIB
        site.run("topic", "archive")


def test_reading_backwards_from_the_command_line(cluster):
    cluster.append("t", b"1\n2\n", "--tag", "a")
    cluster.append("other", b"3\n", "--tag", "a", "--tag", "b")
    cluster.append("t", b"4\n", "--tag", "b")
    cluster.append("t", b"5\n", "--tag", "a")
    third = cluster.records("other")[0]["time"]
    for expected, *args in [
        (b"5\n3\n2\n1\n",),
        (b"5\n2\n1\n", "t"),
        (b"5\n", "--limit", 1),
        (b"3\n2\n", "--from", 4, "--limit", 2),
        (b"5\n3\n2\n1\n", "--from", 99),
        (b"3\n", "--tag", "b"),
        (b"5\n3\n", "--since", third),
        (b"2\n1\n", "--until", third),
        (b"", "nothing"),
    ]:
        assert cluster.read("--tag", "a", "--backwards", *args) == expected
    assert "needs --tag" in cluster.error_of("read", "--backwards", status=2)
    following = ("read", "--tag", "a", "--backwards", "--follow")
    assert "cannot go with" in cluster.error_of(*following, status=2)
