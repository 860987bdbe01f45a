"""Extents outlive lost nodes, rot, power cuts and full disks, and follow the cluster's shape."""

import itertools

import pytest
from archive import (
    KIB,
    MIB,
    await_release,
    await_tidy,
    bytes_on_disk,
    codes,
    contents,
    extents,
    noise,
    pieces,
    state,
    wide_cluster,
)
from harness import flip, wait_until
from membership import add_node, start, wipe

PAGE = 4096


def fill(site, *sizes):
    """Makes an extent of each size, and returns the topic's lines."""
    parts = [noise(size, seed) for seed, size in enumerate(sizes)]
    for part in parts:
        site.run("append", "t", stdin=part)
        site.run("topic", "archive")
    await_tidy(site)
    return b"".join(parts)


def all_pieces(site):
    return [[contents(file) for file in pieces(site, extent)] for extent in extents(site)]


def await_repair(site, before):
    wait_until(lambda: all_pieces(site) == before, period=0.05)
    await_tidy(site)


@pytest.mark.parametrize(
    ("nodes", "code", "overhead", "losses"), [(6, "RS(4,2)", 1.55, 2), (16, "LRC(12,2,2)", 1.38, 3)]
)
def test_a_wide_code_saves_disk_and_is_read_without_some_nodes(
    new_cluster, nodes, code, overhead, losses
):
    cluster = wide_cluster(new_cluster, nodes)
    site = cluster.site
    lines = fill(site, 12 * MIB)
    await_release(site)
    [extent] = extents(site)
    assert (extent["code"], sorted(extent["nodes"])) == (code, cluster.nodes)
    assert bytes_on_disk(site) <= overhead * (len(lines) - lines.count(b"\n"))

    # They have data fragments, which in the LRC are of one local group.
    victims = extent["nodes"][:losses]
    cluster.pause(*victims)
    assert site.read("t") == lines
    cluster.kill(*victims)
    assert site.read("t") == lines
    assert site.read("--from", 2, "--limit", 1) == lines.splitlines(keepends=True)[1]
    wait_until(lambda: extents(site)[0]["missing"] == list(range(losses)))
    assert state(site)["degraded"] == 1
    assert f"({victims[0]}),({victims[1]})," in site.run("extent", "list").stdout.decode()


def test_with_too_many_pieces_lost_a_read_fails_and_gives_no_wrong_bytes(site):
    site.dev("--nodes", 6, "--shards", 1)
    lines = fill(site, 6 * MIB)
    site.kill_nodes(3, 4, 5)
    result = site.run("read", "t", "--timeout", "500ms", status=1)
    assert lines.startswith(result.stdout)
    site.restart_node(3)
    assert site.read("t") == lines

    for node in (4, 5):
        site.restart_node(node)
    for file in pieces(site, extents(site)[0])[1:4]:
        flip(file, 100 * PAGE)
    result = site.run("read", "t", status=1)
    assert lines.startswith(result.stdout)
    assert "position" in result.stderr.decode()
    site.run("topic", "delete", "t")
    wait_until(lambda: extents(site) == [])


@pytest.mark.parametrize("nodes", [5, 16])
def test_each_fragment_is_lost_in_turn_and_comes_back_the_same(new_cluster, nodes):
    cluster = wide_cluster(new_cluster, nodes)
    site = cluster.site
    # The first is less than a page, so that most of its fragments are padding alone.
    lines = fill(site, 1, 50021, MIB + 7)
    before = all_pieces(site)
    for node in cluster.nodes:
        cluster.kill(node)
        for file in cluster.directory(node).glob("extent-*"):
            file.unlink()
        cluster.start(node)
        await_repair(site, before)
    assert site.read("t") == lines


@pytest.mark.parametrize("nodes", [3, 6])
def test_a_different_page_rots_in_each_piece(new_cluster, nodes):
    cluster = new_cluster(nodes=nodes, config="scrub_period = 100ms")
    site = cluster.site
    lines = fill(site, 300 * KIB)
    before, files = all_pieces(site), pieces(site, extents(site)[0])
    cluster.pause()
    for page, file in enumerate(files):
        flip(file, page * PAGE + 9)
    cluster.resume()
    assert site.read("t") == lines
    await_repair(site, before)

    # Nobody reads these, so it takes the scrubber to find them.
    files = pieces(site, extents(site)[0])
    flip(files[-1], 5 * PAGE)
    flip(files[0], files[0].stat().st_size - PAGE)  # In the table of checksums.
    await_repair(site, before)
    assert site.read("t") == lines


def test_a_read_finds_rot_and_has_it_repaired(new_cluster):
    site = new_cluster(nodes=4, config="scrub_rate = 1K").site
    lines = fill(site, 4 * MIB)
    before = all_pieces(site)
    flip(pieces(site, extents(site)[0])[0], MIB)
    assert site.read("t") == lines
    await_repair(site, before)


def test_a_power_cut_at_each_sync_of_archiving_and_coding(new_cluster):
    cluster = new_cluster(nodes=4, shim=True, config="archive = off")
    site, lines = cluster.site, b""
    for nth in itertools.count(1):
        part = noise(20 * KIB, nth)
        site.run("append", "t", stdin=part)
        lines += part
        for node in cluster.nodes:
            cluster.faults(node).die_at_sync = nth
        archiver = site.spawn("topic", "archive")
        watched = [archiver, *cluster.processes.values()]
        wait_until(lambda w=watched: any(process.poll() is not None for process in w))
        has_finished = archiver.poll() == 0
        archiver.kill()
        cluster.power_cut(seed=nth if nth % 2 else None)
        for node in cluster.nodes:
            cluster.faults(node).die_at_sync = 0
        cluster.start()
        assert site.read("t") == lines
        if has_finished:
            break
        site.run("topic", "archive")

    assert nth > 4, "the cuts did not reach the coding"
    await_tidy(site)
    assert codes(site) == {"RS(2,2)"}
    cluster.power_cut()
    cluster.start(0, 1, 2)
    assert site.read("t") == lines


def test_a_disk_that_fills_during_coding_loses_nothing(new_cluster):
    config = "extent_size = 1G\nshard 0 { servers = {0, 1, 2} }"
    cluster = new_cluster(nodes=4, shim=True, start=False, config=config)
    site, lines = cluster.site, noise(26 * MIB)
    cluster.start(0, 1, 2)
    site.run("append", "t", stdin=lines)
    site.run("topic", "archive")
    cluster.faults(3).disk_bytes = 12 * MIB  # Empty, but too small for a fragment.
    cluster.start(3)
    wait_until(lambda: "No space left on device" in cluster.log())
    assert codes(site) == {"3 copies"}
    assert site.read("t") == lines
    site.append("other", b"appends go on\n")

    cluster.faults(3).disk_bytes = 1024 * MIB
    wait_until(lambda: codes(site) == {"RS(2,2)"})
    await_tidy(site)
    cluster.kill(0)
    assert site.read("t") == lines


def holders(site):
    return {node for extent in extents(site) for node in extent["nodes"]}


def test_archiving_waits_for_nodes_and_a_long_outage_moves_pieces(site):
    site.dev("--repair-delay", "300ms")
    lines = noise(100 * KIB)
    site.run("append", "t", stdin=lines)
    site.kill_nodes(2)
    site.error_of("topic", "archive", "--timeout", "500ms")
    assert extents(site) == [], "two copies would survive less than the hot log's three"
    site.restart_node(2)
    wait_until(lambda: state(site)["lag"] == 0)

    site.kill_nodes(1)
    start(site, add_node(site, 3))
    wait_until(lambda: 3 in holders(site))
    assert site.read("t") == lines


def test_pieces_are_rebuilt_elsewhere_after_the_repair_delay(site):
    site.dev("--nodes", 9, "--repair-delay", "300ms")
    lines = fill(site, 100 * KIB)
    victim = max(holders(site))
    site.kill_nodes(victim)
    wait_until(lambda: victim not in holders(site) and state(site)["degraded"] == 0)
    assert site.read("t") == lines
    site.restart_node(victim)
    await_tidy(site)


def test_extents_are_recoded_as_the_cluster_grows_and_shrinks(site):
    site.dev()
    lines = fill(site, 200 * KIB, 77)
    assert codes(site) == {"3 copies"}
    for number in (3, 4, 5):
        start(site, add_node(site, number))
    wait_until(lambda: codes(site) == {"RS(4,2)"})
    await_tidy(site)
    assert site.read("t") == lines

    before = all_pieces(site)
    wipe(site, 4)
    start(site, *site.answer("node", "replace", 4))
    await_repair(site, before)

    site.run("node", "drain", 5)
    assert 5 not in holders(site)
    site.kill_nodes(3)
    site.run("node", "remove", 3)
    assert holders(site) == {0, 1, 2, 4}
    assert codes(site) == {"RS(2,2)"}
    site.kill_nodes(0, 5)
    assert site.read("t") == lines


def test_a_drain_that_is_stuck_names_the_pieces(site):
    site.dev("--nodes", 4, "--shards", 1)
    site.append("t", noise(KIB))
    site.run("topic", "archive")
    site.kill_nodes(2)
    assert "1 extent piece," in site.error_of("node", "drain", 3, "--timeout", "500ms")
    site.restart_node(2)
    site.run("node", "drain", 3)
    assert holders(site) == {0, 1, 2}
