"""What the tests of partitions share: the map as the commands show it, and bulky events."""

import random
import re
from pathlib import Path

from archive import KIB, MARK
from driver import event
from harness import wait_until

# Lines for a cluster's configuration. RocksDB flushes every 2 MiB with this little memory.
NO_BALANCING = "split_load = 1000000000\n"
LITTLE_MEMORY = "partition_memory = 16M\n"


def partitions(site, table="events"):
    return [each for each in site.answer("partition", "list") if each["table"] == table]


def partition_of(site, name, table="events"):
    return [each for each in partitions(site, table) if each["low"] <= name][-1]


def await_ready(site, table="events"):
    """Waits until the table exists, and its owners and standbys are level with the log."""

    def is_ready(each):
        has_standby = each["standby_ready"] or each["standby"] is None
        return each["owner_ready"] and has_standby and each["target"] is None

    wait_until(lambda: (listed := partitions(site, table)) and all(map(is_ready, listed)))


def await_new_owner(site, name, old, table="events"):
    wait_until(lambda: partition_of(site, name, table)["owner"] not in (old, None))


def move(site, name, node, table="events"):
    """Tries again while the leader takes the node to be down, as it does just after a restart."""

    def has_moved():
        result = site.run("partition", "move", table, name, node, status=None)
        assert result.returncode == 0 or re.search(b"that is up|called off", result.stderr)
        return result.returncode == 0

    wait_until(has_moved)


def bulky_events(size, seed):
    """About `size` bytes that RocksDB cannot compress."""
    chance = random.Random(seed)
    return [
        event("Bulk", f"lot:{at % 7}", data=MARK.decode() + chance.randbytes(16 * KIB).hex())
        for at in range(size // (32 * KIB))
    ]


def bytes_read(process):
    return int(re.search(r"rchar: (\d+)", Path(f"/proc/{process.pid}/io").read_text())[1])
