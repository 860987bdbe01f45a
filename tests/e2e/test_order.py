"""One order for everyone, whatever the shape of the cluster."""

import subprocess

import pytest
from harness import PATIENCE, json_lines, run, wait_until

PRODUCERS, ROUNDS, LINES = 4, 40, 250


def check_one_gapless_order(site):
    total = PRODUCERS * ROUNDS * LINES
    subscribers = [site.spawn("read", "--follow", "--json", "--limit", total) for _ in range(2)]
    producers = [
        site.spawn("append", f"topic-{p}", "--shard", p % 2, "--json", stdin=subprocess.PIPE)
        for p in range(PRODUCERS)
    ]
    for turn in range(ROUNDS):
        for p, producer in enumerate(producers):
            producer.stdin.write(b"".join(b"%d %d\n" % (p, turn * LINES + i) for i in range(LINES)))
            producer.stdin.flush()
        if turn % 10 == 0:
            # Makes sure that the producers' records interleave.
            for producer in producers:
                wait_until(lambda p=producer, t=turn: p.out.read_bytes().count(b"\n") > t * LINES)
    for producer in producers:
        producer.stdin.close()
    for process in producers + subscribers:
        assert process.wait(PATIENCE) == 0, process.err.read_text()

    seen, also_seen = (json_lines(subscriber.out.read_text()) for subscriber in subscribers)
    assert seen == also_seen == site.records()
    assert [record["position"] for record in seen] == list(range(1, total + 1))
    assert [record["time"] for record in seen] == sorted(record["time"] for record in seen)
    for p, producer in enumerate(producers):
        own = [record for record in seen if record["topic"] == f"topic-{p}"]
        assert own == site.records(f"topic-{p}")
        assert [record["data"] for record in own] == [f"{p} {i}" for i in range(ROUNDS * LINES)]
        assert [{"position": record["position"]} for record in own] == json_lines(
            producer.out.read_text()
        )


@pytest.mark.parametrize("shape", ["--nodes 6", "--shards 2", "--nodes 4 --policy finalize"])
def test_concurrent_producers_on_two_shards(site, shape):
    site.dev(*shape.split())
    assert site.status()["shards"] == 2
    check_one_gapless_order(site)


def test_roles_apart_under_a_tree_of_aggregators(site):
    roles = ["ordering"] * 3 + ["aggregator"] * 3 + ["storage"] * 4
    config = site.directory / "cutlog.conf"
    config.write_text(
        "policy = replace\n"
        + "".join(
            f'node {i} {{ address = "localhost:{site.port + i}" roles = {{{role}}} '
            f"{'parent = 3' if i in (4, 5) else ''} }}\n"
            for i, role in enumerate(roles)
        )
        + "shard 0 { servers = {6, 7} aggregator = 4 }\n"
        + "shard 1 { servers = {8, 9} aggregator = 5 }\n"
    )
    run("init", "--config", config)
    nodes = [site.serve("--config", config, "--node", i) for i in range(len(roles))]
    check_one_gapless_order(site)

    # Reports go around an aggregator that is down, whether it is the top or a leaf.
    for victim in (3, 4):
        nodes[victim].kill()
        nodes[victim].wait()
        tail = site.status()["tail"]
        for shard in range(2):
            assert site.append("late", b"x", "--shard", shard) == [tail + 1 + shard]
    for victim in (3, 4):
        site.serve("--config", config, "--node", victim)
    assert site.append("late", b"y", "--shard", 0) == [tail + 3]
