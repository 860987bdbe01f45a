"""A file is stored and fetched whole or not at all, and what is dead is freed."""

import json
import os
import random
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import PATIENCE, wait_until

MIB = 1 << 20


def content(size, seed=0):
    return random.Random(seed).randbytes(size)


def put(site, name, data, *args):
    return json.loads(site.run("file", "put", name, "--json", *args, stdin=data).stdout)


def get(site, name, *args):
    return site.run("file", "get", name, *args).stdout


def sizes(site, *args):
    return [(file["name"], file["size"]) for file in site.answer("file", "list", *args)]


def chunk_bytes(site, name):
    """With a newline for each chunk."""
    return len(site.read(f"files/{name}"))


def extent_bytes(site):
    return sum(extent["bytes"] for extent in site.answer("extent", "list"))


def manifests(site):
    return [json.loads(record["data"])["file"] for record in site.records("files")]


def assert_keeps_only(site, name, data):
    assert get(site, name) == data
    assert chunk_bytes(site, name) == len(data) + max(1, -(-len(data) // MIB))
    assert sorted(manifests(site)) == ["begun", "created", "stored"]


def begin_put(site, name):
    """A put that has stored two chunks, and waits for more input."""
    process = site.spawn("file", "put", name, stdin=subprocess.PIPE)
    process.stdin.write(bytes([len(site.processes)]) * 2 * MIB)
    process.stdin.flush()
    wait_until(lambda: site.read(f"files/{name}").count(len(site.processes)) >= 2 * MIB)
    return process


def test_files_of_odd_sizes_come_back_before_and_after_archiving(cluster):
    files = {f"dir/é {size}": content(size) for size in (0, 1, MIB - 1, MIB, 3 * MIB + 7)}
    for name, data in files.items():
        assert put(cluster, name, data)["size"] == len(data)
    for _ in range(2):
        assert sizes(cluster) == sorted((name, len(data)) for name, data in files.items())
        assert all(get(cluster, name) == data for name, data in files.items())
        cluster.run("topic", "archive", "files")


def test_100_mb_come_back_before_and_after_archiving(cluster):
    source, copy = cluster.directory / "source", cluster.directory / "copy"
    source.write_bytes(content(100_000_000))
    cluster.run("file", "put", "big", source)
    for _ in range(2):
        get(cluster, "big", copy)
        assert copy.read_bytes() == source.read_bytes()
        copy.unlink()
        cluster.run("topic", "archive", "files/big")
    cluster.run("file", "delete", "big")
    assert chunk_bytes(cluster, "big") == 0


def test_what_is_printed(cluster):
    stored = put(cluster, "f", b"123456789")
    assert stored == {"name": "f", "size": 9, "crc32c": "e3069283", "position": 3}
    fetched = json.loads(get(cluster, "f", cluster.directory / "copy", "--json"))
    assert fetched == stored | {"time": cluster.records("files")[1]["time"]}
    assert json.loads(cluster.run("file", "list", "--json").stdout) == fetched
    row = cluster.run("file", "list").stdout.splitlines()[1]
    assert row.startswith(b"9 B ")
    assert row.endswith(b" f")
    deleted = cluster.run("file", "delete", "f", "--json").stdout
    assert json.loads(deleted) == {"name": "f", "deleted": True}


def test_each_topic_has_its_own_files(cluster):
    put(cluster, "f", b"one")
    put(cluster, "f", b"other", "--topic", "blobs")
    assert (get(cluster, "f"), get(cluster, "f", "--topic", "blobs")) == (b"one", b"other")
    cluster.run("file", "delete", "f", "--topic", "blobs")
    assert (sizes(cluster), sizes(cluster, "--topic", "blobs")) == ([("f", 3)], [])


@pytest.mark.parametrize("archives", [False, True])
def test_an_overwrite_and_a_delete_free_the_old_version(cluster, archives):
    for seed, size in enumerate((2 * MIB + 1, 0, 5)):
        put(cluster, "f", content(size, seed))
        if archives:
            cluster.run("topic", "archive", "files")
        assert_keeps_only(cluster, "f", content(size, seed))
    cluster.run("file", "delete", "f")
    for command in ("get", "delete"):
        assert 'there is no file "f"' in cluster.error_of("file", command, "f")
    assert cluster.read("files") + cluster.read("files/f") == b""


def test_the_disks_get_an_old_versions_space_back(new_cluster):
    site = new_cluster(config="archive_delay = 200ms").site
    put(site, "f", content(8 * MIB))
    site.run("topic", "archive")
    assert extent_bytes(site) > 8 * MIB
    put(site, "f", b"small")
    wait_until(lambda: extent_bytes(site) < MIB)
    assert_keeps_only(site, "f", b"small")


def test_a_put_goes_on_when_the_leader_is_killed(new_cluster):
    cluster = new_cluster()
    writer = begin_put(cluster.site, "f")
    cluster.kill(cluster.leader())
    writer.stdin.write(content(3 * MIB))
    writer.stdin.close()
    assert writer.wait(PATIENCE) == 0, writer.err.read_text()
    assert get(cluster.site, "f")[2 * MIB :] == content(3 * MIB)


def test_a_killed_put_changes_nothing_and_the_next_frees_its_chunks(cluster):
    put(cluster, "f", b"old")
    for _ in range(2):
        begin_put(cluster, "f").kill()
        assert get(cluster, "f") == b"old"
        assert chunk_bytes(cluster, "f") < 3 * MIB
    put(cluster, "f", b"new")
    assert_keeps_only(cluster, "f", b"new")


def test_a_delete_frees_what_a_killed_first_put_left(cluster):
    begin_put(cluster, "f").kill()
    assert sizes(cluster) == []
    assert "there is no file" in cluster.error_of("file", "delete", "f")
    assert cluster.read("files") + cluster.read("files/f") == b""


def test_a_later_put_fences_an_earlier_one(cluster):
    earlier = begin_put(cluster, "f")
    put(cluster, "f", b"later")
    earlier.stdin.close()
    assert earlier.wait(PATIENCE) == 1
    assert "has overtaken this one" in earlier.err.read_text()
    assert_keeps_only(cluster, "f", b"later")


def test_readers_among_racing_puts_see_one_whole_version(cluster):
    versions = [content(MIB + seed, seed) for seed in range(3)]
    put(cluster, "f", versions[0])

    def keep_putting(data):
        for _ in range(25):
            result = cluster.run("file", "put", "f", stdin=data, status=None)
            assert result.returncode == 0 or b"has overtaken" in result.stderr

    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(keep_putting, data) for data in versions]
        while not all(writer.done() for writer in writers):
            result = cluster.run("file", "get", "f", status=None)
            if result.returncode == 0:
                assert result.stdout in versions
            else:
                assert b"was replaced while" in result.stderr
                assert any(data.startswith(result.stdout) for data in versions)
            assert [name for name, _ in sizes(cluster)] == ["f"]
        for writer in writers:
            writer.result()
    assert_keeps_only(cluster, "f", versions[sizes(cluster)[0][1] - MIB])


def test_a_get_that_is_overtaken_says_so(cluster):
    old = content(64 * MIB)
    put(cluster, "f", old)
    reader = cluster.spawn("file", "get", "f", stdout=subprocess.PIPE)
    first = reader.stdout.read(1)
    put(cluster, "f", b"new")
    fetched = first + reader.stdout.read()
    assert old.startswith(fetched)
    assert reader.wait(PATIENCE) == (0 if fetched == old else 1)
    assert fetched == old or "was replaced while" in reader.err.read_text()


def test_a_hold_only_puts_off_the_freeing(cluster):
    cluster.read("--consumer", "c", "--hold")
    for data in (b"one", b"two"):
        put(cluster, "f", data)
    assert get(cluster, "f") == b"two"
    cluster.run("file", "delete", "f")
    assert sizes(cluster) == []
    assert cluster.read("files/f") == b"one\ntwo\n"
    cluster.run("consumer", "release", "c")
    put(cluster, "f", b"three")
    assert_keeps_only(cluster, "f", b"three")


def test_a_snapshot_keeps_only_its_own_version(cluster):
    put(cluster, "f", b"one")
    cluster.run("topic", "snapshot", "files/f", "s")
    for data in (b"two", b"three"):
        put(cluster, "f", data)
    assert cluster.read("files/f") == b"one\nthree\n"
    cluster.run("file", "delete", "f")
    assert sizes(cluster) == []
    cluster.run("topic", "delete", "snapshots/s")
    put(cluster, "f", b"four")
    assert_keeps_only(cluster, "f", b"four")


def test_other_records_in_the_topics_are_ignored(cluster):
    writer = begin_put(cluster, "f")
    junk = b'\nhello\n{"file":"deleted"} \n{"file":"stored","begun":1}\n'
    cluster.append("files", junk, "--tag", "f")
    cluster.append("files", b'{"file":"deleted"}\n')
    cluster.append("files/f", junk)
    writer.stdin.write(b"end")
    writer.stdin.close()
    assert writer.wait(PATIENCE) == 0
    assert get(cluster, "f")[2 * MIB :] == b"end"
    assert sizes(cluster) == [("f", 2 * MIB + 3)]
    cluster.run("file", "delete", "f")
    assert len(cluster.records("files")) == 5


@pytest.mark.parametrize(
    ("loss", "offset"), [("trim files/f --before 3", 0), ("topic drop files/f 3", MIB)]
)
def test_a_file_that_has_lost_a_chunk_is_an_error_and_replaces_nothing(cluster, loss, offset):
    put(cluster, "f", content(3 * MIB))
    cluster.run(*loss.split())
    folder = cluster.directory / "folder"
    folder.mkdir()
    (folder / "copy").write_bytes(b"good")
    error = cluster.error_of("file", "get", "f", folder / "copy")
    assert f"its chunk at byte {offset} has been trimmed or dropped" in error
    assert [path.read_bytes() for path in folder.iterdir()] == [b"good"]
    put(cluster, "f", b"mended")
    assert_keeps_only(cluster, "f", b"mended")


def test_a_wrong_checksum_or_a_lost_manifest_is_an_error(cluster):
    stored = put(cluster, "f", b"123456789")
    wrong = cluster.records("files")[1]["data"].replace(stored["crc32c"], "00000000")
    [position] = cluster.append("files", wrong.encode(), "--tag", "f")
    assert "size and checksum" in cluster.error_of("file", "get", "f", os.devnull)
    cluster.run("topic", "drop", "files", stored["position"], position)
    assert "has been dropped" in cluster.error_of("file", "get", "f")
    cluster.run("file", "delete", "f")
    assert cluster.read("files") + cluster.read("files/f") == b""


def test_a_get_keeps_a_link_and_the_mode(cluster):
    put(cluster, "f", b"new")
    target, link = cluster.directory / "target", cluster.directory / "link"
    target.write_bytes(b"older")
    target.chmod(0o660)
    link.symlink_to(target)
    get(cluster, "f", link)
    assert link.is_symlink()
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (b"new", 0o660)


@pytest.mark.parametrize("path", ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"])
def test_a_get_to_a_descriptor_keeps_what_else_is_written_there(cluster, path):
    put(cluster, "f", b"middle ")
    with (cluster.directory / "out").open("wb", buffering=0) as out:
        out.write(b"head ")
        assert cluster.spawn("file", "get", "f", path, stdout=out).wait(PATIENCE) == 0
        out.write(b"tail")
    assert (cluster.directory / "out").read_bytes() == b"head middle tail"


def test_a_closed_input_is_not_an_empty_one(cluster):
    put(cluster, "f", b"old")
    for command in (("file", "put", "f"), ("append", "t")):
        assert "Bad file descriptor" in cluster.error_of(*command, preexec_fn=lambda: os.close(0))
    assert get(cluster, "f") == b"old"


def test_bad_names_and_paths_are_refused_and_change_nothing(cluster):
    longest = "n" * (255 - len("files/"))
    put(cluster, longest, b"old")
    for name, message in [
        ("", "cannot be empty"),
        (longest + "n", "over the limit of 255"),
        ("a\nb", "control characters"),
        (os.fsdecode(b"\xff"), "must be UTF-8"),
    ]:
        for command in ("put", "get", "delete"):
            assert message in cluster.error_of("file", command, name)
    for topic in ("$files", "events"):
        assert "reserved" in cluster.error_of("file", "put", "f", "--topic", topic)
    assert "snapshot" in cluster.error_of("file", "list", "--topic", "snapshots/s")
    assert "give the file's name" in cluster.error_of("file", "put", status=2)
    assert "--json needs" in cluster.error_of("file", "get", "f", "--json", status=2)

    missing = cluster.directory / "no" / "such"
    assert "cannot open" in cluster.error_of("file", "put", longest, missing)
    assert "Is a directory" in cluster.error_of("file", "put", longest, cluster.directory)
    assert "cannot write" in cluster.error_of("file", "get", longest, missing)
    with open("/dev/full", "wb") as full:
        reader = cluster.spawn("file", "get", longest, stdout=full)
    assert reader.wait(PATIENCE) == 1
    assert "No space left" in reader.err.read_text()
    assert_keeps_only(cluster, longest, b"old")


def with_a_small_disk(new_cluster):
    cluster = new_cluster(shim=True, start=False, nodes=1)
    cluster.faults(0).disk_bytes = 24 * MIB
    cluster.start()
    return cluster.site


def test_a_delete_works_on_a_full_disk(new_cluster):
    site = with_a_small_disk(new_cluster)
    put(site, "f", content(8 * MIB))
    lines = (b"x" * 1023 + b"\n") * 40000
    assert "the disk is full" in site.error_of("append", "t", stdin=lines)
    site.run("file", "delete", "f")
    assert site.read("files") + site.read("files/f") == b""


def test_a_put_that_does_not_fit_leaves_nothing_behind(new_cluster):
    site = with_a_small_disk(new_cluster)
    put(site, "f", b"old")
    assert "the disk is full" in site.error_of("file", "put", "f", stdin=content(40 * MIB))
    assert_keeps_only(site, "f", b"old")
    wait_until(lambda: site.run("file", "put", "f", stdin=b"new", status=None).returncode == 0)
