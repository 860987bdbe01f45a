"""The shim does what the fault tests rely on. Python, preloaded, plays the part of a node."""

import os
import signal
import subprocess
import sys
import textwrap

import pytest
from faulty_machine import FaultyMachine
from harness import PATIENCE, wait_until

PRELUDE = """
import errno, itertools, mmap, os, threading, time
def create(name, flags=0): return os.open(name, os.O_WRONLY | os.O_CREAT | flags)
def sync_directory(): os.fsync(os.open(".", os.O_RDONLY))
def failure(call, *args):
    try: call(*args)
    except OSError as error: return error.errno
"""


@pytest.fixture
def machine(tmp_path):
    (tmp_path / "data").mkdir()
    return FaultyMachine(tmp_path / "data")


def spawn(machine, script, **options):
    command = [sys.executable, "-S", "-c", PRELUDE + textwrap.dedent(script)]
    environment = os.environ | machine.environment()
    return subprocess.Popen(command, cwd=machine.data, env=environment, **options)


def execute(machine, script):
    assert spawn(machine, script).wait(PATIENCE) == 0


def contents(machine):
    return {path.name: path.is_dir() or path.read_bytes() for path in machine.data.iterdir()}


def test_a_power_cut_undoes_every_kind_of_change(machine):
    for name in ("recycled", "removed", "replaced", "emptied", "grown", "appended"):
        (machine.data / name).write_bytes(name.encode() * 200)
    before = contents(machine)
    execute(
        machine,
        """
        os.rename("recycled", "next")
        os.pwrite(create("next"), b"x" * 5000, 100)
        os.write(create("removed"), b"x")
        os.unlink("removed")
        os.write(create("emptied", os.O_TRUNC), b"x")
        os.posix_fallocate(create("grown"), 0, 10000)
        os.writev(create("appended", os.O_APPEND), [b"x", b"y"])
        """,
    )
    execute(
        machine,
        """
        os.fsync(create("draft"))
        os.rename("draft", "replaced")
        create("recycled")
        os.mkdir("directory")
        create("directory/file")
        """,
    )
    machine.lose_power()
    assert contents(machine) == before


def test_names_and_contents_are_synced_apart(machine):
    (machine.data / "old").write_bytes(b"old")
    execute(
        machine,
        """
        os.write(create("new"), b"lost")
        sync_directory()
        os.rename("old", "renamed")
        os.write(create("renamed"), b"kept")
        os.fdatasync(create("renamed"))
        """,
    )
    machine.lose_power()
    assert contents(machine) == {"new": b"", "old": b"kept"}


def test_a_seed_keeps_some_sectors_and_never_half_a_rename(machine):
    outcomes = []
    for seed in [*range(8), 0]:
        for path in machine.data.iterdir():
            path.unlink()
        (machine.data / "a").write_bytes(b"o" * 16384)
        execute(machine, "os.rename('a', 'b'); os.write(create('b'), b'n' * 16384)")
        machine.lose_power(seed)
        [(name, data)] = contents(machine).items()
        assert {data[at : at + 512] for at in range(0, 16384, 512)} <= {b"o" * 512, b"n" * 512}
        outcomes.append((name, data))
    assert outcomes[0] == outcomes[-1]
    assert {name for name, _ in outcomes} == {"a", "b"}
    assert any(len(set(data)) == 2 for _, data in outcomes)


def test_a_kill_at_any_instant_leaves_exactly_what_was_synced(machine, tmp_path):
    script = """
        def recycle(name):
            [path] = [path for path in os.listdir() if path.startswith(name)]
            block = mmap.mmap(-1, 65536)
            for turn in itertools.count(1):
                os.rename(path, path := f"{name}-{turn}")
                file = create(path, os.O_DIRECT)
                block[:] = turn.to_bytes(8) * 8192
                os.pwrite(file, block, 0)
                os.pwrite(file, block, 65536)
                os.fdatasync(file)
                os.close(file)
                if turn % 3 == 0:
                    sync_directory()
                os.write(1, f"{name} {turn}\\n".encode())
        for name in "abc":
            threading.Thread(target=recycle, args=name).start()
        """
    for name in "abc":
        (machine.data / name).touch()
    report = tmp_path / "synced"
    for _ in range(10):
        with report.open("wb") as output:
            process = spawn(machine, script, stdout=output)
        try:
            wait_until(lambda: all(f"{name} 4\n" in report.read_text() for name in "abc"))
        finally:
            process.kill()
        assert process.wait() == -signal.SIGKILL
        machine.lose_power()
        synced = {row[0]: int(row[2:]) for row in report.read_text().split("\n")[:-1]}
        files = contents(machine)
        assert sorted(path[0] for path in files) == list("abc")
        for path, data in files.items():
            turn = synced[path[0]]
            assert data in [t.to_bytes(8) * 16384 for t in (turn, turn + 1)]
            assert int(path[2:]) >= turn // 3 * 3


def test_only_the_nth_call_fails(machine):
    machine.faults.fail_write, machine.faults.fail_sync = 2, 3
    execute(
        machine,
        """
        file = create("file")
        assert [failure(os.write, file, b"x") for _ in range(3)] == [None, errno.EIO, None]
        assert [failure(os.fsync, file) for _ in range(4)] == [None, None, errno.EIO, None]
        """,
    )


def test_a_full_disk(machine):
    machine.faults.disk_bytes = 10 * 4096
    execute(
        machine,
        """
        os.posix_fallocate(create("reserve"), 0, 6 * 4096)
        space = os.fstatvfs(os.open(".", os.O_RDONLY))
        assert (space.f_frsize, space.f_blocks, space.f_bavail) == (4096, 10, 4)
        file = create("file")
        assert failure(os.posix_fallocate, file, 0, 5 * 4096) == errno.ENOSPC
        os.write(file, bytes(4 * 4096))
        assert failure(os.write, file, b"x") == errno.ENOSPC
        os.pwrite(file, b"overwriting takes no space", 0)
        os.unlink("reserve")
        os.write(file, b"x")
        assert os.statvfs(".").f_bavail == 5
        """,
    )


def test_the_clock_moves_while_a_node_runs(new_cluster):
    cluster = new_cluster(nodes=1, shim=True)
    cluster.site.append("t", b"now\n")
    cluster.faults(0).clock_offset_s = 3660 * 24 * 3600
    cluster.site.append("t", b"later\n")
    now, later = (int(record["time"][:4]) for record in cluster.site.records())
    assert later - now in (10, 11)
