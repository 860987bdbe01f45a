"""Shows that the simulator's checks bite: plants one bug at a time in a copy of the source."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
SEEDS = 2000

# Each is a file, the right code, and the wrong.
BUGS = {
    "acknowledging before the sync": (
        "storage_server/uplink.c",
        "pending->location > durable",
        "durable == UINT64_MAX",
    ),
    "a quorum of copies one too small": (
        "storage_server/uplink.c",
        "server->network->layout->failures + 1",
        "MAX(server->network->layout->failures, 1U)",
    ),
    "a quorum of voters one too small": (
        "paxos/voter.h",
        "return paxos->voter_count / 2 + 1;",
        "return MAX(paxos->voter_count / 2, 1U);",
    ),
    "forgetting a promise at restart": (
        "paxos/log.c",
        "MAX(paxos->promised, head.ballot)",
        "MAX(paxos->promised, entry->type == ENTRY_PROMISE ? 0 : head.ballot)",
    ),
    "resending without resolving": (
        "client/producer.c",
        "session->producer->unresolved = session;",
        "session->producer->sent = 0;",
    ),
    "a watermark that passes a missing run": (
        "storage_server/replica.c",
        "if (replica->mark.offset >= replica->head.offset)",
        "if (replica->mark.offset >= replica->head.offset || replica_lacks_run(replica))",
    ),
    "a takeover that leaves the old holder's segment open": (
        "ordering/claims.c",
        "seal_claim(catalogue, slot, claim->key);",
        "seal_claim(catalogue, slot, 2);",
    ),
    "relocating a shard before it is copied": (
        "storage_server/sync.c",
        "replica->mark.offset < replica->head.offset || replica->wounds > 0",
        "replica->wounds > 0",
    ),
    "answering for a piece before its name is synced": (
        "extent_server/intake.c",
        "= -1;\n    return disk_check(disk->sync_directory(disk), ",
        "= -1;\n    return disk_check(0, ",
    ),
    "leaving a reused file at its old length": (
        "extent_server/intake.c",
        "result == 0 && intake->spare",
        "result == 0 && intake->spare == 1",
    ),
    "deleting the pieces of a task that may yet commit": (
        "extent_server/shelf.c",
        "task->extent == key / PIECES_MAX",
        "task->extent == 0",
    ),
    "archiving without what only a snapshot keeps": (
        "storage_server/delivery.c",
        "rest->topic, wanted, query->view)",
        "rest->topic, wanted, query->view == VIEW_KEPT ? VIEW_LIVE : query->view)",
    ),
    "reading on in a shard whose records have been archived": (
        "storage_server/cursors.c",
        "range.first < server->archive.facts.end",
        "range.first < server->archive.facts.end / 4",
    ),
}

# The same, for the partition layer's scenario.
TABLE_BUGS = {
    "answering without a check of the claim": (
        "consumers/partition/patrons.c",
        "0 : server_next_round(server);",
        "0 : 1;",
    ),
    "a read that misses what is in flight": (
        "consumers/partition/patrons.c",
        "call->flight = partition->tenure.sent;",
        "call->flight = 0;",
    ),
    "deciding a resent command again": (
        "consumers/partition/decision.c",
        "latest >= message->sequence",
        "latest > message->sequence",
    ),
    "serving before catching up": (
        "consumers/partition/tenure.c",
        "partition->position <= partition->tenure.take.answer.tail",
        "partition->position == 0",
    ),
    "deciding without the writes in flight": (
        "consumers/partition/tenure.c",
        "decision->applied = partition->applied;",
        "decision->applied = tenure->sent;",
    ),
    "a trim that takes events": (
        "ordering/trims.c",
        "return start ? MIN(first, start->point.before) : first;",
        "return start ? MAX(first, start->point.before) : first;",
    ),
}


def quietly(*command):
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr


def simulate(source, seeds, *flags):
    """Returns the complaint, or None if every promise was kept."""
    quietly("ninja", "-C", source / "build", "tests/simulate")
    command = [source / "build/tests/simulate", *flags, "0", str(seeds)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode == 0:
        return None
    assert "Replay it" in result.stderr, result.stderr
    return " ".join(result.stderr.split("Replay it")[0].split())


def main():
    missed = 0
    with tempfile.TemporaryDirectory() as directory:
        source = Path(directory) / "source"
        products = shutil.ignore_patterns("build*", ".*", "__pycache__")
        shutil.copytree(ROOT, source, ignore=products)
        options = ("-Db_lto=false", "-Doptimization=1", "-Ddebug=false")
        quietly("meson", "setup", source / "build", source, *options)
        for flags in [], ["--tables"]:
            assert simulate(source, 20, *flags) is None, "it fails with no bug planted"
        for name, (file, right, wrong) in (BUGS | TABLE_BUGS).items():
            text = (source / file).read_text()
            assert text.count(right) == 1, f"{file} no longer has one `{right}`"
            (source / file).write_text(text.replace(right, wrong))
            complaint = simulate(source, SEEDS, *["--tables"] * (name in TABLE_BUGS))
            (source / file).write_text(text)
            print(f"{name}: {complaint or 'MISSED'}", flush=True)
            missed += complaint is None
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
