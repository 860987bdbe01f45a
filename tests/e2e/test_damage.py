"""Bit rot, in the files of real nodes."""

import os

import pytest
from harness import flip, wait_until

RECORDS = [f"record-{number}-{'x' * 50}".encode() for number in range(1, 6)]
EVERYTHING = b"".join(record + b"\n" for record in RECORDS)


def find(cluster, node, text):
    for file in sorted(cluster.directory(node).glob("storage-*.journal")):
        if (at := file.read_bytes().find(text)) >= 0:
            return file, at
    return None


def rot(cluster, node, record, offset=3):
    file, at = find(cluster, node, record)
    flip(file, at + offset)


def filled(new_cluster, **options):
    cluster = new_cluster(**options)
    for record in RECORDS:
        cluster.site.append("t", record)
    for node in cluster.nodes:
        wait_until(lambda n=node: all(find(cluster, n, record) for record in RECORDS))
    return cluster


@pytest.mark.parametrize(
    ("record", "offset"), [(1, 3), (1, -1), (4, 3)], ids=["body", "length", "last record"]
)
def test_rot_found_at_a_start_is_mended_from_a_peer(new_cluster, record, offset):
    cluster = filled(new_cluster)
    cluster.kill()
    rot(cluster, 0, RECORDS[record], offset)
    damaged = {file: file.read_bytes() for file in cluster.directory(0).glob("storage-*.journal")}
    cluster.start()
    assert cluster.site.read("t") == EVERYTHING

    # The good bytes go in place or, if the batch had no position here yet, into a new file.
    def has_good_bytes():
        return any(
            file.read_bytes() != damaged.get(file) and RECORDS[record] in file.read_bytes()
            for file in cluster.directory(0).glob("storage-*.journal")
        )

    wait_until(has_good_bytes)
    cluster.kill()
    for node in (1, 2):
        rot(cluster, node, RECORDS[record])
    cluster.start()
    assert cluster.site.read("t") == EVERYTHING


def test_a_different_record_rots_on_each_replica(new_cluster):
    cluster = filled(new_cluster)
    cluster.kill()
    for node in cluster.nodes:
        rot(cluster, node, RECORDS[node + 1])
    cluster.start()
    assert cluster.site.read("t") == EVERYTHING
    wait_until(lambda: all(find(cluster, node, RECORDS[node + 1]) for node in cluster.nodes))


def test_a_read_finds_rot_and_has_it_mended(new_cluster):
    cluster = filled(new_cluster)
    rot(cluster, 1, RECORDS[2])

    def read_then_look():
        assert cluster.site.read("t") == EVERYTHING
        return find(cluster, 1, RECORDS[2])

    wait_until(read_then_look)


def test_the_scrubber_finds_rot_that_nobody_reads(new_cluster):
    cluster = filled(new_cluster, config="scrub_period = 100ms")
    rot(cluster, 2, RECORDS[0])
    wait_until(lambda: "mended the records at positions 1 to 1" in cluster.log())
    assert find(cluster, 2, RECORDS[0])


@pytest.mark.parametrize("nodes", [1, 3])
@pytest.mark.parametrize("record", [2, 4])
def test_with_no_good_copy_a_read_names_the_position(new_cluster, nodes, record):
    cluster = filled(new_cluster, nodes=nodes)
    site = cluster.site
    cluster.kill()
    for node in cluster.nodes:
        rot(cluster, node, RECORDS[record])
    cluster.start()
    result = site.run("read", "t", status=1)
    assert result.stdout.splitlines() == RECORDS[:record]
    assert f"positions {record + 1} to {record + 1}" in result.stderr.decode()
    assert site.append("t", b"next\n") == [6]
    assert site.read("--from", record + 2).splitlines() == [*RECORDS[record + 1 :], b"next"]


def test_a_node_with_rot_in_all_its_metadata_leads_and_deletes_nothing(new_cluster):
    cluster = filled(new_cluster)
    cluster.kill()
    for pattern in ("identity", "layout", "*.checkpoint", "paxos-*.journal"):
        for file in cluster.directory(0).glob(pattern):
            if file.stat().st_size > 0:
                flip(file, 20)
    cluster.start()
    while (leader := cluster.leader()) != 0:
        cluster.restart(leader)
    cluster.kill(1)
    assert cluster.site.read("t") == EVERYTHING


@pytest.mark.parametrize("pattern", ["*.sst", "MANIFEST-*"])
def test_a_damaged_index_is_rebuilt(new_cluster, pattern):
    cluster = filled(new_cluster, nodes=1)
    site, index = cluster.site, cluster.directory(0) / "index"
    # Releasing a file makes a checkpoint, which flushes the index.
    cluster.restart()
    site.append("t", EVERYTHING)
    site.run("trim", "--before", 6)
    wait_until(lambda: not (cluster.directory(0) / "storage-0000000001.journal").exists())
    site.append("t", b"last\n")
    cluster.kill()
    for file in index.glob(pattern):
        flip(file, 20)

    def read_restarting():
        if cluster.processes[0].poll() is not None:
            cluster.start(wait=False)
        result = site.run("read", "t", "--timeout", "1s", status=None)
        return result.stdout == EVERYTHING + b"last\n"

    wait_until(read_restarting)
    assert "rebuilding the index" in cluster.log()


def zero_block(file, at):
    with file.open("r+b") as out:
        out.seek(at // 4096 * 4096)
        out.write(bytes(4096))


@pytest.mark.parametrize("damage", ["last block", "half", "all"])
def test_a_voter_that_has_lost_its_last_votes_does_not_start(new_cluster, damage):
    cluster = filled(new_cluster, nodes=1)
    cluster.kill()
    file = max(cluster.directory(0).glob("paxos-*.journal"))
    size = len(file.read_bytes().rstrip(b"\0"))  # Zeros are written ahead of the votes.
    if damage == "last block":
        zero_block(file, size - 1)
    else:
        os.truncate(file, size // 2 if damage == "half" else 0)
    cluster.start(wait=False)
    status, log = cluster.wait_for_exit(0)
    assert status == 1
    assert f"{file.name} is damaged or incomplete" in log


def test_a_node_restarts_after_a_whole_block_is_mended(new_cluster):
    cluster = filled(new_cluster, config="scrub_period = 100ms")
    checkpoint = cluster.directory(1) / "storage.checkpoint"
    before = checkpoint.read_bytes()
    zero_block(*find(cluster, 1, RECORDS[2]))
    wait_until(lambda: "mended" in cluster.log() and checkpoint.read_bytes() != before)
    cluster.restart(1)
    assert cluster.site.read("t") == EVERYTHING


def test_a_mend_that_does_not_take_is_not_called_one(new_cluster):
    cluster = filled(new_cluster, config="scrub_period = 100ms")
    find(cluster, 1, RECORDS[0])[0].unlink()
    wait_until(lambda: "cannot mend" in cluster.log())
    assert "mended" not in cluster.log()
