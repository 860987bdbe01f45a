"""What the tests of topics and extents share: data, the catalogue's view, and the files on disk."""

import contextlib
import random

from harness import wait_until

KIB, MIB = 1 << 10, 1 << 20
# In every record that these tests make, so that they can tell whether a journal still has any.
MARK = b"<record>"


def text(count, label="line"):
    return b"".join(b"%s %s %d\n" % (MARK, label.encode(), number) for number in range(count))


def noise(size, seed=0):
    """Lines that do not compress, with `size` bytes of it in all."""
    data = random.Random(seed).randbytes(size).translate(bytes.maketrans(b"\r\n", b"rn"))
    return b"".join(MARK + data[at : at + 4001] + b"\n" for at in range(0, size, 4001))


def state(site):
    return site.status()["archive"]


def extents(site):
    return site.answer("extent", "list")


def codes(site):
    return {extent["code"] for extent in extents(site)}


def topics(site):
    return {topic["topic"]: topic for topic in site.answer("topic", "list")}


def pieces(site, extent):
    return [
        site.data / f"node-{node}" / f"extent-{extent['extent']}-{number}"
        for number, node in enumerate(extent["nodes"])
    ]


def piece_files(site):
    return set(site.data.glob("node-*/extent-*"))


def bytes_on_disk(site):
    return sum(file.stat().st_blocks * 512 for file in piece_files(site))


def contents(file):
    """None if it is gone."""
    with contextlib.suppress(FileNotFoundError):
        return file.read_bytes()


def await_release(site):
    """Waits until no journal has a record. It takes seconds, and reads turn to extents sooner."""

    def is_released():
        return not any(MARK in (contents(f) or b"") for f in site.data.glob("node-*/*.journal"))

    wait_until(is_released, period=0.1)


def await_tidy(site):
    """Waits until every extent is coded and whole, and the nodes have no other pieces."""

    def is_tidy():
        now = state(site)
        listed = {file for extent in extents(site) for file in pieces(site, extent)}
        return now["uncoded"] == now["degraded"] == 0 and piece_files(site) == listed

    wait_until(is_tidy, period=0.05)


def wide_cluster(new_cluster, nodes, **options):
    """It has as many voters as may be, so it goes on without any two of 6 or three of 16."""
    return new_cluster(
        nodes=nodes, node_config=dict.fromkeys(range(7, nodes), "roles = {storage}"), **options
    )
